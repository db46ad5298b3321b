//! The ways in which a request leaves a calibration's data, in words.

use collsim_base::{Bytes, counted, in_series};
use collsim_collectives::Algorithm;
use collsim_collectives::fused::Fused;
use collsim_machine::{Calibration, System};

use super::distance::site;
use crate::{Placement, Request, Site};

pub(super) fn of(system: &System, request: &Request) -> Vec<String> {
    let is_placed = request.placement != Placement::Packed;
    let of_placement = is_placed.then(|| "extrapolating: the calibration measured only the `packed` placement".into());
    extrapolations(system, request).into_iter().chain(of_placement).collect()
}

/// Apart from the placement, since a call within a job lists its group's devices however the job is placed. There are
/// none without a calibration.
pub fn extrapolations(system: &System, request: &Request) -> Vec<String> {
    let Some(seen) = &system.spec().calibration else { return Vec::new() };
    if request.algorithm.is_fused() && !seen.algorithms.iter().any(Algorithm::is_fused) {
        return vec![format!(
            "extrapolating: no fused kernel was measured on {}, so they get the usual costs of its GPU",
            system.name()
        )];
    }
    let site @ Site { ranks, hosts, .. } = &site(system, request, seen);
    let (hosts, algorithm, changes) = (*hosts, &request.algorithm, system.changes_since(seen));
    let is_chosen = |seen: &Algorithm| match algorithm {
        Algorithm::Nccl(None) => seen.is_nccl(),
        Algorithm::Fused(Fused::FewestShots) => matches!(seen, Algorithm::Fused(Fused::OneShot | Fused::TwoShot)),
        _ => false,
    };
    let family_seen = seen.algorithms.iter().any(|seen| seen == algorithm || is_chosen(seen));
    let of_all_rows = [
        sizes_beyond(request.size, seen.sizes).map(|sizes| format!("measured only {sizes}")),
        counts_beyond(hosts, seen.nodes, "node").map(|nodes| format!("measured only {nodes}")),
        (!seen.collectives.contains(&request.collective)).then(|| format!("measured no {}", request.collective)),
    ];
    let of_its_own =
        of_all_rows.iter().all(Option::is_none).then(|| of_collective(system, request, seen, site)).flatten();
    let others = [
        counts_beyond(ranks / hosts, seen.ranks_per_node, "rank").map(|ranks| format!("measured only {ranks} a node")),
        of_shape(system, seen),
        (!family_seen).then(|| format!("measured only {}", in_series(seen.algorithms.iter().map(Algorithm::name)))),
        (!changes.is_empty()).then(|| format!("was made without the change to {}", in_series(&changes))),
    ];
    let all = of_all_rows.into_iter().chain([of_its_own]).chain(others).flatten();
    all.map(|warning| format!("extrapolating: the calibration {warning}")).collect()
}

/// The data may have the size, the node count and the collective, but not together.
fn of_collective(system: &System, request: &Request, seen: &Calibration, site: &Site) -> Option<String> {
    let (collective, across_nodes) = (request.collective, site.crosses_nodes);
    let side = match across_nodes {
        true => " across nodes",
        false if system.hosts_per_node() > 1 => " inside an NVLink domain",
        false if site.hosts > 1 => "",
        false => " inside a node",
    };
    let Some(own) = seen.coverage.iter().find(|it| (it.collective, it.across_nodes) == (collective, across_nodes))
    else {
        return Some(format!("measured no {collective}{side}"));
    };
    let sizes = sizes_beyond(request.size, own.sizes).map(|sizes| format!("at {sizes}"));
    let range = sizes.or_else(|| counts_beyond(site.hosts, own.nodes, "node").map(|nodes| format!("on {nodes}")));
    range.map(|range| format!("measured {collective}{side} only {range}"))
}

/// Fewer nodes than were measured may still make a longer grid, as a prime number of them does.
fn of_shape(system: &System, seen: &Calibration) -> Option<String> {
    let top = Some(system.top()).filter(|top| top.level.topology.is_grid() && system.hosts() < seen.nodes[1])?;
    let most = u64::from(seen.nodes[1]) * u64::from(top.members) / u64::from(system.hosts());
    let measured = top.shape_for(most.try_into().ok()?).ok()?;
    (top.dimensions.iter().max() > measured.iter().max())
        .then(|| format!("measured no {} as long as this one of {}", top.kind(), top.sides_in_words()))
}

/// The range, if `size` is outside it.
fn sizes_beyond(size: Bytes, [least, most]: [Bytes; 2]) -> Option<String> {
    (!(least..=most).contains(&size)).then(|| match least == most {
        true => format!("the size {}", most.in_words()),
        false => format!("sizes from {} to {}", least.in_words(), most.in_words()),
    })
}

fn counts_beyond(count: u32, [least, most]: [u32; 2], noun: &str) -> Option<String> {
    let from = if least == most { String::new() } else { format!("{least} to ") };
    (!(least..=most).contains(&count)).then(|| from + &counted(most, noun))
}
