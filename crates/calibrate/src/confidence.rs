//! How far a prediction can be trusted, by what its system's calibration saw.

use std::fmt::Display;

use collsim_sim::Request;
use collsim_system::System;

#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Confidence {
    /// Nine in ten held-out measurements lay within this factor of their prediction.
    pub interval_factor: Option<f64>,
    /// The ways in which the request leaves the calibration's data.
    pub warnings: Vec<String>,
}

pub fn confidence(system: &System, request: &Request) -> Confidence {
    let Some(seen) = &system.spec().calibration else { return Confidence::default() };
    let (ranks, nodes) = (system.fabric().ranks(), system.fabric().nodes());
    // The rows of a lone level may count it as one node, or each rank as one.
    let nodes = if system.fabric().tiers().len() == 1 && seen.nodes == [1, 1] { 1 } else { nodes };
    let algorithm = request.algorithm.name();
    let family_seen =
        seen.algorithms.iter().any(|name| name == algorithm || (algorithm == "nccl" && name.starts_with("nccl")));
    let top = &system.top().level;
    let topology_seen = seen.topologies.iter().any(|name| name == top.topology.name());
    let is_seen = |key: &str| topology_seen && key.strip_prefix(&top.name) == Some(".topology");
    let changes: Vec<_> = system.edited_keys().iter().map(String::as_str).filter(|key| !is_seen(key)).collect();
    let warnings = [
        outside(request.size, seen.sizes, "sizes"),
        outside(nodes, seen.nodes, "node counts"),
        outside(ranks / nodes, seen.ranks_per_node, "ranks a node"),
        (!seen.collectives.contains(&request.collective))
            .then(|| format!("the calibration saw no {}", request.collective)),
        (!family_seen).then(|| format!("the calibration saw no `{algorithm}`")),
        (!changes.is_empty()).then(|| format!("the calibration was made without the change to {}", changes.join(", "))),
    ];
    let warnings = warnings.into_iter().flatten().map(|warning| format!("extrapolating: {warning}")).collect();
    Confidence { interval_factor: seen.interval_factor.filter(|factor| *factor >= 1.0), warnings }
}

fn outside<T: PartialOrd + Display>(value: T, [least, most]: [T; 2], what: &str) -> Option<String> {
    let range = if least == most { format!("of {least}") } else { format!("from {least} to {most}") };
    (value < least || value > most).then(|| format!("the calibration saw only {what} {range}"))
}
