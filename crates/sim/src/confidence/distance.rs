//! How far a request is from a calibration's data, in steps. The model's own error grows with the root of that.

use collsim_collectives::Algorithm;
use collsim_machine::{Calibration, Coverage, System};

use crate::{Placement, Request, Site};

/// The steps to a part of the machine that no row has used: a network, the links inside a node, or another library.
const LEAP: f64 = 12.0;

/// For `request`, where it runs as the algorithm `ran`. Each doubling of the nodes or of the ranks on each is a step, and so
/// is each other difference: the size, the collective, the algorithm, a placement and each changed key.
pub fn distance(system: &System, request: &Request, ran: &Algorithm, seen: &Calibration) -> f64 {
    let Site { ranks, hosts, crosses_nodes, .. } = site(system, request, seen);
    let from = |seen: &Coverage| {
        LEAP * f64::from(crosses_nodes != seen.across_nodes)
            + doublings(hosts, seen.nodes)
            // A time flattens towards both ends, so further doublings of the size add less and less.
            + doublings(request.size.0, seen.sizes.map(|size| size.0)).ln_1p()
            + f64::from(seen.collective != request.collective)
    };
    // Fused kernels come with costs that were fitted on GPUs of their generation.
    let is_other_library =
        !request.algorithm.is_fused() && seen.algorithms.iter().all(|it| it.is_nccl() != request.algorithm.is_nccl());
    let differences =
        [!seen.algorithms.contains(ran), request.placement != Placement::Packed, !seen.outdated.is_empty()];
    seen.coverage.iter().map(from).reduce(f64::min).unwrap_or(0.0)
        + doublings(ranks / hosts, seen.ranks_per_node)
        + LEAP * f64::from(is_other_library)
        + (differences.into_iter().filter(|&it| it).count() + system.changes_since(seen).len()) as f64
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
