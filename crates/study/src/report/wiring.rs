//! The topology, drawn with the load on its links.

use std::collections::{BTreeMap, BTreeSet};
use std::f64::consts::TAU;

use collsim_explain::{busy_pct, explain};
use collsim_fabric::{Fabric, Link, Tier};
use collsim_report::{Axis, Network, Node, Scale};
use collsim_sim::{Options, Record, Simulation, simulate};
use collsim_terms::Result;

use super::Figure;
use crate::Results;
use crate::axis::column;
use crate::contest::{Case, Contest};

/// A level with more than this would be a blot.
const MOST_LINKS: usize = 4096;

/// Figures and findings for the fastest and the slowest at the featured case's largest size.
pub fn link_loads(results: &Results, contest: &Contest, featured: &Case) -> Result<(Vec<Figure>, Vec<String>)> {
    let (heat, mut figures, mut findings) = (featured.largest(), Vec::new(), Vec::new());
    let Some(size) = heat.size else { return Ok((figures, findings)) };
    let slowest = heat.ranking[1..].last().map(|finish| ("slowest", finish));
    for (place, finish) in [("fastest", heat.winner())].into_iter().chain(slowest) {
        let point = results.study.point(finish.outcome.point);
        let system = point.system()?;
        let requests = point.requests(&system)?;
        let ran = requests.iter().find(|it| Some(it.algorithm.name()) == finish.outcome.text(column::ALGORITHM));
        let Some(request) = ran else { continue };
        // Recording may take a run past a limit that it kept without.
        let options = Options { record: Record::CriticalPath, ..results.options };
        let Ok(simulation) = simulate(&system, request, &options) else { continue };
        let with = if featured.name.is_empty() { String::new() } else { format!(" with {}", featured.name) };
        let subject = format!("{}, the {place} at {size}{with}", contest.rivals[finish.rival]);
        for (level, group) in groups_to_draw(system.fabric(), &simulation) {
            let caption = format!("{subject}. Each line shows the busiest of its directions and ports.");
            let network = network(system.fabric(), &simulation, level, group);
            figures.extend(network.map(|it| Figure::new(format!("links-{place}-{}", level + 1), it, caption)));
        }
        findings
            .push(format!("{subject}. {}", explain(&system, request, &simulation, &options)?.sentences().join(" ")));
    }
    Ok((figures, findings))
}

/// The outermost level that has links and, if the busiest link is further in, its group.
fn groups_to_draw(fabric: &Fabric, simulation: &Simulation) -> BTreeSet<(u32, u32)> {
    let busy = |load: &&_| busy_pct(fabric, **load, simulation.time);
    let busiest = simulation.loads.iter().max_by(|a, b| busy(a).total_cmp(&busy(b)).then(b.0.cmp(&a.0)));
    let outermost = fabric.tiers().iter().rposition(|tier| tier.members > 1).map(|level| (level as u32, 0));
    outermost.into_iter().chain(busiest.map(|(link, _)| (link.level, link.group))).collect()
}

fn network(fabric: &Fabric, simulation: &Simulation, level: u32, group: u32) -> Option<Network> {
    let tier = &fabric.tiers()[level as usize];
    let mut busy = BTreeMap::new();
    for &load in simulation.loads.iter().filter(|(link, _)| (link.level, link.group) == (level, group)) {
        let most: &mut f64 = busy.entry((load.0.from, load.0.to)).or_default();
        *most = most.max(busy_pct(fabric, load, simulation.time));
    }
    let ends = 0..tier.members + tier.switches();
    let pairs = ends.clone().flat_map(|from| tier.neighbours(from).into_iter().map(move |to| (from, to)));
    let line = |(from, to)| collsim_report::Link {
        ends: [from as usize, to as usize],
        load: busy.get(&(from, to)).copied().unwrap_or_default(),
        dead: (0..tier.planes()).any(|plane| fabric.bandwidth(Link { level, group, plane, from, to }).is_none()),
    };
    let links: Vec<_> = pairs.take(MOST_LINKS + 1).map(line).collect();
    (links.len() <= MOST_LINKS).then(|| Network {
        title: format!("Level {}: a {} of {}", tier.level.name, tier.level.topology, tier.members),
        load: Axis::new("Share of the time that a link is busy", "%", Scale::Linear),
        nodes: ends.map(|end| node(tier, group, end)).collect(),
        links,
    })
}

/// A grid lies flat, with further dimensions as layers below each other. Other members form a circle round the switches.
fn node(tier: &Tier, group: u32, end: u32) -> Node {
    let on_circle = |index: u32, count: u32, radius: f64| {
        let (sin, cos) = (TAU * f64::from(index) / f64::from(count)).sin_cos();
        (radius * sin, -radius * cos)
    };
    let switch = end >= tier.members;
    let (x, y) = match tier.dimensions[..] {
        _ if switch => on_circle(end - tier.members, tier.switches(), if tier.switches() > 1 { 0.45 } else { 0.0 }),
        [width, ref rest @ ..] if tier.level.topology.is_grid() => {
            let layer = f64::from(end / width / rest.first().unwrap_or(&1));
            (f64::from(end % width) + 0.5 * (layer % 2.0), f64::from(end / width) + layer)
        }
        _ => on_circle(end, tier.members, 1.0),
    };
    Node { x, y, label: (!switch).then(|| (group * tier.members + end).to_string()), switch }
}
