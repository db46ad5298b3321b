//! The model's own error, by how far a request is from a calibration's data.
//!
//! The constants are standard deviations of the logarithm of time. They are set so that the intervals hold on the
//! splits of docs/validation.md.

use collsim_collectives::Algorithm;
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
pub fn model_error(system: &System, request: &Request, ran: &Algorithm, seen: &Calibration) -> f64 {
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

    let algorithm = match seen.algorithms.iter().any(|it| it.is_nccl() == request.algorithm.is_nccl()) {
        true if seen.algorithms.contains(ran) => 0.0,
        true => ALGORITHM,
        false => LIBRARY,
    };
    let changes = system.changes_since(seen).len() + usize::from(request.placement != Placement::Packed);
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
