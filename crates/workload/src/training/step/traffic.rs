//! A step's calls, and the groups that they run in.

use collsim_base::Collective;
use collsim_machine::Rates;
use indexmap::IndexSet;

use super::{Pass, Task};
use crate::graph::{Call, CallId, Communicator, Costs, Exchange, KernelId};
use crate::training::Pipeline;
use crate::training::shard::{ModelShard, ParameterGroup, bytes, only};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Groups {
    /// So many members, so far apart.
    Strided { stride: u32, members: u32 },
    /// Each rank and its counterpart in the next stage, or in the one before.
    Onward { is_upwards: bool },
    /// Each rank of the first stage and its counterpart in the last.
    Ends,
    /// Each rank and its counterpart in the stage that is as far from the other end.
    Mirrors,
}

/// So many calls of one size, one after the other.
#[derive(Clone, Copy)]
pub(super) struct RepeatedCall {
    pub groups: Groups,
    pub exchange: Exchange,
    pub size: f64,
    /// As in the graph's calls.
    pub whole: f64,
    pub times: u32,
}

impl RepeatedCall {
    /// The part that runs beside a kernel, which is this share of each call, and the part that is waited for.
    pub fn split(self, overlap: f64) -> [Self; 2] {
        let hidden = Self { size: overlap * self.size, whole: only(overlap == 1.0, self.whole), ..self };
        [hidden, Self { size: (1.0 - overlap) * self.size, ..self }]
    }
}

impl Groups {
    pub fn calls(self, collective: Collective, size: f64, times: u32) -> RepeatedCall {
        RepeatedCall { groups: self, exchange: Exchange::Collective(collective), size, whole: size, times }
    }
}

impl ModelShard<'_> {
    pub(super) fn tensor_groups(&self) -> Groups {
        Groups::Strided { stride: 1, members: self.layout.tp }
    }

    pub(super) fn context_groups(&self) -> Groups {
        Groups::Strided { stride: self.layout.tp, members: self.layout.cp }
    }

    pub(super) fn expert_groups(&self) -> Groups {
        Groups::Strided { stride: self.layout.expert_tp(self.workload), members: self.layout.ep }
    }

    /// Those that ZeRO splits among, and those that hold the same part.
    pub(super) fn data_groups(&self, group: ParameterGroup) -> [Groups; 2] {
        let (stride, members) = (self.stride(group), self.sharers(group));
        [Groups::Strided { stride, members }, Groups::Strided { stride: stride * members, members: self.layout.copies }]
    }
}

/// The costs of a graph, under construction.
pub(super) struct StepTraffic<'a> {
    shard: ModelShard<'a>,
    rates: &'a Rates,
    groups: IndexSet<Groups>,
    pub costs: Costs,
}

impl<'a> StepTraffic<'a> {
    pub fn new(shard: ModelShard<'a>, rates: &'a Rates) -> Self {
        let mut costs = Costs::default();
        costs.efficiencies.push(rates.collective_efficiency.0);
        Self { shard, rates, groups: IndexSet::new(), costs }
    }

    /// `None` if nothing would move.
    pub fn add(&mut self, calls: RepeatedCall, task: Task, pass: Pass) -> Option<CallId> {
        let RepeatedCall { groups, exchange, size, whole, times } = calls;
        if size <= 0.0 || times == 0 || matches!(groups, Groups::Strided { members: 1, .. }) {
            return None;
        }
        let communicator = self.groups.insert_full(groups).0 as u32;
        let call = Call::new(task.label(pass), communicator, exchange, bytes(size));
        Some(self.costs.call(Call { whole: bytes(whole), efficiency: Some(0), times, ..call }))
    }

    /// What it takes to start a call that the device waits for.
    pub fn launch(&mut self, call: CallId) -> KernelId {
        let Call { label, times, .. } = self.costs.calls[call as usize];
        self.costs.kernel(label, self.rates.collective_launch * times.into())
    }

    pub fn communicators(&self) -> Vec<Communicator> {
        let (ranks, width) = (self.shard.layout.ranks(), self.shard.layout.stage_ranks());
        let communicator = |groups: &Groups| match *groups {
            Groups::Strided { stride, members } => Communicator::strided(ranks, stride, members),
            Groups::Onward { is_upwards } => {
                let is_loop = self.shard.layout.vp > 1 && self.shard.layout.pipeline == Pipeline::OneFOneB;
                let earlier = 0..if is_loop { ranks } else { ranks - width };
                let pairs = earlier.map(|rank| [rank, (rank + width) % ranks]);
                Communicator::new(2, pairs.flat_map(|[a, b]| if is_upwards { [b, a] } else { [a, b] }))
            }
            Groups::Mirrors => Communicator::new(
                2,
                (0..ranks / 2).flat_map(|rank| [rank, ranks - (rank / width + 1) * width + rank % width]),
            ),
            Groups::Ends => Communicator::new(2, (0..width).flat_map(|rank| [rank, rank + ranks - width])),
        };
        self.groups.iter().map(communicator).collect()
    }
}
