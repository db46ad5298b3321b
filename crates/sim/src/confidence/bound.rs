//! The time that no algorithm can beat: the largest of a latency, an injection and a cut bound.

use std::fmt;

use collsim_base::Collective::{AllGather, AllReduce, AllToAll, Gather, ReduceScatter, Scatter, SendRecv};
use collsim_base::{Matrix, Rank, Result, Time, rounded};
use collsim_machine::{Cut, Fabric, System, Tier};
use rustc_hash::FxHashMap;

use crate::plan::expert_traffic;
use crate::{Request, Site, communicator};

/// What sets a lower bound.
#[derive(Clone, Debug)]
pub(crate) enum Bottleneck {
    Latency,
    Cut(Cut),
    /// The parts of the job, and the bytes that all of them can send in a second.
    Injection(u32, f64),
    BusiestMember,
}

impl fmt::Display for Bottleneck {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let in_gb = |bytes_per_second: f64| rounded(bytes_per_second / 1e9);
        match *self {
            Self::Latency => write!(f, "the latency to the farthest rank"),
            Self::Cut(Cut { ranks, bytes_per_second, .. }) => {
                write!(f, "the {} GB/s that join {ranks} of the ranks to the others", in_gb(bytes_per_second))
            }
            Self::Injection(parts, rate) => {
                write!(f, "the {} GB/s that the job's {parts} parts can send each other in all", in_gb(rate))
            }
            Self::BusiestMember => write!(f, "the links of the rank, node or group that has most to send or receive"),
        }
    }
}

pub fn lower_bound(system: &System, request: &Request) -> Result<Time> {
    bound_and_bottleneck(system, request).map(|(bound, _)| bound)
}

pub(crate) fn bound_and_bottleneck(system: &System, request: &Request) -> Result<(Time, Bottleneck)> {
    let (fabric, size) = (system.fabric(), request.size.0 as f64);
    let site = Site::of(system, request)?;
    let (ranks, job) = (f64::from(site.ranks), site.devices.as_deref());
    if request.size.is_zero() || site.ranks == 1 {
        return Ok((Time::ZERO, Bottleneck::Latency));
    }
    if request.collective.is_of_experts() {
        return Ok((of_experts(fabric, request, job)?, Bottleneck::BusiestMember));
    }
    if let Some(matrix) = &request.matrix {
        let places = request.placement.places(fabric, request.ranks)?;
        return Ok((
            of_matrix(fabric, matrix, &places.unwrap_or_else(|| (0..site.ranks).collect())),
            Bottleneck::BusiestMember,
        ));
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
    let (usual, bottlenecks) = (fabric.cuts(job), fabric.bottlenecks(job));
    let divides = |cut: &&Cut| cut.bytes_per_second > 0.0 && (1..site.ranks).contains(&cut.ranks);
    let cuts = usual.iter().chain(&bottlenecks.cuts).filter(divides);
    let tightest = cuts.rev().max_by(|a, b| crossing(a).total_cmp(&crossing(b)));
    let mut bounds = Vec::from_iter(tightest.map(|cut| (crossing(cut), Bottleneck::Cut(cut.clone()))));
    if request.collective == AllReduce {
        // Summing m vectors and spreading the sum takes 2(m-1) transfers, unless a switch helps.
        let has_nccl = system.has_gpus() || request.algorithm.is_nccl();
        let switch_helps = has_nccl && communicator(system, job)?.graphs.nvls.is_some();
        // The levels come outermost first, and one that reduces helps all below it.
        let unhelped = fabric.tiers().iter().rev().take_while(|tier| !tier.level.reduces).count();
        let levels = fabric.injection(job).into_iter().take(unhelped);
        let others =
            bottlenecks.partitions.iter().copied().filter(|_| !switch_helps && unhelped == fabric.tiers().len());
        let levels = levels.filter(|&(members, _)| !(switch_helps && members == site.ranks)).chain(others);
        let levels = levels.filter(|&(members, rate)| members > 1 && rate > 0.0);
        bounds.extend(
            levels.map(|(parts, rate)| (2.0 * f64::from(parts - 1) * size / rate, Bottleneck::Injection(parts, rate))),
        );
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
        let of_levels = fabric.tiers().iter().enumerate().map(of_level).filter(|it| it.is_finite());
        bounds.extend(of_levels.map(|seconds| (seconds, Bottleneck::BusiestMember)));
    }
    // Queued calls with a root overlap, and a neighbour may be nearer than the farthest rank.
    let latency = match request.collective {
        SendRecv => Time::ZERO,
        collective if collective.has_root() && request.queued.is_some() => Time::ZERO,
        collective if collective.has_root() => fabric.reach(root()?, job),
        _ => fabric.reach(job.map_or(0, |job| job[0]), job),
    };
    let bounds = bounds.into_iter().map(|(seconds, bottleneck)| (Time::from_ps((seconds * 1e12) as u64), bottleneck));
    Ok(bounds.fold((latency, Bottleneck::Latency), |most, next| if next.0 > most.0 { next } else { most }))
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

/// Each token must enter, once, each rank and each NVLink domain that has one of its experts.
fn of_experts(fabric: &Fabric, request: &Request, job: Option<&[Rank]>) -> Result<Time> {
    let (traffic, device) =
        (expert_traffic(fabric, request, job)?, |rank: Rank| job.map_or(rank, |job| job[rank as usize]));
    let ranks = traffic.domains().last().map_or(0, |last| last.end);
    let of_ranks =
        (0..ranks).map(|rank| traffic.for_rank(rank) * f64::from(ranks - 1) / fabric.out_of_member(0, device(rank)));
    let of_domains = traffic.domains().filter(|domain| domain.len() < ranks as usize).map(|domain| {
        traffic.for_domain(&domain) * f64::from(ranks - domain.len() as Rank)
            / fabric.out_of_member(1, device(domain.start))
    });
    Ok(Time::from_ps((of_ranks.chain(of_domains).filter(|it| it.is_finite()).fold(0.0, f64::max) * 1e12) as u64))
}
