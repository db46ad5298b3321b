//! A time, and how far it varies.

use collsim_base::{Micros, Time, quantile};
use serde::Serialize;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Timing {
    /// With several seeds, their mean.
    pub time: Time,
    pub percentiles: Option<Percentiles>,
    /// Made to hold nine in ten measurements.
    pub interval: Option<[Time; 2]>,
}

/// Over several seeds, as the columns of any row.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Percentiles {
    pub time_p5_us: Micros,
    pub time_p95_us: Micros,
}

impl Timing {
    pub(crate) fn over_seeds(times: &[Time]) -> Self {
        let mean = times.iter().map(|time| u128::from(time.ps())).sum::<u128>() / times.len() as u128;
        // The nearest rank: of twenty seeds, the first and the nineteenth.
        let at = |share: f64| Micros(quantile(times.iter().map(|time| time.us()), share - 1e-9).unwrap_or_default());
        let percentiles = Some(Percentiles { time_p5_us: at(0.05), time_p95_us: at(0.95) });
        Self { time: Time::from_ps(mean as u64), percentiles, interval: None }
    }

    /// With an interval of two `factors` around what the seeds gave, which reaches no lower than `bound`.
    #[must_use]
    pub fn within(self, factors: Option<[f64; 2]>, bound: Time) -> Self {
        let ends = self.percentiles.map(|it| [it.time_p5_us, it.time_p95_us].map(|end| Time::from_us(end.0)));
        let [low, high] = ends.map_or([self.time; 2], |[low, high]| [low.min(self.time), high.max(self.time)]);
        Self { interval: factors.map(|[down, up]| [low.scaled(down).max(bound.min(low)), high.scaled(up)]), ..self }
    }

    pub fn interval_us(&self) -> [Option<Micros>; 2] {
        [0, 1].map(|end| self.interval.map(|it| it[end].into()))
    }
}
