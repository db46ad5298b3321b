//! The ways in which a request leaves a calibration's data, in words.

use std::fmt::Display;

use collsim_collectives::Algorithm;
use collsim_collectives::fused::Fused;
use collsim_machine::{Calibration, System};

use super::distance::site;
use crate::{Placement, Request, Site};

pub(super) fn of(system: &System, request: &Request, seen: &Calibration) -> Vec<String> {
    if request.algorithm.is_fused() && !seen.algorithms.iter().any(Algorithm::is_fused) {
        return vec![format!(
            "extrapolating: no run of such a kernel was fitted on {}, so it has the usual costs of its GPU",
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
        outside(request.size, seen.sizes, ""),
        outside(hosts, seen.nodes, if seen.nodes[1] == 1 { " node" } else { " nodes" }),
        (!seen.collectives.contains(&request.collective)).then(|| format!("saw no {}", request.collective)),
    ];
    let of_its_own = of_all_rows.iter().all(Option::is_none).then(|| of_collective(request, seen, site)).flatten();
    let others = [
        outside(ranks / hosts, seen.ranks_per_node, " ranks a node"),
        (!family_seen)
            .then(|| format!("saw only {}", Vec::from_iter(seen.algorithms.iter().map(Algorithm::name)).join(", "))),
        (request.placement != Placement::Packed).then(|| "took the ranks to be packed".into()),
        (!changes.is_empty()).then(|| format!("was made without the change to {}", changes.join(", "))),
    ];
    let all = of_all_rows.into_iter().chain([of_its_own]).chain(others).flatten();
    all.map(|warning| format!("extrapolating: the calibration {warning}")).collect()
}

/// The data may have the size, the node count and the collective, but not together.
fn of_collective(request: &Request, seen: &Calibration, site: &Site) -> Option<String> {
    let (collective, across_nodes, hosts) = (request.collective, site.crosses_nodes, site.hosts);
    let side = if across_nodes { "across nodes" } else { "on one node" };
    match seen.coverage.iter().find(|it| (it.collective, it.across_nodes) == (collective, across_nodes)) {
        Some(own) => outside(request.size, own.sizes, &format!(" of {collective} {side}"))
            .or_else(|| outside(hosts, own.nodes, &format!(" nodes in {collective} {side}"))),
        None => Some(format!("saw no {collective} {side}")),
    }
}

fn outside<T: PartialOrd + Display>(value: T, [least, most]: [T; 2], unit: &str) -> Option<String> {
    let range = if least == most { least.to_string() } else { format!("{least} to {most}") };
    (value < least || value > most).then(|| format!("saw only {range}{unit}"))
}
