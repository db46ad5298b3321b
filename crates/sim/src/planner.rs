//! From a request to a schedule: each family of algorithms is shown the machine in its own terms.

use collsim_fabric::{Fabric, Link, Router, Steering, Vertex};
use collsim_schedule::Call;
use collsim_schedule::synthesis::{self, Hop};
use collsim_system::System;
use collsim_terms::{Collective, Error, MAX_SIZE, Rank, Result};
use rustc_hash::FxHashMap;

use crate::layout::{along_ring, as_box, layout};
use crate::{Algorithm, Plan, Request, nccl};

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
    let mut places = algorithm.arrange(request.collective, fabric, places);
    let may_renumber = matches!(algorithm, Algorithm::Generic(_)) && request.collective != Collective::SendRecv;
    if is_partial && may_renumber && places.is_sorted() && as_box(fabric, &places).is_none() {
        along_ring(fabric, &mut places);
    }
    let root = places.iter().position(|&device| Some(device) == root).map_or(request.root, |it| it as Rank);
    let places = Some(places).filter(|places| is_partial || !places.is_sorted());
    // On the whole machine only NCCL looks at where its ranks are.
    let group = places.as_deref().filter(|_| is_partial || algorithm.is_nccl());
    Ok((plan_among(system, &Request { root, ..request.clone() }, group)?, places))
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
    let call = Call::new(request.collective, ranks, request.size, request.root);
    let schedule =
        match &request.algorithm {
            Algorithm::Nccl(algorithm) => return nccl::plan(system, request, call, *algorithm, group),
            other if request.protocol.is_some() => Err(Error::new(format!("`{}` has no protocols", other.name()))
                .with_hint("they belong to the nccl algorithms")),
            Algorithm::Generic(algorithm) => algorithm.schedule(call, &layout(system.fabric(), group)),
            Algorithm::Synthesized => synthesis::synthesize(call, || hops(system.fabric(), group)),
            Algorithm::Custom(custom) => custom.schedule(call, &layout(system.fabric(), group)),
        };
    let is_custom = matches!(request.algorithm, Algorithm::Custom(_));
    let (algorithm, is_on_gpus, relays) =
        (request.algorithm.name().into(), system.has_nccl_section(), request.relays.clone());
    Ok(Plan { schedule: schedule?, algorithm, nccl: None, is_custom, is_on_gpus, relays })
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
