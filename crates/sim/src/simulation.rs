//! What a run gives.

use collsim_base::{Bytes, Fidelity, Micros, Protocol, Slice, Time};
use collsim_machine::Link;

use crate::Share;

#[derive(Clone, Debug)]
pub struct Simulation {
    /// Of one call, or the mean of queued ones.
    pub time: Time,
    /// The 5th and the 95th, where `time` is the mean of several seeds.
    pub percentiles: Option<[Time; 2]>,
    /// What ran: NCCL's choice, if it had one.
    pub algorithm: String,
    pub protocol: Option<Protocol>,
    pub channels: Option<u32>,
    /// What NCCL's own formula expects.
    pub tuner_time: Option<Micros>,
    /// Payload, by all ranks in one call.
    pub bytes_sent: Bytes,
    /// The critical path, which adds up to `time`. This and the next are empty under [`Record::Nothing`].
    pub shares: Vec<Share>,
    /// What each link in use carries in one call.
    pub loads: Vec<(Link, Bytes)>,
    /// Under [`Record::Everything`].
    pub timeline: Vec<Slice>,
    pub effort: Effort,
    /// Exact or estimated. An estimate always has `shares`, and `loads` of the links that it has looked at.
    pub fidelity: Fidelity,
    /// Of an estimate: the standard deviation of the logarithm of its time over the exact one.
    pub error: f64,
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
