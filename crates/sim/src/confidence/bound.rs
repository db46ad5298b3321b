//! The time that no algorithm can beat: the largest of a latency, an injection and a cut bound.

use collsim_base::Collective::{AllGather, AllReduce, AllToAll, Gather, ReduceScatter, Scatter, SendRecv};
use collsim_base::{Matrix, Rank, Result, Time};
use collsim_machine::{Cut, Fabric, System, Tier};
use rustc_hash::FxHashMap;

use crate::{Request, Site, communicator};

pub fn lower_bound(system: &System, request: &Request) -> Result<Time> {
    let (fabric, size) = (system.fabric(), request.size.0 as f64);
    let site = Site::of(system, request)?;
    let (ranks, job) = (f64::from(site.ranks), site.devices.as_deref());
    if request.size.is_zero() || site.ranks == 1 {
        return Ok(Time::ZERO);
    }
    if let Some(matrix) = &request.matrix {
        let places = request.placement.places(fabric, request.ranks)?;
        return Ok(of_matrix(fabric, matrix, &places.unwrap_or_else(|| (0..site.ranks).collect())));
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
        let has_nccl = system.has_gpus() || request.algorithm.is_nccl();
        let switch_helps = has_nccl && communicator(system, job)?.graphs.nvls.is_some();
        // The levels come outermost first, and one that reduces helps all below it.
        let unhelped = fabric.tiers().iter().rev().take_while(|tier| !tier.level.reduces).count();
        let levels = fabric.injection(job).into_iter().take(unhelped);
        let levels = levels.filter(|&(members, _)| members > 1 && !(switch_helps && members == site.ranks));
        seconds = levels.map(|(members, rate)| 2.0 * f64::from(members - 1) * size / rate).fold(seconds, f64::max);
    }
    let root = || {
        let places = request.placement.places(fabric, request.ranks)?;
        Result::<Rank>::Ok(places.and_then(|it| it.get(request.root as usize).copied()).unwrap_or(request.root))
    };
    if matches!(request.collective, Gather | Scatter) {
        // The blocks of all ranks outside the root's member of a level cross that member's links.
        let root = root()?.min(fabric.ranks() - 1);
        let of_level = |(level, tier): (usize, &Tier)| {
            let is_inside = |device: &&Rank| **device / tier.member_ranks == root / tier.member_ranks;
            let inside = job.map_or(tier.member_ranks as usize, |job| job.iter().filter(is_inside).count());
            size * (1.0 - inside as f64 / ranks) / fabric.out_of_member(level, root)
        };
        seconds = fabric.tiers().iter().enumerate().map(of_level).filter(|it| it.is_finite()).fold(seconds, f64::max);
    }
    // Queued calls with a root overlap, and a neighbour may be nearer than the farthest rank.
    let latency = match request.collective {
        SendRecv => Time::ZERO,
        collective if collective.has_root() && request.queued.is_some() => Time::ZERO,
        collective if collective.has_root() => fabric.reach(root()?, job),
        _ => fabric.reach(job.map_or(0, |job| job[0]), job),
    };
    Ok(Time::from_ps((seconds * 1e12) as u64).max(latency))
}

/// What the busiest member of any level needs for all that leaves it, or enters it. `devices` are those of the ranks.
fn of_matrix(fabric: &Fabric, matrix: &Matrix, devices: &[Rank]) -> Time {
    let of_level = |(level, tier): (usize, &Tier)| {
        let ranks = Vec::from_iter(devices.iter().map(|device| device / tier.member_ranks).zip(0..matrix.ranks()));
        let mut crossing = FxHashMap::<u32, [f64; 2]>::default();
        for &(member, rank) in &ranks {
            let both = crossing.entry(member).or_default();
            for &(_, other) in ranks.iter().filter(|(its_member, _)| *its_member != member) {
                both[0] += matrix.between(rank, other).0 as f64;
                both[1] += matrix.between(other, rank).0 as f64;
            }
        }
        let seconds = |(member, [sent, received]): (u32, [f64; 2])| {
            sent.max(received) / fabric.out_of_member(level, member * tier.member_ranks)
        };
        crossing.into_iter().map(seconds).filter(|it| it.is_finite()).fold(0.0, f64::max)
    };
    Time::from_ps((fabric.tiers().iter().enumerate().map(of_level).fold(0.0, f64::max) * 1e12) as u64)
}
