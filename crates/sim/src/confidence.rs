//! How far a prediction can be trusted, by what its system's calibration saw.

use std::fmt::Display;

use collsim_system::{Calibration, System};
use collsim_terms::Result;
use collsim_units::Time;

use crate::{Request, lower_bound};

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Confidence {
    /// What no algorithm can beat.
    pub bound: Time,
    /// Nine in ten held-out measurements lay within such an interval of their prediction.
    pub interval: Option<[Time; 2]>,
    /// `None` without a calibration.
    pub extrapolated: Option<bool>,
    /// The ways in which the request leaves the calibration's data.
    pub warnings: Vec<String>,
}

impl Confidence {
    /// In the `time` that `request` is predicted to take.
    pub fn new(system: &System, request: &Request, time: Time) -> Result<Self> {
        let (bound, seen) = (lower_bound(system, request)?, system.spec().calibration.as_ref());
        let factor = seen.and_then(|seen| seen.interval_factor).filter(|factor| *factor >= 1.0);
        let interval = factor.map(|factor| [time.scaled(1.0 / factor).max(bound.min(time)), time.scaled(factor)]);
        let warnings = seen.map(|seen| warnings(system, request, seen)).unwrap_or_default();
        Ok(Self { bound, interval, extrapolated: seen.map(|_| !warnings.is_empty()), warnings })
    }
}

fn warnings(system: &System, request: &Request, seen: &Calibration) -> Vec<String> {
    let (ranks, nodes) = (system.fabric().ranks(), system.fabric().nodes());
    // The rows of a lone level may count it as one node, or each rank as one.
    let nodes = if system.fabric().tiers().len() == 1 && seen.nodes == [1, 1] { 1 } else { nodes };
    let algorithm = request.algorithm.name();
    let family_seen =
        seen.algorithms.iter().any(|name| name == algorithm || (algorithm == "nccl" && name.starts_with("nccl")));
    let top = &system.top().level;
    let topology_seen = seen.topologies.iter().any(|name| name == top.topology.name());
    let is_seen = |key: &str| topology_seen && key.strip_prefix(&top.name) == Some(".topology");
    let changes = system.edited_keys().iter().map(String::as_str);
    let changes: Vec<_> = changes.filter(|key| !is_seen(key) && !key.starts_with("training.")).collect();
    let warnings = [
        outside(request.size, seen.sizes, ""),
        outside(nodes, seen.nodes, if seen.nodes[1] == 1 { " node" } else { " nodes" }),
        outside(ranks / nodes, seen.ranks_per_node, " ranks a node"),
        (!seen.collectives.contains(&request.collective))
            .then(|| format!("the calibration saw no {}", request.collective)),
        (!family_seen).then(|| format!("the calibration saw only {}", seen.algorithms.join(", "))),
        (!changes.is_empty()).then(|| format!("the calibration was made without the change to {}", changes.join(", "))),
    ];
    warnings.into_iter().flatten().map(|warning| format!("extrapolating: {warning}")).collect()
}

fn outside<T: PartialOrd + Display>(value: T, [least, most]: [T; 2], unit: &str) -> Option<String> {
    let range = if least == most { least.to_string() } else { format!("{least} to {most}") };
    (value < least || value > most).then(|| format!("the calibration saw only {range}{unit}"))
}
