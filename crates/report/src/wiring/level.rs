//! One group of a level that is no tree, with its ends at places that suit its topology.

use std::collections::BTreeSet;
use std::f64::consts::TAU;

use collsim_machine::{Link, Tier, Topology};
use indexmap::IndexMap;

use super::grid::GridPlanes;
use super::survey::LinkSurvey;
use crate::{Arrangement, NetworkPlot, NodeMap, PlotLink, PlotNode};

/// More would be a blot.
const MOST_LINKS: usize = 4096;
const MOST_ENDS: u32 = 1024;
const MOST_ALL_JOINED: u32 = 64;
const MOST_IN_A_ROW: u32 = 128;

type Places = IndexMap<u32, (f64, f64)>;

pub fn network(survey: &LinkSurvey, level: usize, group: u32) -> NetworkPlot {
    let tier = &survey.fabric.tiers()[level];
    let notable = survey.notable_ranks(level..level + 1, group).into_iter().map(|rank| tier.locate(rank).1);
    let grid = matches!(tier.level.topology, Topology::Mesh | Topology::Torus)
        .then(|| GridPlanes::new(tier, group, MOST_ENDS, notable));
    let places = grid.as_ref().map_or_else(|| places(tier), |grid| grid.places().collect());
    let line = |[from, to]: [u32; 2]| {
        let stub = grid.as_ref().and_then(|grid| grid.stub(from, to));
        // Each link is drawn once: as a stub from the end that it leaves, or else from its lower end.
        let is_stub_of_other_end = || grid.as_ref().is_some_and(|grid| grid.stub(to, from).is_some());
        let near = places.get_index_of(&from)?;
        let far = match stub {
            Some(_) => near,
            None => places.get_index_of(&to).filter(|_| from < to && !is_stub_of_other_end())?,
        };
        let link = |plane| Link { level: level as u32, group, plane, from: from.min(to), to: from.max(to) };
        Some(PlotLink { stub, ..survey.line([near, far], &Vec::from_iter((0..tier.planes()).map(link)))? })
    };
    let pairs = places.keys().flat_map(|&from| tier.neighbours(from).into_iter().map(move |to| [from, to]));
    let links = pairs.filter_map(line).take(MOST_LINKS).collect();

    let with_ports = survey.members_with_ports(level);
    let node = |(&end, &(x, y)): (&u32, &(f64, f64))| {
        let label = (end < tier.members).then(|| (group * tier.members + end).to_string());
        let switch = end >= tier.members || tier.switches_below().is_some();
        PlotNode { x, y, label, switch, has_port: with_ports.contains(&end) }
    };
    let headings = grid.iter().flat_map(GridPlanes::headings);
    let headings = headings.filter_map(|(member, text)| Some((places.get_index_of(&member)?, text))).collect();
    NetworkPlot {
        title: title(tier, places.keys().filter(|&&end| end < tier.members).count()),
        load: None,
        nodes: Arrangement::Map(NodeMap { nodes: places.iter().map(node).collect(), headings }),
        links,
        notes: grid.iter().flat_map(GridPlanes::notes).collect(),
    }
}

fn title(tier: &Tier, members_shown: usize) -> String {
    let part = match members_shown {
        0 => ", its switches only".into(),
        count if count < tier.members as usize => format!(", {count} of them shown"),
        _ => String::new(),
    };
    let widths = Vec::from_iter(tier.dimensions.iter().map(u32::to_string));
    let shape = if widths.len() > 1 { format!(" ({})", widths.join("×")) } else { String::new() };
    let planes = if tier.planes() > 1 { format!(" with {} ports each", tier.planes()) } else { String::new() };
    let kind = if tier.level.topology == Topology::Full { "full mesh".into() } else { tier.kind() };
    format!("Level {}: a {kind} of {}{shape}{planes}{part}", tier.level.name, tier.members)
}

fn places(tier: &Tier) -> Places {
    let on_circle = |turns: f64| ((TAU * turns).sin(), -(TAU * turns).cos());
    let circle = |count: u32| (0..count).map(move |end| (end, on_circle(f64::from(end) / f64::from(count))));
    match (tier.level.topology, &tier.level.shape[..]) {
        (Topology::Dragonfly, &[_, routers, groups]) => {
            let turns = |router: u32| f64::from(router + router / routers) / f64::from((routers + 1) * groups);
            (0..tier.switches().min(MOST_ENDS))
                .map(|router| (tier.members + router, on_circle(turns(router))))
                .collect()
        }
        (Topology::Full, _) => circle(tier.members.min(MOST_ALL_JOINED)).collect(),
        _ if tier.switches() > 0 => in_tiers(tier),
        _ => circle(tier.members.min(MOST_ENDS)).collect(),
    }
}

/// A row of members, if they fit, and above it the switches by their distance from those.
fn in_tiers(tier: &Tier) -> Places {
    let (mut places, mut row) = (Places::new(), BTreeSet::from_iter(0..tier.members));
    let (mut seen, mut y) = (row.clone(), 0.0);
    while !row.is_empty() && places.len() < MOST_ENDS as usize {
        if y < 0.0 || tier.members <= MOST_IN_A_ROW {
            let count = row.len().min(MOST_IN_A_ROW as usize);
            let place = |(index, &end): (usize, &u32)| (end, ((index as f64 + 0.5) / count as f64, y));
            places.extend(row.iter().take(count).enumerate().map(place));
        }
        (row, y) =
            (row.iter().flat_map(|&end| tier.neighbours(end)).filter(|&end| seen.insert(end)).collect(), y - 0.2);
    }
    places
}
