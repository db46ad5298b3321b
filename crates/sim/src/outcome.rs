//! What a run gives, whether of a call or of a graph.

use std::sync::Arc;

use collsim_base::{Bytes, Fidelity, Micros, Protocol, Rank, Slice, Time};
use collsim_collectives::Algorithm;
use collsim_machine::Link;
use collsim_workload::graph::{Call, Costs, StreamOp};

use crate::{Cause, LevelBytes, PacketTotals, Part, Queues, Share};

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// Of a graph, of one call, or the mean of queued ones.
    pub time: Time,
    /// Never `auto`. An estimated call always has `shares`, and `loads` of the links that it has looked at.
    pub fidelity: Fidelity,
    /// Of an estimated call: the standard deviation of the logarithm of its time over the exact one.
    pub error: f64,
    /// The critical path, which adds up to `time`. It is empty under [`Record::Nothing`](crate::Record).
    pub shares: Vec<Share>,
    pub effort: Effort,
    /// Of a graph that ran as streams.
    pub ranks: Ranks,
    /// Of a run packet by packet.
    pub queues: Option<Arc<Queues>>,
    /// Of a run of flows: whether it rests on full links between switches, where packets would take longer.
    pub would_queue: bool,
    pub level_bytes: LevelBytes,

    /// The rest is of a lone call. This is what ran: NCCL's choice, if it had one.
    pub algorithm: Option<Algorithm>,
    pub protocol: Option<Protocol>,
    pub channels: Option<u32>,
    /// What NCCL's own formula expects.
    pub tuner_time: Option<Micros>,
    /// Payload, by all ranks.
    pub bytes_sent: Bytes,
    /// What each link in use carries, if the critical path is recorded.
    pub loads: Vec<(Link, Bytes)>,
    /// Under [`Record::Everything`](crate::Record).
    pub timeline: Vec<Slice>,
}

impl Outcome {
    /// By how much a graph's critical path would grow, had it run with the costs `then` and not with those of `now`.
    pub fn factor_at(&self, now: &Costs, then: &Costs) -> f64 {
        let work = |costs: &Costs, call: u32| {
            let Call { size, times, efficiency, .. } = costs.calls[call as usize];
            size.0 as f64 * f64::from(times) / costs.share(efficiency)
        };
        let factor = |share: &Share| match (share.cause, share.part) {
            (Cause::Kernel(id), _) => then.kernels[id as usize].time.us() / now.kernels[id as usize].time.us(),
            (Cause::Call(id), Part::Transfer) => work(then, id) / work(now, id),
            _ => 1.0,
        };
        1.0 + self.shares.iter().map(|share| share.time.us() * (factor(share) - 1.0)).sum::<f64>() / self.time.us()
    }

    /// A lone call ends for all ranks when it ends for the last.
    pub fn end_of(&self, rank: Rank) -> Time {
        if self.ranks.classes.is_empty() { self.time } else { self.ranks.of(rank).end }
    }

    pub fn packet_totals(&self) -> Option<PacketTotals> {
        self.queues.as_ref().map(|queues| queues.totals)
    }

    /// Empty for a graph.
    pub fn algorithm_name(&self) -> &str {
        self.algorithm.as_ref().map_or("", Algorithm::name)
    }
}

/// How much the shortcuts saved.
#[derive(Clone, Copy, Debug, Default)]
pub struct Effort {
    pub lanes: usize,
    pub lanes_simulated: usize,
    pub flows: u64,
    pub flows_simulated: u64,
    pub fast_forwarded: bool,
}

/// What the ranks of a graph did. Those that behave alike form a class.
#[derive(Clone, Debug, Default)]
pub struct Ranks {
    pub class_of: Vec<u32>,
    pub classes: Vec<Readings>,
    /// Whether an estimate had too many unlike ranks to run each, so that groups went at the pace of the slowest.
    pub is_coarse: bool,
}

impl Ranks {
    pub fn of(&self, rank: Rank) -> &Readings {
        &self.classes[self.class_of[rank as usize] as usize]
    }
}

/// Of the class that `rank` is the first of.
#[derive(Clone, Debug, Default)]
pub struct Readings {
    pub rank: Rank,
    /// Of their last stream.
    pub end: Time,
    pub(crate) totals: Vec<Time>,
    /// In the order of their ends.
    pub log: Vec<Done>,
}

impl Readings {
    pub(crate) fn set_total(&mut self, meter: u32, time: Time) {
        self.totals.resize(self.totals.len().max(meter as usize + 1), Time::ZERO);
        self.totals[meter as usize] = time;
    }

    pub fn total(&self, meter: u32) -> Time {
        self.totals.get(meter as usize).copied().unwrap_or_default()
    }
}

/// An op that a stream has run.
#[derive(Clone, Copy, Debug)]
pub struct Done {
    pub stream: usize,
    pub op: StreamOp,
    pub start: Time,
    pub end: Time,
}
