//! What a run returns.

use collsim_base::Time;

use crate::code::MAX_DEPTH;
use crate::{ConnectionId, LaneId, MeterId, PacketLog, Span, Stretch};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ending {
    /// When the last lane ended.
    pub time: Time,
    /// The lanes that were left after folding.
    pub lanes_simulated: usize,
    /// The flows that were neither folded away nor jumped over.
    pub flows_simulated: u64,
    /// The part of `time` that fast-forward jumped over.
    pub skipped: Time,
    /// The chain of activities that ends last, summed by activity. It adds up to `time`.
    pub critical_path: Vec<Stretch>,
    pub timeline: Vec<Span>,
    /// For how long each meter ran.
    pub meters: Vec<Time>,
    /// When, under [`crate::Controls::log_meters`].
    pub intervals: Vec<Interval>,
    /// Of a program with a [`PacketNet`](crate::PacketNet).
    pub packets: Option<PacketLog>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub meter: MeterId,
    pub start: Time,
    pub end: Time,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Abort {
    #[error("the schedule is stuck")]
    Stuck(Vec<Waiter>),
    #[error("the simulated time passes the limit of 213 days")]
    Overflow,
    #[error("{0} flows are left to simulate")]
    TooManyFlows(u64),
    #[error("the routes cross {0} resources")]
    TooManyHops(u64),
    #[error("loops nest more than {MAX_DEPTH} deep")]
    LoopsTooDeep,
    #[error("the work was cancelled")]
    Cancelled,
}

/// A lane that will never go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Waiter {
    pub lane: LaneId,
    pub awaits: Awaited,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Awaited {
    Message(ConnectionId),
    Slot(ConnectionId),
    Barrier,
}
