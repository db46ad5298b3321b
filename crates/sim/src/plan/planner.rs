//! From a request to a schedule: each family of algorithms is shown the machine in its own terms.

use std::sync::Arc;

use collsim_base::{Collective, Error, MAX_SIZE, Rank, Result};
use collsim_collectives::Algorithm;
use collsim_collectives::schedule::CollectiveCall;
use collsim_collectives::schedule::algorithms::only_even;
use collsim_collectives::schedule::synthesis::{self, Hop};
use collsim_machine::{Fabric, Link, Router, Steering, System, Vertex};
use rustc_hash::FxHashMap;

use super::{guest, nccl};
use crate::placement::node_by_node;
use crate::plan::layout::{along_ring, as_box, layout};
use crate::{Plan, Request};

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
            "the matrix has {0} rows of {0} cells, and the job has {ranks} ranks",
            matrix.ranks()
        ))
        .blaming("matrix"));
    }
    let (call, name) =
        (CollectiveCall::new(request.collective, ranks, request.size, request.root), request.algorithm.name());
    let layout = || layout(system.fabric(), group);
    let schedule = match (&request.algorithm, request.matrix.clone()) {
        (Algorithm::Nccl(algorithm), _) => return nccl::plan(system, request, call, *algorithm, group),
        (other, _) if request.protocol.is_some() && !system.runs_on_kernels(other) => {
            Err(Error::new(format!("`{name}` has no protocols here"))
                .with_hint("they belong to the nccl algorithms, and to any schedule on GPUs"))
        }
        (Algorithm::Textbook(algorithm), Some(matrix)) => algorithm.uneven(call, matrix, &layout()),
        (_, Some(_)) => Err(only_even(name)),
        (Algorithm::Textbook(algorithm), _) => algorithm.schedule(call, &layout()),
        (Algorithm::Synthesized, _) => synthesis::synthesize(call, || hops(system.fabric(), group)),
        (Algorithm::Custom(custom), _) => custom.schedule(call, &layout()),
    }?;
    let bare = Plan { schedule, algorithm: request.algorithm.clone(), nccl: None, relays: request.relays.clone() };
    if system.has_gpus() { guest::hosted(system, request, bare, group) } else { Ok(bare) }
}

/// The routes between ranks of `group` that pass no other of its ranks.
fn hops(fabric: &Fabric, group: Option<&[Rank]>) -> Result<Vec<Hop>> {
    let devices = group.map_or_else(|| (0..fabric.ranks()).collect(), <[Rank]>::to_vec);
    let (mut router, mut numbers, mut hops) = (Router::new(fabric), FxHashMap::<Link, usize>::default(), Vec::new());
    for (&source, from) in devices.iter().zip(0..) {
        for (&target, to) in devices.iter().zip(0..).filter(|&(_, to)| to != from) {
            let is_third =
                |end| matches!(end, Vertex::Rank(it) if it != source && it != target && devices.contains(&it));
            let mut known: Vec<Vec<Link>> = Vec::new();
            // Channels take turns over the parallel ports of a rank.
            for channel in 0.. {
                let route = router.route(source, target, Steering { choice: channel, ..Steering::default() })?;
                let path = Vec::from_iter(route.timed());
                if known.contains(&path) || route.shares().any(|(link, _)| is_third(fabric.ends(link)[1])) {
                    break;
                }
                let links = route.shares().filter_map(|(link, share)| {
                    let next = numbers.len();
                    Some((*numbers.entry(link).or_insert(next), fabric.bandwidth(link)?.scaled(1.0 / share)))
                });
                let latency = path.iter().map(|&link| fabric.latency(link)).sum();
                hops.push(Hop { from, to, channel, latency, links: links.collect() });
                known.push(path);
            }
        }
    }
    Ok(hops)
}
