//! A level drawn as a network, with the rate or the load of each link.

use std::collections::{BTreeMap, BTreeSet};
use std::f64::consts::TAU;

use collsim_base::{Bytes, Time};
use collsim_machine::{Fabric, Link, Tier, Topology};
use indexmap::IndexMap;

use crate::{Axis, NetworkPlot, PlotLink, PlotNode, Scale};

/// More would be a blot.
const MOST_LINKS: usize = 4096;
const MOST_ENDS: u32 = 1024;
const MOST_AT_A_SWITCH: u32 = 64;
const MOST_SPINES: u32 = 16;

/// Each level that has links, innermost first, coloured by their rates.
pub fn topology(fabric: &Fabric) -> Vec<NetworkPlot> {
    let rate = |link| fabric.bandwidth(link).map_or(0.0, |it| it.gb_s());
    let levels = fabric.tiers().iter().zip(0..).filter(|(tier, _)| tier.members > 1);
    let axis = || Axis::new("What a link carries", "GB/s", Scale::Linear);
    levels.map(|(_, level)| network(fabric, (level, 0), (axis(), rate), &[])).collect()
}

/// The busiest group of each level whose links a run uses, or that which the cut runs through, by the level's number. A line shows the busiest of the
/// directions and ports that it stands for. The links of a `cut` are marked.
pub fn link_loads(fabric: &Fabric, loads: &[(Link, Bytes)], time: Time, cut: &[Link]) -> Vec<(u32, NetworkPlot)> {
    let busy = BTreeMap::from_iter(loads.iter().map(|&(link, bytes)| (link, fabric.busy_pct(link, bytes, time))));
    let of_level = |level: u32| {
        let (busiest, _) =
            busy.iter().rev().filter(|(link, _)| link.level == level).max_by(|a, b| a.1.total_cmp(b.1))?;
        let axis = Axis::new("Share of the time that a link is busy", "%", Scale::Linear);
        let group = cut.iter().find(|link| link.level == level).unwrap_or(busiest).group;
        Some((level, network(fabric, (level, group), (axis, |link| busy.get(&link).copied().unwrap_or(0.0)), cut)))
    };
    (0..fabric.tiers().len() as u32).filter_map(of_level).collect()
}

fn network(
    fabric: &Fabric,
    (level, group): (u32, u32),
    (load, value): (Axis, impl Fn(Link) -> f64),
    cut: &[Link],
) -> NetworkPlot {
    let (tier, cut) = (&fabric.tiers()[level as usize], BTreeSet::from_iter(cut));
    // The planes of a spine are its switches; others lie on top of each other.
    let is_spine = tier.switches_below().is_some() && tier.level.topology == Topology::Switch;
    let switches = fabric.census(level as usize).switches / u64::from(fabric.ranks() / tier.group_ranks());
    let spines = if is_spine { switches.clamp(1, tier.planes().min(MOST_SPINES).into()) as u32 } else { 1 };
    let places = if is_spine { two_rows(tier, spines) } else { places(tier) };
    let shown = |end: u32, plane: u32| {
        places.get_index_of(&if is_spine && end == tier.members { end + plane % spines } else { end })
    };
    let pairs = places.keys().filter(|&&end| end < tier.members + tier.switches());
    let pairs = pairs.flat_map(|&from| tier.neighbours(from).into_iter().map(move |to| (from, to)));
    let mut lines = BTreeMap::new();
    for (from, to) in pairs.filter(|(from, to)| from < to && places.contains_key(to)).take(MOST_LINKS) {
        for link in (0..tier.planes()).map(|plane| Link { level, group, plane, from, to }) {
            let [Some(a), Some(b)] = [from, to].map(|end| shown(end, link.plane)) else { continue };
            let weight =
                (fabric.bandwidth(link) != Some(fabric.sound_bandwidth(link)), value(link).max(value(link.reversed())));
            let (line, weightiest) =
                lines.entry([a, b]).or_insert((PlotLink { ends: [a, b], ..PlotLink::default() }, (weight, link)));
            line.load = line.load.max(weight.1);
            line.dead |= fabric.bandwidth(link).is_none();
            line.is_cut |= cut.contains(&link) || cut.contains(&link.reversed());
            *weightiest = if weight > weightiest.0 { (weight, link) } else { *weightiest };
        }
    }
    // A line goes by its faulty link, or else by its busiest.
    let named = |(line, (_, link)): (PlotLink, (_, Link))| PlotLink {
        name: fabric.describe(link).replace("->", "to"),
        key: fault_at(tier, link),
        ..line
    };
    let ports = fabric.tiers().get(level as usize + 1).map(Tier::port_ranks).unwrap_or_default();
    let node = |(&end, &(x, y)): (&u32, &(f64, f64))| {
        let label = (end < tier.members).then(|| (group * tier.members + end).to_string());
        let has_port = ports.iter().any(|port| port / tier.member_ranks == end);
        PlotNode { x, y, label, switch: end >= tier.members || tier.switches_below().is_some(), has_port }
    };
    let members = places.keys().filter(|&&end| end < tier.members).count();
    let part = match members {
        0 => ", its switches only".into(),
        count if count < tier.members as usize => format!(", the first {count} shown"),
        _ => String::new(),
    };
    let planes = if tier.planes() > 1 { format!(" with {} ports each", tier.planes()) } else { String::new() };
    let title = format!("Level {}: a {} of {}{planes}{part}", tier.level.name, tier.kind(), tier.members);
    NetworkPlot {
        title,
        load,
        nodes: places.iter().map(node).collect(),
        links: lines.into_values().map(named).collect(),
    }
}

/// The keys of a `[[fault]]` that name `link`.
fn fault_at(tier: &Tier, Link { group, plane, from, to, .. }: Link) -> String {
    let group = if group > 0 { format!(", group={group}") } else { String::new() };
    let port = if tier.planes() > 1 { format!(", port={plane}") } else { String::new() };
    format!("level={:?}{group}, link=[{from}, {to}]{port}", tier.level.name)
}

type Places = IndexMap<u32, (f64, f64)>;

fn in_row(ends: impl ExactSizeIterator<Item = u32>, y: f64) -> impl Iterator<Item = (u32, (f64, f64))> {
    let count = ends.len() as f64;
    ends.enumerate().map(move |(index, end)| (end, ((index as f64 + 0.5) / count, y)))
}

fn two_rows(tier: &Tier, spines: u32) -> Places {
    in_row(0..tier.members.min(MOST_AT_A_SWITCH), 0.3).chain(in_row(tier.members..tier.members + spines, 0.0)).collect()
}

fn places(tier: &Tier) -> Places {
    let on_circle = |turns: f64| ((TAU * turns).sin(), -(TAU * turns).cos());
    let circle = |count: u32| (0..count).map(move |end| (end, on_circle(f64::from(end) / f64::from(count))));
    match (tier.level.topology, &tier.level.shape[..]) {
        // Further dimensions lie as layers side by side, each a little askew so that the links between them show.
        (Topology::Mesh | Topology::Torus, &[width, ref rest @ ..]) => {
            let height = rest.first().copied().unwrap_or(1);
            let columns = (tier.members.min(MOST_ENDS) / width / height).isqrt().max(1);
            let place = |end: u32| {
                let (column, row) = (end / width / height % columns, end / width / height / columns);
                let (x, y) = (end % width + column * (width + 1), end / width % height + row * (height + 1));
                (end, (f64::from(x) + 0.3 * f64::from(row % 3), f64::from(y) + 0.3 * f64::from(column % 3)))
            };
            (0..tier.members.min(MOST_ENDS)).map(place).collect()
        }
        (Topology::Dragonfly, &[_, routers, groups]) => {
            let turns = |router: u32| f64::from(router + router / routers) / f64::from((routers + 1) * groups);
            (0..tier.switches().min(MOST_ENDS))
                .map(|router| (tier.members + router, on_circle(turns(router))))
                .collect()
        }
        (Topology::Switch, _) => {
            circle(tier.members.min(MOST_AT_A_SWITCH)).chain([(tier.members, (0.0, 0.0))]).collect()
        }
        (Topology::Full, _) => circle(tier.members.min(MOST_AT_A_SWITCH)).collect(),
        _ if tier.switches() > 0 => in_tiers(tier),
        _ => circle(tier.members.min(MOST_ENDS)).collect(),
    }
}

/// A row of members, if they fit, and above it the switches by their distance from those.
fn in_tiers(tier: &Tier) -> Places {
    let (mut places, mut row) = (Places::new(), BTreeSet::from_iter(0..tier.members));
    let (mut seen, mut y) = (row.clone(), 0.0);
    while !row.is_empty() && places.len() < MOST_ENDS as usize {
        if y < 0.0 || tier.members <= 2 * MOST_AT_A_SWITCH {
            places.extend(in_row(row.iter().copied().take(2 * MOST_AT_A_SWITCH as usize), y));
        }
        (row, y) =
            (row.iter().flat_map(|&end| tier.neighbours(end)).filter(|&end| seen.insert(end)).collect(), y - 0.2);
    }
    places
}
