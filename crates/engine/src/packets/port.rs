//! An output port: its link, and what waits for that.

use std::collections::VecDeque;

use collsim_base::{Bandwidth, Bytes};

use super::packet::{Packet, PacketId, SessionId};
use super::tuning::{LONGEST, Thresholds, Tuning};
use crate::{PortHistory, PortSpec};

/// Times are in picoseconds. What every packet reads comes first, to lie together in the cache.
#[repr(C, align(64))]
pub(super) struct OutputPort {
    /// When the packet that is being sent has left.
    pub free_at: u64,
    pub latency: u64,
    full_time: u64,
    small_time: u64,
    /// The bytes that wait behind that packet, but for the urgent ones.
    pub queued: u64,
    /// The packets and connections that wait.
    pub waiting: u32,
    full: u32,
    /// The size of that packet, if it has come through the queue.
    pub sending: u32,
    pub urgent_in_a_row: u32,
    /// Whether its last data came from the queue, and not from a connection that starts here.
    pub has_passed_on: bool,
    pub has_alarm: bool,

    pub thresholds: Thresholds,
    /// Empty where links pause.
    pub queue: VecDeque<PacketId>,
    /// Replies and trimmed packets, which go first.
    pub urgent: VecDeque<PacketId>,
    /// The connections that start here and have a packet to send, each with the place of this port among its first.
    pub senders: VecDeque<(SessionId, u32)>,
    pub history: PortHistory,
    rate: Bandwidth,
}

impl OutputPort {
    pub fn new(spec: &PortSpec, tuning: &Tuning) -> Self {
        let time_for = |bytes: Bytes| spec.rate.time_for(bytes).ps().min(LONGEST);
        let full_time = time_for(tuning.rules.full());
        Self {
            free_at: 0,
            latency: spec.latency.ps().min(LONGEST),
            full_time,
            small_time: time_for(Bytes(Packet::SMALL.into())),
            queued: 0,
            waiting: 0,
            full: tuning.rules.full().0 as u32,
            sending: 0,
            urgent_in_a_row: 0,
            has_passed_on: false,
            has_alarm: false,
            thresholds: tuning.of_port(spec),
            queue: VecDeque::new(),
            urgent: VecDeque::new(),
            senders: VecDeque::new(),
            history: PortHistory::new(spec.resource, full_time.max(1).ilog2()),
            rate: spec.rate,
        }
    }

    #[inline]
    pub fn time_for(&self, bytes: u32) -> u64 {
        match bytes {
            _ if bytes == self.full => self.full_time,
            Packet::SMALL => self.small_time,
            _ => self.rate.time_for(Bytes(bytes.into())).ps().min(LONGEST),
        }
    }

    /// With the packet that is being sent.
    #[inline]
    pub fn depth(&self, now: u64) -> u64 {
        self.queued + if self.free_at > now { self.sending.into() } else { 0 }
    }
}
