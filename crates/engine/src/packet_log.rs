//! What the packets of a run met.

use std::collections::BTreeMap;

use collsim_base::{Bytes, Time};

use crate::ResourceId;

/// A history has between half as many samples and so many.
const MOST_SAMPLES: u64 = 256;
/// Message times keep so many bits after their first, which is within 1%.
const BITS_OF_A_TIME: u32 = 7;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PacketLog {
    /// With data, each counted once; and how many times one was sent again.
    pub packets: u64,
    pub resent: u64,
    /// With the packet that is being sent.
    pub deepest_queue: Bytes,
    /// Those at which anything waited.
    pub ports: Vec<PortHistory>,
    /// From a message's start to its arrival, rounded down: how many took each time.
    pub message_times: BTreeMap<Time, u64>,
    pub longest_message: Time,
}

/// Its memory does not grow with the run: the samples get longer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PortHistory {
    pub resource: ResourceId,
    pub samples: Vec<PortSample>,
    /// For how long its link was paused.
    pub paused: Time,
    /// Each sample covers 2 to this power of picoseconds.
    shift: u32,
    latest_depth: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PortSample {
    /// The most bytes in the queue.
    pub depth: u64,
    pub marks: u64,
    /// Trimmed or dropped.
    pub losses: u64,
    pub pauses: u64,
}

impl PacketLog {
    pub(crate) fn count_message(&mut self, time: u64) {
        let dropped = time.checked_ilog2().unwrap_or(0).saturating_sub(BITS_OF_A_TIME);
        *self.message_times.entry(Time::from_ps(time >> dropped << dropped)).or_default() += 1;
        self.longest_message = self.longest_message.max(Time::from_ps(time));
    }
}

impl PortSample {
    #[must_use]
    pub fn and(self, other: &Self) -> Self {
        Self {
            depth: self.depth.max(other.depth),
            marks: self.marks + other.marks,
            losses: self.losses + other.losses,
            pauses: self.pauses + other.pauses,
        }
    }
}

impl PortHistory {
    pub(crate) fn new(resource: ResourceId, shift: u32) -> Self {
        Self { resource, shift, ..Self::default() }
    }

    pub fn sample_time(&self) -> Time {
        Time::from_ps(1 << self.shift)
    }

    #[inline]
    pub(crate) fn set_depth(&mut self, now: u64, depth: u64) {
        let sample = self.at(now);
        sample.depth = sample.depth.max(depth);
        self.latest_depth = depth;
    }

    #[inline]
    pub(crate) fn at(&mut self, now: u64) -> &mut PortSample {
        if now >> self.shift >= self.samples.len() as u64 {
            self.extend_to(now);
        }
        &mut self.samples[(now >> self.shift) as usize]
    }

    #[cold]
    fn extend_to(&mut self, now: u64) {
        let held = PortSample { depth: self.latest_depth, ..PortSample::default() };
        while now >> self.shift >= MOST_SAMPLES {
            let pairs = self.samples.chunks(2).map(|pair| pair.iter().fold(PortSample::default(), PortSample::and));
            (self.samples, self.shift) = (pairs.collect(), self.shift + 1);
        }
        self.samples.resize(self.samples.len().max((now >> self.shift) as usize + 1), held);
    }
}
