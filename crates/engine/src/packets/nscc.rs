//! NSCC, the window-based congestion control of Ultra Ethernet: it answers to marks and to the delay in queues.

use collsim_base::{Bandwidth, Bytes};

use super::tuning::{MICROSECOND, Tuning, bytes_in};

/// The constants are made for a network whose round trip takes this long, and holds so many bytes.
const REFERENCE_ROUND_TRIP: f64 = 12.0 * MICROSECOND as f64;
const REFERENCE_BYTES: f64 = 150_000.0;
/// Of each new delay in the mean.
const WEIGHT: f64 = 0.0125;
/// A smaller delay counts as none.
const NO_DELAY: f64 = MICROSECOND as f64;
/// On the shortest paths, half a round trip's bytes would not cover the packets that one acknowledgement stands for.
const LEAST_SPARE_PACKETS: f64 = 6.0;

/// Sizes are bytes on the wire, and times picoseconds.
pub(super) struct Nscc {
    pub window: f64,
    largest_window: f64,
    rate: Bandwidth,
    /// Of the network's round trip, beside the reference.
    scale: f64,
    /// The shortest that it has seen.
    round_trip: u64,
    mean_delay: f64,
    last_decrease: u64,

    /// The bytes that have come back in a row without any sign of a queue.
    undelayed: f64,
    is_increasing_fast: bool,
    /// What the window is to gain, times its size, for so many bytes since the last pay-out.
    credit: f64,
    credited: f64,
    last_bonus: u64,

    /// Quick adapt: the end of its period, the bytes acknowledged in that, and those to be ignored after a cut.
    period_end: u64,
    achieved: f64,
    to_ignore: f64,
    is_armed: bool,
}

/// An ACK or a NACK.
#[derive(Clone, Copy)]
pub(super) struct Feedback {
    pub now: u64,
    /// Newly acknowledged, or refused.
    pub bytes: f64,
    pub round_trip: Option<u64>,
    pub is_marked: bool,
    /// After it.
    pub in_flight: f64,
}

impl Nscc {
    pub fn new(rate: Bandwidth, tuning: &Tuning) -> Self {
        let (round_trip, window) = (tuning.round_trip, largest_window(tuning.round_trip, rate, tuning));
        Self {
            window,
            largest_window: window,
            rate,
            scale: bytes_in(round_trip, rate) / REFERENCE_BYTES,
            round_trip,
            mean_delay: 0.0,
            last_decrease: 0,
            undelayed: 0.0,
            is_increasing_fast: false,
            credit: 0.0,
            credited: 0.0,
            last_bonus: 0,
            period_end: 0,
            achieved: 0.0,
            to_ignore: 0.0,
            is_armed: false,
        }
    }

    pub fn on_ack(&mut self, ack: &Feedback, tuning: &Tuning) {
        let (target, Feedback { now, bytes, is_marked, .. }) = (tuning.target_delay(), *ack);
        let delay = self.delay_of(ack, tuning).inspect(|&delay| {
            self.average(if !is_marked && delay > target { self.round_trip as f64 / 4.0 } else { delay });
        });
        let delay = delay.unwrap_or(self.mean_delay);
        (self.achieved, self.credited) = (self.achieved + bytes, self.credited + bytes);
        if self.adapts_quickly(ack, delay > 4.0 * target, tuning) {
            return;
        }
        let step = tuning.rules.payload.0 as f64 * self.scale;
        match (is_marked, delay >= target) {
            (false, false) if self.increases_fast(delay, bytes) => self.window += 0.25 * self.scale * bytes,
            (false, false) => self.credit += 4.0 * step * bytes * (target - delay) / REFERENCE_ROUND_TRIP,
            (false, true) => self.credit += 5.0 * step * bytes,
            // One path is crowded, which is the load balancer's business.
            (true, false) => {}
            (true, true) => self.decrease(now, target),
        }
        self.resize(0.0, tuning);
        let has_bonus = now >= self.last_bonus + tuning.round_trip;
        if has_bonus || self.credited > (tuning.rules.full() * 8).0 as f64 {
            self.resize(self.credit / self.window + if has_bonus { 0.15 * step } else { 0.0 }, tuning);
            (self.credit, self.credited, self.last_bonus) = (0.0, 0.0, if has_bonus { now } else { self.last_bonus });
        }
    }

    pub fn on_nack(&mut self, nack: &Feedback, tuning: &Tuning) {
        self.delay_of(nack, tuning);
        self.average(tuning.round_trip as f64);
        self.is_armed = true;
        // The refused packet still counts as in flight at a cut.
        if !self.adapts_quickly(
            &Feedback { is_marked: true, in_flight: nack.in_flight + nack.bytes, ..*nack },
            true,
            tuning,
        ) {
            self.resize(-nack.bytes, tuning);
        }
    }

    #[inline]
    pub fn resize(&mut self, by: f64, tuning: &Tuning) {
        self.window = (self.window + by).min(self.largest_window).max(tuning.rules.full().0 as f64);
    }

    fn delay_of(&mut self, reply: &Feedback, tuning: &Tuning) -> Option<f64> {
        let round_trip = reply.round_trip?;
        if round_trip < self.round_trip {
            (self.round_trip, self.largest_window) = (round_trip, largest_window(round_trip, self.rate, tuning));
        }
        Some((round_trip - self.round_trip) as f64)
    }

    fn average(&mut self, delay: f64) {
        self.mean_delay += WEIGHT * (delay - self.mean_delay);
    }

    fn increases_fast(&mut self, delay: f64, bytes: f64) -> bool {
        self.undelayed = if delay < NO_DELAY { self.undelayed + bytes } else { 0.0 };
        self.is_increasing_fast = delay < NO_DELAY && (self.is_increasing_fast || self.undelayed > self.window);
        self.is_increasing_fast
    }

    fn decrease(&mut self, now: u64, target: f64) {
        (self.undelayed, self.is_increasing_fast) = (0.0, false);
        if self.mean_delay > target && now > self.last_decrease + self.round_trip {
            self.window *= (1.0 - 0.8 * (self.mean_delay - target) / self.mean_delay).max(0.5);
            self.last_decrease = now;
        }
    }

    /// Under heavy congestion, cuts the window to what came through in the last period. True if it takes the `reply`.
    fn adapts_quickly(&mut self, reply: &Feedback, is_alarming: bool, tuning: &Tuning) -> bool {
        self.to_ignore -= reply.bytes;
        let mut takes = self.to_ignore > 0.0 && reply.is_marked;
        if !takes && reply.now > self.period_end {
            takes = self.period_end > 0 && (self.is_armed || is_alarming) && self.achieved < self.largest_window / 8.0;
            if takes {
                self.resize(self.achieved - self.window, tuning);
                (self.to_ignore, self.is_armed) = (reply.in_flight, false);
            }
            (self.achieved, self.period_end) = (0.0, reply.now + self.round_trip + tuning.target_delay() as u64);
        }
        if takes {
            (self.credit, self.credited) = (0.0, 0.0);
        }
        takes
    }
}

fn largest_window(round_trip: u64, rate: Bandwidth, tuning: &Tuning) -> f64 {
    let (in_a_round_trip, Bytes(full)) = (bytes_in(round_trip, rate), tuning.rules.full());
    in_a_round_trip + (0.5 * in_a_round_trip).max(LEAST_SPARE_PACKETS * full as f64)
}
