//! From a request to a schedule: each family of algorithms is shown the machine in its own terms.

use std::sync::Arc;

use collsim_base::{Collective, Error, MAX_SIZE, Rank, Result, Time, counted};
use collsim_collectives::Algorithm;
use collsim_collectives::schedule::algorithms::only_even;
use collsim_collectives::schedule::packing::{concurrent_flow, forest};
use collsim_collectives::schedule::{CollectiveCall, Hierarchy, synthesis};
use collsim_machine::System;
use rustc_hash::FxHashMap;

use super::hops::hops;
use super::{fused, guest, nccl};
use crate::placement::node_by_node;
use crate::plan::layout::{along_ring, as_box, layout};
use crate::{Plan, Request};

/// A larger job is packed onto a sample of the pairs that switches join.
const ALL_PAIRS_UP_TO: Rank = 128;

/// The schedule for `request`, where its placement puts it.
pub fn plan(system: &System, request: &Request) -> Result<Plan> {
    placed(system, request).map(|(plan, _)| plan)
}

/// And the device of each of its ranks, unless that is the one of its own number.
pub(crate) fn placed(system: &System, request: &Request) -> Result<(Plan, Option<Vec<Rank>>)> {
    let (fabric, algorithm) = (system.fabric(), &request.algorithm);
    let Some(places) = request.placement.places(fabric, request.ranks)? else {
        return Ok((plan_among(system, request, None)?, None));
    };
    let (root, is_partial) = (places.get(request.root as usize).copied(), places.len() < fabric.ranks() as usize);
    let rank_of = request.matrix.as_ref().map(|_| FxHashMap::from_iter(places.iter().copied().zip(0..)));
    // The order in which the schedule numbers them.
    let mut places = match algorithm {
        Algorithm::Nccl(_) if request.collective != Collective::SendRecv => node_by_node(fabric, &places),
        _ => places,
    };
    if algorithm.follows_wiring() {
        places.sort_unstable();
    }
    let may_renumber = matches!(algorithm, Algorithm::Textbook(_)) && request.collective != Collective::SendRecv;
    if is_partial && may_renumber && places.is_sorted() && as_box(fabric, &places).is_none() {
        along_ring(fabric, &mut places);
    }
    let root = places.iter().position(|&device| Some(device) == root).map_or(request.root, |it| it as Rank);
    let order = rank_of.map(|rank_of| Vec::from_iter(places.iter().map(|device| rank_of[device])));
    // One of another size is refused when it is planned.
    let reordered = request.matrix.as_ref().zip(order).filter(|(matrix, order)| matrix.ranks() as usize == order.len());
    let matrix = reordered.map(|(matrix, order)| Arc::new(matrix.reordered(&order))).or(request.matrix.clone());
    let places = Some(places).filter(|places| is_partial || !places.is_sorted());
    // On the whole machine only NCCL looks at where its ranks are.
    let group = places.as_deref().filter(|_| is_partial || algorithm.is_nccl());
    Ok((plan_among(system, &Request { root, matrix, ..request.clone() }, group)?, places))
}

/// Among the devices of `group`, or all.
pub(crate) fn plan_among(system: &System, request: &Request, group: Option<&[Rank]>) -> Result<Plan> {
    let ranks = group.map_or(system.fabric().ranks(), |group| group.len() as Rank);
    if request.root >= ranks {
        return Err(Error::new(format!("there is no rank {} among {ranks} to be the root", request.root)));
    }
    if request.size > MAX_SIZE {
        return Err(Error::too_large(format!("the size {} is above the limit of {MAX_SIZE}", request.size)));
    }
    if let Some(matrix) = request.matrix.as_ref().filter(|matrix| matrix.ranks() != ranks) {
        return Err(Error::new(format!(
            "the matrix has {0} rows of {0} cells, and the job has {ranks}",
            matrix.ranks(),
            ranks = counted(ranks, "rank")
        ))
        .blaming("matrix"));
    }
    let (call, name) =
        (CollectiveCall::new(request.collective, ranks, request.size, request.root), request.algorithm.name());
    let overhead = |lanes| overhead(system, &request.algorithm, lanes);
    let layout = || Hierarchy { overhead: overhead(1), ..layout(system.fabric(), group) };
    let some_hops = || hops(system.fabric(), group, ALL_PAIRS_UP_TO);
    let schedule = match (&request.algorithm, request.matrix.clone()) {
        (Algorithm::Nccl(algorithm), _) => return nccl::plan(system, request, call, *algorithm, group),
        (other, _) if request.protocol.is_some() && !system.runs_on_kernels(other) => {
            Err(Error::new(format!("`{name}` has no protocols here"))
                .with_hint("they belong to the nccl algorithms, and to the schedules that NCCL's kernels run on GPUs"))
        }
        (Algorithm::Textbook(algorithm), Some(matrix)) => algorithm.uneven(call, matrix, &layout()),
        (_, Some(_)) => Err(only_even(name)),
        (Algorithm::Textbook(algorithm), _) => algorithm.schedule(call, &layout()),
        (Algorithm::Fused(algorithm), _) => return fused::plan(system, request, (call, *algorithm), group),
        (Algorithm::Synthesized, _) => synthesis::synthesize(
            call,
            || hops(system.fabric(), group, ranks),
            || forest::pack(call, overhead, some_hops),
        ),
        (Algorithm::Forest, _) => forest::pack(call, overhead, some_hops).map(|it| it.schedule),
        (Algorithm::ConcurrentFlow, _) if system.has_gpus() => {
            Err(Error::new(format!("`{name}` picks each message's route, which GPUs cannot do"))
                .with_hint("choose `direct`"))
        }
        (Algorithm::ConcurrentFlow, _) => concurrent_flow::spread(call, some_hops),
        (Algorithm::Custom(custom), _) => custom.schedule(call, &layout()),
    }?;
    let bare = Plan {
        schedule,
        algorithm: request.algorithm.clone(),
        nccl: None,
        fused: None,
        relays: request.relays.clone(),
    };
    if system.has_gpus() { guest::hosted(system, request, bare, group) } else { Ok(bare) }
}

/// What a message of `algorithm` costs a rank that has so many `lanes`, whatever its size.
fn overhead(system: &System, algorithm: &Algorithm, lanes: u32) -> Time {
    let of_software = system.spec().overheads_of(algorithm).map(|(_, own)| own.message * lanes.into());
    let of_kernels = system.has_gpus().then(|| system.nccl().simple.step + system.nccl().simple.network_step);
    system.spec().device.reduce_latency + of_software.unwrap_or_default() + of_kernels.unwrap_or_default()
}
