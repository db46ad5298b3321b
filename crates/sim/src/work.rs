//! What an exact run would take, counted beforehand from a few ranks.

use collsim_base::Rank;
use collsim_collectives::schedule::{Growth, Lane, Step};
use collsim_machine::{Fabric, Router, System, Topology};
use rustc_hash::FxHashMap;

use crate::estimate::MINIATURE_RANKS;
use crate::lower::Pipe;
use crate::plan::Job;
use crate::{Placement, Request};

/// Roughly, on one core. They decide between exact and estimated, so that the clock never does.
const SECONDS_A_CONNECTION: f64 = 1e-6;
const SECONDS_A_HOP: f64 = 3e-8;
const SECONDS_A_FLOW: f64 = 3e-7;
const A_FEW_SECONDS: f64 = 3.0;
/// Routes whose lengths stand for all of a rank's.
const ROUTES_MEASURED: usize = 8;
/// So few ranks cannot pass a limit by the length of their routes.
const FEW_RANKS: Rank = 128;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Work {
    pub ranks: f64,
    /// Or lanes, if those are more.
    pub connections: f64,
    pub steps: f64,
    pub flows: f64,
    /// The links on all routes.
    pub hops: f64,
}

impl Work {
    /// The least of the ranks looked at counts, so that an odd one refuses nothing; the count is checked again as the
    /// program is built.
    pub fn of(fabric: &Fabric, job: &Job) -> Self {
        let ranks = job.plan.schedule.call.ranks;
        let [a, b] = [ranks / 3, ranks - 1].map(|rank| Self::of_rank(fabric, job, rank));
        let all = |part: fn(&Self) -> f64| f64::from(ranks) * part(&a).min(part(&b));
        let (connections, steps) = (all(|it| it.connections), all(|it| it.steps));
        Self { ranks: ranks.into(), connections, steps, flows: all(|it| it.flows), hops: all(|it| it.hops) }
    }

    fn of_rank(fabric: &Fabric, job: &Job, rank: Rank) -> Self {
        let (lanes, mut work, mut peers) = (job.plan.schedule.lanes(rank), Self::default(), FxHashMap::default());
        for (step, runs) in lanes.iter().flat_map(Lane::counted_steps) {
            work.steps += 1.0;
            if let Step::Start { to, .. } = step {
                work.flows += runs as f64;
                peers.insert((to.rank, to.channel), *to);
            }
        }
        // Spread routes on a fat tree merge again, and a way round a dead link would take a search.
        let has_long_routes =
            fabric.tiers().iter().any(|it| ![Topology::Switch, Topology::Full].contains(&it.level.topology));
        if has_long_routes && job.plan.schedule.call.ranks > FEW_RANKS && peers.len() > ROUTES_MEASURED {
            let mut router = Router::new(fabric);
            let sample = peers.values().filter(|peer| peer.rank < job.plan.schedule.actors()).take(ROUTES_MEASURED);
            let length =
                |&peer| Pipe::new(0, rank, peer).route(&mut router, job).map_or(0, |route| route.shares().count());
            work.hops = (sample.map(length).sum::<usize>() * peers.len() / ROUTES_MEASURED) as f64;
        }
        Self { connections: peers.len().max(lanes.len()) as f64, ..work }
    }

    /// Of an exact run's time, for progress.
    pub fn lowering_share(self) -> f64 {
        (self.connections / self.flows.max(1.0)).clamp(0.1, 0.5)
    }

    /// Whether an exact run would take more than a few seconds.
    pub fn is_long(self, system: &System, request: &Request, growth: Growth) -> bool {
        let (fabric, top) = (system.fabric(), system.top());
        let is_even = !fabric.has_faults() && !fabric.hashes() && request.placement == Placement::Packed;
        let is_whole = self.ranks % f64::from(top.member_ranks) == 0.0;
        let flows = match growth {
            // Folding leaves one member of the outermost level, or one rail; fast-forward, some thousand steps.
            Growth::Ring if is_even && is_whole => {
                (self.flows * f64::from(top.member_ranks) / self.ranks).min(self.connections * 2000.0)
            }
            Growth::Tree | Growth::Chain if is_even && is_whole => self.flows / 4.0,
            // Where flows do not keep in step, each one's end changes the rates of many.
            Growth::Exchange if fabric.hashes() || !top.has_closed_form() => self.flows * self.ranks.min(200.0) / 2.0,
            Growth::Exchange if system.has_nccl_section() => self.flows * 10.0,
            Growth::Exchange if !is_even => self.flows * 8.0,
            Growth::Exchange => self.flows * 2.0,
            _ if fabric.hashes() => self.flows * 8.0,
            _ => self.flows,
        };
        let calls = if request.collective.has_root() { request.queued.map_or(1, |it| it.iterations) } else { 1 };
        let seconds = self.connections * SECONDS_A_CONNECTION
            + self.hops * SECONDS_A_HOP
            + flows * f64::from(calls) * SECONDS_A_FLOW;
        // A miniature of nearly the whole job would save little, unless it does away with hashes.
        let is_larger =
            self.ranks >= 2.0 * f64::from(MINIATURE_RANKS) || (growth == Growth::Exchange && fabric.hashes());
        seconds > A_FEW_SECONDS && is_larger
    }
}
