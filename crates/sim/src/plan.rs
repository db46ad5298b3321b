//! From a request to a schedule: each family of algorithms is shown the machine in its own terms.

use collsim_fabric::{Fabric, Link, Router, Steering, Vertex};
use collsim_schedule::synthesis::{self, Hop};
use collsim_schedule::{Call, Layout, Schedule, Tier};
use collsim_system::System;
use collsim_terms::{Error, MAX_SIZE, Rank, Result, Topology};
use rustc_hash::FxHashMap;

use crate::nccl::{self, NcclPlan};
use crate::{Algorithm, Request};

#[derive(Clone)]
pub struct Plan {
    pub schedule: Schedule,
    /// What will run.
    pub algorithm: String,
    pub nccl: Option<NcclPlan>,
}

/// The schedule for `request` among the ranks of `group`, or all.
pub fn plan(system: &System, request: &Request, group: Option<&[Rank]>) -> Result<Plan> {
    let ranks = group.map_or(system.fabric().ranks(), |group| group.len() as Rank);
    if request.root >= ranks {
        return Err(Error::new(format!("there is no rank {} among {ranks} to be the root", request.root)));
    }
    if request.size > MAX_SIZE {
        return Err(Error::new(format!("the size {} is above the limit of {MAX_SIZE}", request.size)));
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
    Ok(Plan { schedule: schedule?, algorithm: request.algorithm.name().into(), nccl: None })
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
                let route = router.route(source, target, Steering { rail: None, choice: channel })?;
                if known.iter().any(|it| it == route) || route.iter().any(|&link| is_third(fabric.ends(link)[1])) {
                    break;
                }
                let links = route.iter().filter_map(|&link| {
                    let next = numbers.len();
                    Some((*numbers.entry(link).or_insert(next), fabric.bandwidth(link)?))
                });
                let latency = route.iter().map(|&link| fabric.latency(link)).sum();
                hops.push(Hop { from, to, channel, latency, links: links.collect() });
                known.push(route.to_vec());
            }
        }
    }
    Ok(hops)
}

pub(crate) fn layout(fabric: &Fabric, group: Option<&[Rank]>) -> Layout {
    let tier = |tier: &collsim_fabric::Tier| {
        Tier::new(tier.level.topology, tier.dimensions.clone(), tier.port_rank(0).unwrap_or(0))
    };
    match group.filter(|group| !group.iter().copied().eq(0..fabric.ranks())) {
        None => Layout::new(fabric.tiers().iter().map(tier).collect()),
        Some(group) => {
            let per_node = per_node(fabric, group);
            Layout::new(
                [per_node, group.len() as u32 / per_node]
                    .map(|count| Tier::new(Topology::Switch, vec![count], 0))
                    .into(),
            )
        }
    }
}

/// How many consecutive ranks of `group` share each node; one if that varies.
pub(crate) fn per_node(fabric: &Fabric, group: &[Rank]) -> u32 {
    let node = |rank: &Rank| rank / fabric.tiers()[0].members;
    let mut counts = group.chunk_by(|a, b| node(a) == node(b)).map(<[Rank]>::len);
    counts.next().filter(|&first| counts.all(|count| count == first)).unwrap_or(1) as u32
}
