//! Meters: for how long at least one lane was inside each.

use collsim_base::Time;

use crate::{Interval, MeterId};

#[derive(Clone, Copy, Default)]
struct Meter {
    inside: u32,
    /// The ends of its intervals less their starts. What a period adds to it is the same in every period.
    total: i128,
    since: Time,
}

#[derive(Clone)]
pub(super) struct Meters {
    meters: Vec<Meter>,
    log: Option<Vec<Interval>>,
}

impl Meters {
    pub fn new(count: u32, keeps_log: bool) -> Self {
        Self { meters: vec![Meter::default(); count as usize], log: keeps_log.then(Vec::new) }
    }

    pub fn enter(&mut self, id: MeterId, now: Time) {
        let meter = &mut self.meters[id as usize];
        if meter.inside == 0 {
            (meter.total, meter.since) = (meter.total - i128::from(now.ps()), now);
        }
        meter.inside += 1;
    }

    pub fn leave(&mut self, id: MeterId, now: Time) {
        let meter = &mut self.meters[id as usize];
        meter.inside -= 1;
        if meter.inside == 0 {
            meter.total += i128::from(now.ps());
            if let Some(log) = &mut self.log {
                log.push(Interval { meter: id, start: meter.since, end: now });
            }
        }
    }

    /// Counts what has happened since `then` so many `periods` more.
    pub fn repeat(&mut self, then: &Self, periods: u32) {
        for (meter, then) in self.meters.iter_mut().zip(&then.meters) {
            meter.total += i128::from(periods) * (meter.total - then.total);
        }
    }

    /// Once every lane has left.
    pub fn read(self) -> (Vec<Time>, Vec<Interval>) {
        (self.meters.iter().map(|meter| Time::from_ps(meter.total as u64)).collect(), self.log.unwrap_or_default())
    }
}
