//! The model's own error, by how far a request is from a calibration's data.
//!
//! The constants are standard deviations of the logarithm of time. They are set so that the intervals hold on the
//! splits of docs/validation.md.

use collsim_machine::{Calibration, Coverage, System};

use crate::{Placement, Request, Site};

/// For each doubling beyond what was seen.
const NODES: f64 = 0.035;
const RANKS_PER_NODE: f64 = 0.04;
/// For the first doubling; they add up as independent errors, since a time levels out towards both ends.
const SIZES: f64 = 0.04;
const COLLECTIVE: f64 = 0.06;
/// Data from only one side of a node's edge. The NICs' number and rate are then only what the file says.
const NETWORK: f64 = 0.3;
const NODE: f64 = 0.15;
/// Another algorithm of the same library, and one that does not pay for the same kernels.
const ALGORITHM: f64 = 0.08;
const LIBRARY: f64 = 0.4;
/// For each changed key, and for a placement.
const CHANGE: f64 = 0.08;

/// A standard deviation of the logarithm of time, for `request` where it runs as the algorithm `ran`.
pub fn model_error(system: &System, request: &Request, ran: &str, seen: &Calibration) -> f64 {
    let Site { ranks, hosts, crosses_nodes: across_nodes, .. } = site(system, request, seen);
    let from = |seen: Coverage| {
        let side = match across_nodes {
            same if same == seen.across_nodes => 0.0,
            true => NETWORK,
            false => NODE,
        };
        let sizes = SIZES * doublings(request.size.0, seen.sizes.map(|size| size.0)).sqrt();
        let collective = if seen.collective == request.collective { 0.0 } else { COLLECTIVE };
        side.hypot(sizes).hypot(collective).hypot(NODES * doublings(hosts, seen.nodes))
    };
    let nearest = seen.coverage.iter().copied().map(from).reduce(f64::min).unwrap_or(0.0);

    let is_nccl = |name: &str| name.parse().is_ok_and(|it: crate::Algorithm| it.is_nccl());
    let algorithm = match seen.algorithms.iter().any(|name| is_nccl(name) == request.algorithm.is_nccl()) {
        true if seen.algorithms.iter().any(|name| name == ran) => 0.0,
        true => ALGORITHM,
        false => LIBRARY,
    };
    let changes = changes(system, seen).len() + usize::from(request.placement != Placement::Packed);
    let changes = changes + usize::from(!seen.outdated.is_empty());
    let per_node = RANKS_PER_NODE * doublings(ranks / hosts, seen.ranks_per_node);
    nearest.hypot(algorithm).hypot(per_node).hypot(CHANGE * (changes as f64).sqrt())
}

fn doublings<T: Into<u64>>(value: T, range: [T; 2]) -> f64 {
    let [least, most] = range.map(|end| end.into().max(1) as f64);
    let value = value.into().max(1) as f64;
    (value / most).max(least / value).max(1.0).log2()
}

/// With hosts as the data counts them: the rows of a lone level may take it for one node, or each rank for one.
pub(super) fn site(system: &System, request: &Request, seen: &Calibration) -> Site {
    let site = Site::of(system, request).unwrap_or_else(|_| Site::whole(system));
    if system.fabric().tiers().len() == 1 && seen.nodes == [1, 1] { Site { hosts: 1, ..site } } else { site }
}

/// The keys that have been set since, other than to what the data shows.
pub(super) fn changes<'a>(system: &'a System, seen: &Calibration) -> Vec<&'a str> {
    let top = &system.top().level;
    let topology_seen = seen.topologies.iter().any(|name| name == top.topology.name());
    let is_seen = |key: &str| topology_seen && key.strip_prefix(&top.name) == Some(".topology");
    let changes = system.edited_keys().iter().map(String::as_str);
    let is_price = |key: &str| [".radix", ".port_cost", ".link_cost"].iter().any(|end| key.ends_with(end));
    changes.filter(|key| !is_seen(key) && !is_price(key) && !key.starts_with("training.")).collect()
}
