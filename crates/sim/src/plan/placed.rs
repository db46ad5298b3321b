//! What will run, and where.

use std::sync::{Arc, OnceLock};

use collsim_base::{Bandwidth, Bytes, Micros, Protocol, Rank, Time};
use collsim_collectives::Algorithm;
use collsim_collectives::fused::{FusedCosts, FusedKernel};
use collsim_collectives::nccl::{KernelCosts, KernelFamily, wire_factor};
use collsim_collectives::schedule::{Actor, ReducingSwitch, Schedule};
use collsim_machine::{Cost, FusedCost, KernelCost};

use crate::tally::Tally;

#[derive(Clone)]
pub struct Plan {
    pub schedule: Schedule,
    /// What will run.
    pub algorithm: Algorithm,
    /// The kernels that run it, on GPUs.
    pub nccl: Option<NcclLaunch>,
    /// In their place, one that does without NCCL.
    pub(crate) fused: Option<FusedLaunch>,
    /// As in the request.
    pub(crate) relays: Option<Arc<[Rank]>>,
}

impl Plan {
    /// Whether the schedule is NCCL's own.
    pub fn is_nccl(&self) -> bool {
        self.nccl.is_some_and(|nccl| nccl.guest.is_none())
    }
}

/// How kernels run a schedule that is not NCCL's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Guest {
    /// The channels that each of a rank's lanes is spread over.
    pub channels: f64,
    pub gpus_per_nic: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct NcclLaunch {
    pub protocol: Protocol,
    pub channels: u32,
    /// What NCCL's own formula expects.
    pub tuner_time: Option<Micros>,
    pub(crate) kernel: KernelFamily,
    pub(crate) costs: KernelCosts,
    /// Whether its threads are split between the way up and the way down.
    pub(crate) is_tree: bool,
    /// The payload that one channel moves, and what sets it.
    pub(crate) rate: (Bandwidth, Cost),
    /// Of each step, and what sets it.
    pub(crate) step: (Time, Cost),
    /// The shares by which the size of the job lengthens its messages' way between nodes, and their handing over.
    pub(crate) jitter: f64,
    pub(crate) stalls: f64,
    pub(crate) guest: Option<Guest>,
}

impl NcclLaunch {
    pub(crate) fn cost(&self, cost: KernelCost) -> Cost {
        Cost::Kernel(self.kernel, cost)
    }
}

/// Holds the calls of one job to a share of each link's and each kernel's rate.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Throttle {
    /// Tells the jobs apart.
    pub number: u32,
    pub share: f64,
    /// Whether other jobs use the links too. Otherwise only its share of a link can be full, and never the link.
    pub has_rivals: bool,
}

impl Throttle {
    pub fn of(
        costs: &collsim_workload::graph::Costs,
        call: &collsim_workload::graph::Call,
        has_rivals: bool,
    ) -> Option<Self> {
        call.efficiency.map(|number| Self { number, share: costs.share(call.efficiency), has_rivals })
    }

    /// What a flow counts against on each link: a job's share of it, by its number, or the link itself.
    pub fn claims(throttle: Option<Self>) -> impl Iterator<Item = Option<Self>> + Clone {
        throttle.map(Some).into_iter().chain(throttle.is_none_or(|it| it.has_rivals).then_some(None))
    }
}

/// A plan, and the devices that it runs on.
pub(crate) struct Placed<'a> {
    pub plan: Plan,
    /// The device of each rank, unless that is the one of its own number.
    pub places: Option<&'a [Rank]>,
    pub throttle: Option<Throttle>,
    sorted: OnceLock<Vec<Rank>>,
    /// Kept, since counting builds the lanes of some ranks.
    pub tally: OnceLock<Tally>,
}

impl<'a> Placed<'a> {
    pub fn new(plan: Plan, places: Option<&'a [Rank]>) -> Self {
        Self { plan, places, throttle: None, sorted: OnceLock::new(), tally: OnceLock::new() }
    }

    /// With at most so many passes over each buffer.
    pub fn shortened(&self, passes: u32) -> Self {
        Self::new(Plan { schedule: self.plan.schedule.clone().shortened(passes), ..self.plan.clone() }, self.places)
    }

    pub fn throttled(self, throttle: Option<Throttle>) -> Self {
        Self { throttle, ..self }
    }

    /// Of its kernels' rates.
    pub fn share(&self) -> f64 {
        self.throttle.map_or(1.0, |it| it.share)
    }

    /// What a message of `payload` takes up on its links.
    pub fn on_wire(&self, payload: Bytes) -> Bytes {
        self.plan.nccl.map_or(payload, |nccl| Bytes((payload.0 as f64 * wire_factor(nccl.protocol)).ceil() as u64))
    }

    /// Whether `device` may pass on a message for another of its node.
    pub fn may_relay(&self, device: Rank) -> bool {
        let sort = |places: &[Rank]| {
            let mut sorted = places.to_vec();
            sorted.sort_unstable();
            sorted
        };
        let own = || self.places.map(|places| self.sorted.get_or_init(|| sort(places)).as_slice());
        self.plan.relays.as_deref().or_else(own).is_none_or(|devices| devices.binary_search(&device).is_ok())
    }

    /// `None` for a switch.
    pub fn device(&self, actor: Rank) -> Option<Rank> {
        (actor < self.plan.schedule.call.ranks).then(|| self.places.map_or(actor, |places| places[actor as usize]))
    }

    /// The device of each rank.
    pub fn devices(&self) -> impl Iterator<Item = Rank> {
        (0..self.plan.schedule.call.ranks).filter_map(|rank| self.device(rank))
    }

    /// With devices in place of ranks.
    pub fn actor(&self, number: Rank) -> Actor {
        let device = |rank: Rank| self.places.map_or(rank, |places| places[rank as usize]);
        match self.plan.schedule.actor(number) {
            Actor::Rank(rank) => Actor::Rank(device(rank)),
            Actor::Switch(switch) => Actor::Switch(ReducingSwitch { over: device(switch.over), ..switch }),
        }
    }

    pub fn name(&self, actor: Rank) -> String {
        match actor.checked_sub(self.plan.schedule.call.ranks) {
            Some(switch) => format!("switch {switch}"),
            None => format!("rank {actor}"),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct FusedLaunch {
    pub kernel: FusedKernel,
    pub costs: FusedCosts,
    pub domains: u32,
    /// What it gets of a GPU's own links.
    pub link_rate: Bandwidth,
    /// Of all its multiprocessors, and what sets that.
    pub copy_rate: (Bandwidth, FusedCost),
}

impl FusedLaunch {
    pub fn cost(&self, cost: FusedCost) -> Cost {
        Cost::Fused(self.kernel, cost)
    }
}
