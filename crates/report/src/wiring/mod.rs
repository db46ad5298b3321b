//! A fabric drawn as networks, with the rate or the load of each link.

mod captions;
mod grid;
mod level;
mod survey;
mod tree;

use std::collections::BTreeMap;
use std::ops::Range;

use collsim_base::{Bytes, Fidelity, Rank, Time};
use collsim_machine::{Fabric, Link, Tier, Topology};
use survey::{LinkSurvey, rank_at};

use crate::plot::number;
use crate::{Arrangement, Axis, NetworkPlot, Scale};

/// Each part that has links, innermost first. Links are coloured by their rails in a tree, and elsewhere by their rates
/// if those differ.
pub fn topology(fabric: &Fabric) -> Vec<NetworkPlot> {
    let rate = |link| fabric.bandwidth(link).map_or(0.0, |it| it.gb_s());
    let survey = LinkSurvey::new(fabric, &rate, &[], &[]);
    let plot = |levels: Range<usize>| {
        let faulty = fabric.faulty_members().into_iter().find(|(level, _)| levels.contains(level));
        let mut plot = network(&survey, levels, faulty.map_or(0, |(_, rank)| rank));
        let first = plot.links.first().map_or(0.0, |link| link.load);
        match plot.nodes {
            // Its rates are written beside it.
            Arrangement::Tree(_) => {}
            _ if first > 0.0 && plot.links.iter().all(|link| link.load == first) => {
                plot.notes.insert(0, format!("Each link shown carries {} GB/s.", number(first)));
            }
            _ => plot.load = Some(Axis::new("What a link carries", "GB/s", Scale::Linear)),
        }
        plot
    };
    parts(fabric).filter(|levels| levels.clone().any(|level| fabric.census(level).links > 0)).map(plot).collect()
}

/// Each part whose links a run uses, after the number of its first level. Of several copies it is the one that the
/// `cut` runs through, or else the busiest. A line shows the busiest of the directions and ports that it stands for.
pub fn link_loads(
    fabric: &Fabric,
    loads: &[(Link, Bytes)],
    time: Time,
    fidelity: Fidelity,
    cut: &[Link],
) -> Vec<(u32, NetworkPlot)> {
    let busy = BTreeMap::from_iter(loads.iter().map(|&(link, bytes)| (link, fabric.busy_pct(link, bytes, time))));
    let busy_pct = |link| busy.get(&link).copied().unwrap_or(0.0);
    let busiest_of = |level: u32| {
        let own = busy.iter().rev().filter(|(link, _)| link.level == level);
        own.max_by(|a, b| a.1.total_cmp(b.1)).map(|(&link, _)| link)
    };
    let mut busiest = Vec::from_iter((0..fabric.tiers().len() as u32).filter_map(busiest_of));
    busiest.sort_by(|&a, &b| busy_pct(b).total_cmp(&busy_pct(a)));
    // A colour means the same load on every level.
    let most = busiest.first().map_or(0.0, |&link| busy_pct(link));
    let survey = LinkSurvey::new(fabric, &busy_pct, &busiest, cut);
    let plot = |levels: Range<usize>| {
        let is_here = |link: &&Link| levels.contains(&(link.level as usize));
        let busiest = busiest.iter().find(is_here)?;
        let focus = rank_at(fabric, *cut.iter().find(is_here).unwrap_or(busiest));
        let load = Some(Axis::new("Share of the time that a link is busy", "%", Scale::Linear).reaching(most));
        let (first, mut plot) = (levels.start as u32, NetworkPlot { load, ..network(&survey, levels, focus) });
        if fidelity == Fidelity::Estimated && plot.links.iter().any(|link| link.load == 0.0) {
            plot.notes.push("An estimate counts only a sample of the links, so some that are busy look idle.".into());
        }
        Some((first, plot))
    };
    parts(fabric).filter_map(plot).collect()
}

/// The levels that are drawn together: switches with the switches that their uplinks go to, and any other level alone.
fn parts(fabric: &Fabric) -> impl Iterator<Item = Range<usize>> {
    let is_spine = |tier: &Tier| tier.switches_below().is_some() && tier.level.topology == Topology::Switch;
    let trees = fabric.tiers().chunk_by(move |_, above| is_spine(above));
    trees.scan(0..0, |levels, tiers| {
        *levels = levels.end..levels.end + tiers.len();
        Some(levels.clone())
    })
}

/// Of the copy of those `levels` that holds the rank `focus`.
fn network(survey: &LinkSurvey, levels: Range<usize>, focus: Rank) -> NetworkPlot {
    let outermost = &survey.fabric.tiers()[levels.end - 1];
    let (group, _) = outermost.locate(focus);
    match outermost.level.topology {
        Topology::Switch => tree::network(survey, levels, group),
        _ => level::network(survey, levels.start, group),
    }
}
