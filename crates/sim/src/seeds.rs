//! One question under several hashes of `ecmp`.

use std::num::NonZeroU32;

use collsim_base::{Error, Result, Time};
use collsim_machine::System;
use rayon::prelude::*;

use crate::{Confidence, Options, Record, Request, Simulation, predict, simulate};

const MAX_SEEDS: u32 = 100_000;

/// What a time does over several seeds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OverSeeds {
    pub mean: Time,
    /// The 5th and the 95th.
    pub percentiles: [Time; 2],
}

impl OverSeeds {
    /// Of `count` seeds: the system's own, which gave `first`, and those after it.
    pub fn of(
        system: &System,
        count: NonZeroU32,
        first: Time,
        time: impl Fn(&System) -> Result<Time> + Sync,
    ) -> Result<Self> {
        Self::of_each(system, count, vec![first], |system| Ok(vec![time(system)?])).map(|all| all[0])
    }

    /// The same for each of several times that one run gives.
    pub fn of_each(
        system: &System,
        count: NonZeroU32,
        first: Vec<Time>,
        times: impl Fn(&System) -> Result<Vec<Time>> + Sync,
    ) -> Result<Vec<Self>> {
        if count.get() > MAX_SEEDS {
            return Err(Error::too_large(format!("at most {MAX_SEEDS} seeds can be run, not {count}")).blaming("seeds"));
        }
        let others = 1..if system.fabric().hashes() { count.get() } else { 1 };
        let with_seed = |step: u32| times(&system.clone().with_seed(system.fabric().seed.wrapping_add(step.into())));
        let others = others.into_par_iter().map(with_seed).collect::<Result<Vec<_>>>()?;
        let over = |(index, first): (usize, Time)| {
            let mut times = Vec::from_iter(others.iter().map(|run| run[index]).chain([first]));
            times.sort_unstable();
            let mean = times.iter().map(|time| u128::from(time.ps())).sum::<u128>() / times.len() as u128;
            let percentiles = [5, 95].map(|percent| times[(times.len() * percent).div_ceil(100) - 1]);
            Self { mean: Time::from_ps(mean as u64), percentiles }
        };
        Ok(first.into_iter().enumerate().map(over).collect())
    }
}

impl Simulation {
    pub fn average(&mut self, over: OverSeeds) {
        (self.time, self.percentiles) = (over.mean, Some(over.percentiles));
    }
}

/// As [`predict`], but with `seeds` the time is their mean and the interval takes in their spread. What is recorded is
/// the first seed's, and its time is given last.
pub fn predict_over(
    system: &System,
    request: &Request,
    seeds: Option<NonZeroU32>,
    options: &Options,
) -> Result<(Simulation, Confidence, Time)> {
    let (mut simulation, mut confidence) = predict(system, request, options)?;
    let (first, quietly) = (simulation.time, Options { record: Record::Nothing, progress: None, ..*options });
    if let Some(count) = seeds {
        let over = OverSeeds::of(system, count, first, |system| Ok(simulate(system, request, &quietly)?.time))?;
        let factor = confidence.interval.map(|[_, high]| high.us() / first.us()).filter(|factor| factor.is_finite());
        let [low, high] = [over.percentiles[0].min(over.mean), over.percentiles[1].max(over.mean)];
        let widened =
            factor.map(|factor| [low.scaled(1.0 / factor).max(confidence.bound.min(low)), high.scaled(factor)]);
        confidence.interval = widened.or(confidence.interval);
        simulation.average(over);
    }
    Ok((simulation, confidence, first))
}
