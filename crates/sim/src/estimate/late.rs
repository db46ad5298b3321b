//! Where a job's late ranks go in its miniature.

use std::collections::BTreeMap;

use collsim_base::{Rank, Time};
use collsim_machine::Fabric;
use rustc_hash::FxHashMap;

use super::probes::owner;
use super::survey::{Kind, Pressure};
use crate::plan::Placed;

/// Those of `job`, with their delays.
pub(super) fn late_ranks(fabric: &Fabric, job: &Placed) -> Vec<(Rank, Time)> {
    let delays = FxHashMap::from_iter(fabric.delays());
    let devices = job.devices().take_while(|_| !delays.is_empty());
    devices.zip(0..).filter_map(|(device, rank)| Some((rank, *delays.get(&device)?))).collect()
}

/// The first rank of the member whose link is busiest.
pub(super) fn bottleneck(fabric: &Fabric, job: &Placed, pressures: &BTreeMap<Kind, Pressure>) -> Rank {
    let busiest = pressures.values().max_by(|a, b| a.worst.total_cmp(&b.worst)).map(|it| it.busiest);
    let is_there = |device: Rank| {
        let link = busiest?.min(busiest?.reversed());
        let size = fabric.tiers()[link.level as usize].member_ranks;
        Some(owner(fabric, link)? / size == device / size)
    };
    job.devices().position(|device| is_there(device) == Some(true)).unwrap_or(0) as Rank
}

/// For a miniature whose time is multiplied by `ratio`: devices that are as far round from the bottleneck as the `late`
/// ranks are, since the ranks in between work on while they wait. Both arrays have the large job first.
pub(super) fn in_proportion(
    late: &[(Rank, Time)],
    jobs: [&Placed; 2],
    bottlenecks: [Rank; 2],
    ratio: f64,
) -> Vec<(Rank, Time)> {
    let ([ranks, few], mut latest) = (jobs.map(|job| u64::from(job.plan.schedule.call.ranks)), BTreeMap::new());
    for &(rank, delay) in late {
        let round = (u64::from(rank) + ranks - u64::from(bottlenecks[0])) % ranks;
        let place = (u64::from(bottlenecks[1]) + round * few / ranks) % few;
        let longest: &mut Time = latest.entry(place as Rank).or_default();
        *longest = (*longest).max(delay.scaled(1.0 / ratio));
    }
    latest.into_iter().filter_map(|(rank, delay)| Some((jobs[1].device(rank)?, delay))).collect()
}

/// The hops from node to node that a chain or a tree has more than a smaller one.
#[derive(Clone, Copy)]
pub(super) struct Beyond {
    pub hops: u32,
    pub each: Time,
}

/// In the smaller job, for the rank that holds up a chain or a tree most.
pub(super) struct StandIn {
    pub device: Rank,
    pub delay: Time,
    /// What passes of the hops beyond while the rank is waited for.
    pub hidden: Time,
}

/// It has the same place in its node of so many `gpus`, and as like a place on the way as the smaller job has.
pub(super) fn stand_in(late: &[(Rank, Time)], jobs: [&Placed; 2], gpus: u32, beyond: Beyond) -> Option<StandIn> {
    let [to_go, own_to_go] = jobs.map(|job| job.plan.schedule.hops_to_go.as_deref());
    let (to_go, own_to_go, [ranks, few]) =
        (to_go?, own_to_go?, jobs.map(|job| u64::from(job.plan.schedule.call.ranks)));
    let &(rank, delay) = late.iter().max_by_key(|&&(rank, delay)| delay + beyond.each * to_go(rank).into())?;
    let (hops, place, alike) = (to_go(rank), jobs[0].device(rank)? % gpus, (u64::from(rank) * few / ranks) as Rank);
    let wanted = own_to_go(alike).clamp(hops.saturating_sub(beyond.hops), hops);
    let (device, own) = jobs[1].devices().zip(0..).min_by_key(|&(device, own)| {
        (own_to_go(own).abs_diff(wanted), device % gpus != place, (own / gpus).abs_diff(alike / gpus))
    })?;
    let behind = (own_to_go(own) + beyond.hops).saturating_sub(hops);
    Some(StandIn { device, delay, hidden: (beyond.each * behind.into()).min(delay) })
}
