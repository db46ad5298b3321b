//! The time that no algorithm can beat: the largest of a latency, an injection and a cut bound.

use collsim_fabric::Cut;
use collsim_system::System;
use collsim_terms::Collective::{AllGather, AllReduce, AllToAll, Gather, ReduceScatter, Scatter, SendRecv};
use collsim_terms::Result;
use collsim_units::Time;

use crate::{Request, Site, communicator};

pub fn lower_bound(system: &System, request: &Request) -> Result<Time> {
    let (fabric, size) = (system.fabric(), request.size.0 as f64);
    let site = Site::of(system, request)?;
    let (ranks, job) = (f64::from(site.ranks), site.devices.as_deref());
    if request.size.is_zero() || site.ranks == 1 {
        return Ok(Time::ZERO);
    }
    let crossing = |cut: &Cut| {
        let (inside, outside) = (f64::from(cut.ranks), ranks - f64::from(cut.ranks));
        let bytes = match request.collective {
            AllGather | ReduceScatter => size * inside.max(outside) / ranks,
            AllToAll => size * inside * outside / ranks,
            // The root may be on the larger side.
            Gather | Scatter => size * inside.min(outside) / ranks,
            _ => size,
        };
        bytes / cut.bytes_per_second
    };
    let mut seconds =
        fabric.cuts(job).iter().filter(|cut| cut.bytes_per_second > 0.0).map(crossing).fold(0.0, f64::max);
    if request.collective == AllReduce {
        // Summing m vectors and spreading the sum takes 2(m-1) transfers, unless a switch helps.
        let has_nccl = system.has_nccl_section() || request.algorithm.is_nccl();
        let switch_helps = has_nccl && communicator(system, job)?.graphs.nvls.is_some();
        // The levels come outermost first, and one that reduces helps all below it.
        let unhelped = fabric.tiers().iter().rev().take_while(|tier| !tier.level.reduces).count();
        let levels = fabric.injection(job).into_iter().take(unhelped);
        let levels = levels.filter(|&(members, _)| members > 1 && !(switch_helps && members == site.ranks));
        seconds = levels.map(|(members, rate)| 2.0 * f64::from(members - 1) * size / rate).fold(seconds, f64::max);
    }
    // Queued calls with a root overlap, and a neighbour may be nearer than the farthest rank.
    let latency = match request.collective {
        SendRecv => Time::ZERO,
        collective if collective.has_root() && request.queued.is_some() => Time::ZERO,
        collective if collective.has_root() => {
            let places = request.placement.places(fabric, request.ranks)?;
            fabric.reach(places.and_then(|it| it.get(request.root as usize).copied()).unwrap_or(request.root), job)
        }
        _ => fabric.reach(job.map_or(0, |job| job[0]), job),
    };
    Ok(Time::from_ps((seconds * 1e12) as u64).max(latency))
}
