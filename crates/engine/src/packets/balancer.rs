//! The load balancers: which entropy a sender gives each packet, from what replies have said of the paths.

use std::collections::VecDeque;

use collsim_base::Balancer;

use super::rng::Rng;
use super::tuning::{MICROSECOND, Tuning};

const HIGHEST_PENALTY: u8 = 15;
/// REPS remembers so many good entropies, and keeps to them for this long after a timeout.
const REMEMBERED: usize = 8;
const FREEZE: u64 = 10_000 * MICROSECOND;

/// With what it adds to an entropy's penalty.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PathReport {
    Good = 0,
    Marked = 1,
    Trimmed = 4,
}

#[derive(Default)]
pub(super) struct LoadBalancer {
    /// The place in a round through all values, and what shuffles that round.
    counter: u32,
    shuffle: u32,
    /// Empty until the first.
    penalties: Vec<u8>,
    /// The oldest first. So many at the front have been reused.
    good: VecDeque<u16>,
    reused: usize,
    frozen_until: u64,
}

impl LoadBalancer {
    pub fn pick(&mut self, now: u64, tuning: &Tuning, rng: &mut Rng) -> u16 {
        let count = tuning.rules.entropies;
        match tuning.balancer {
            Balancer::Single => 0,
            Balancer::Reps if self.reused < self.good.len() => {
                self.reused += 1;
                self.good[self.reused - 1]
            }
            Balancer::Reps if now < self.frozen_until && !self.good.is_empty() => {
                self.counter = self.counter.wrapping_add(1);
                self.good[self.counter as usize % self.good.len()]
            }
            Balancer::Reps => rng.below(count) as u16,
            _ => self.good.pop_front().unwrap_or_else(|| self.without_penalty(count, rng)),
        }
    }

    pub fn report(&mut self, entropy: u16, report: PathReport, tuning: &Tuning) {
        match (report, tuning.balancer) {
            (PathReport::Good, Balancer::Mixed) => self.good.push_back(entropy),
            (PathReport::Good, Balancer::Reps) => {
                if self.good.len() == REMEMBERED {
                    self.good.pop_front();
                    self.reused = self.reused.saturating_sub(1);
                }
                self.good.push_back(entropy);
            }
            (PathReport::Marked | PathReport::Trimmed, Balancer::Bitmap | Balancer::Mixed) => {
                self.penalties.resize(tuning.rules.entropies as usize, 0);
                let penalty = &mut self.penalties[usize::from(entropy)];
                *penalty = (*penalty + report as u8).min(HIGHEST_PENALTY);
            }
            _ => {}
        }
    }

    pub fn time_out(&mut self, now: u64) {
        self.frozen_until = now + FREEZE;
    }

    /// The first that is skipped has its penalty lowered. After a whole round, any will do.
    fn without_penalty(&mut self, count: u32, rng: &mut Rng) -> u16 {
        let mut entropy = self.next_in_round(count, rng);
        for skipped in 0..count {
            match self.penalties.get_mut(usize::from(entropy)) {
                None | Some(0) => break,
                Some(penalty) => *penalty -= u8::from(skipped == 0),
            }
            entropy = self.next_in_round(count, rng);
        }
        entropy
    }

    fn next_in_round(&mut self, count: u32, rng: &mut Rng) -> u16 {
        let round = count.next_power_of_two();
        loop {
            if self.counter == 0 {
                self.shuffle = rng.below(round);
            }
            let entropy = self.counter ^ self.shuffle;
            self.counter = (self.counter + 1) & (round - 1);
            if entropy < count {
                return entropy as u16;
            }
        }
    }
}
