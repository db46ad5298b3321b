//! Least squares on the logarithms of times, with each parameter held near its start.

use collsim_base::{Micros, Result};
use collsim_jobs::training::{Prepared, Trainer};
use collsim_machine::Rates;
use collsim_measure::RankTrace;
use collsim_workload::training::Layout;
use rayon::prelude::*;

use super::parameters::{self, FittedRate, RateParameter};
use crate::calibrate::least_squares::{Residual, STEP, covariance, minimise, with_slopes};

/// The relative error that is expected of a good model of one step.
const NOISE: f64 = 0.03;
/// The same for free time, as a share of the step. Which rank waits for its host is partly chance.
const FREE_NOISE: f64 = 0.06;
/// A parameter counts as determined once the data has narrowed it to this, as a natural logarithm.
const DETERMINED: f64 = 0.3;
/// A step is a maximum of paths, and closing in on one of its kinks takes long and gains nothing.
const TOLERANCE: f64 = 1e-3;
const AT_BOUND: f64 = 0.01;
/// A host that is never the bottleneck has no slope to follow, so the fit also looks at slower ones.
const SLOWER_HOSTS: [f64; 4] = [2.5, 6.0, 16.0, 40.0];
const FURTHER_STARTS: usize = 2;
/// The residual of a step that the trial rates make too long to simulate.
const HOPELESS: f64 = 1e3;

/// A measured step, ready to be run at many rates.
pub(super) struct StepTrial<'a> {
    trainer: &'a Trainer<'a>,
    prepared: Prepared,
    pub layout: Layout,
    pub step: Micros,
    /// Empty unless it was profiled.
    pub ranks: &'a [&'a RankTrace],
}

impl<'a> StepTrial<'a> {
    pub fn new(trainer: &'a Trainer, start: &Rates, layout: Layout, step: Micros) -> Result<Self> {
        Ok(Self { trainer, prepared: trainer.prepare(start, layout)?, layout, step, ranks: &[] })
    }

    pub fn profiled(self, ranks: &'a [&'a RankTrace]) -> Self {
        Self { ranks, ..self }
    }

    /// The step's time, and each rank's computing and free time. The ranks together count as one measurement.
    fn misses_of_ranks(&self, rates: &Rates) -> Result<Vec<f64>> {
        let (step, miss) = (self.trainer.estimate(&self.prepared, rates)?, |predicted: f64, seen: f64| {
            (predicted / seen).ln() / NOISE
        });
        // Only the rank with the slowest host shows the whole wait as free; its peers wait in collectives.
        let (stage, mut free) =
            (|trace: &RankTrace| self.layout.stage_of(trace.rank) as usize, vec![0.0; step.memory.len()]);
        self.ranks.iter().for_each(|trace| free[stage(trace)] = trace.free.0.max(free[stage(trace)]));
        let of_rank = |trace: &&RankTrace| {
            let (predicted, free) = (step.of_rank(trace.rank).0, free[stage(trace)]);
            [
                miss(predicted.computing.us(), trace.computing.0),
                (predicted.free().us() - free) / self.step.0 / FREE_NOISE,
            ]
        };
        let of_ranks = self.ranks.iter().flat_map(of_rank).map(|miss| miss / (self.ranks.len() as f64).sqrt());
        Ok(of_ranks.chain([miss(step.time.us(), self.step.0)]).collect())
    }

    /// With a slope for each of the rates `nearby`. A large miss counts in proportion, and not squared.
    fn miss(&self, rates: &Rates, nearby: &[Rates]) -> Result<Residual> {
        let (time, factors) = self.trainer.time_and_slopes(&self.prepared, rates, nearby)?;
        let softened = |factor: f64| {
            let miss = (time.us() * factor / self.step.0).ln() / NOISE;
            miss * (2.0 / (1.0 + miss.hypot(1.0))).sqrt()
        };
        Ok(Residual {
            value: softened(1.0),
            slopes: factors.into_iter().map(|it| (softened(it) - softened(1.0)) / STEP).collect(),
        })
    }
}

/// Its unknowns are the logarithms of the parameters over their starts.
struct Problem<'a> {
    parameters: Vec<&'static RateParameter>,
    start: &'a Rates,
    trials: &'a [&'a StepTrial<'a>],
}

impl Problem<'_> {
    fn rates(&self, at: &[f64]) -> Rates {
        let mut rates = *self.start;
        self.parameters.iter().zip(at).for_each(|(it, &by)| (it.set)(&mut rates, it.moved(self.start, by)));
        rates
    }

    fn priors(&self, at: &[f64]) -> Vec<f64> {
        // A host that is slow at a layer is slow at the rest too, so its costs move together.
        let host = self.parameters.iter().zip(at).find(|(it, _)| it.key == "dispatch").map_or(0.0, |(_, &by)| by);
        let prior = |(it, by): (&&RateParameter, &f64)| {
            (by - if it.is_further_dispatch() { host } else { 0.0 }) / it.spread(self.start)
        };
        self.parameters.iter().zip(at).map(prior).collect()
    }

    fn residuals(&self, at: &[f64]) -> Vec<Residual> {
        let moved = |unknown: usize| {
            Vec::from_iter(at.iter().zip(0..).map(|(by, it)| by + if it == unknown { STEP } else { 0.0 }))
        };
        let (rates, nearby) =
            (self.rates(at), Vec::from_iter((0..at.len()).map(|unknown| self.rates(&moved(unknown)))));
        let of_trial = |trial: &&StepTrial| match trial.ranks.len() {
            0 => vec![trial.miss(&rates, &nearby).unwrap_or(Residual { value: HOPELESS, slopes: vec![0.0; at.len()] })],
            ranks => {
                with_slopes(at, |at| trial.misses_of_ranks(&self.rates(at)).unwrap_or(vec![HOPELESS; 1 + 2 * ranks]))
            }
        };
        self.trials.par_iter().flat_map_iter(of_trial).chain(with_slopes(at, |at| self.priors(at))).collect()
    }

    fn cost(&self, at: &[f64]) -> f64 {
        let rates = self.rates(at);
        let of_trial = |trial: &&StepTrial| match trial.ranks {
            [] => trial.miss(&rates, &[]).map(|miss| vec![miss.value]),
            _ => trial.misses_of_ranks(&rates),
        };
        let misses: Vec<_> =
            self.trials.par_iter().flat_map_iter(|it| of_trial(it).unwrap_or(vec![HOPELESS])).collect();
        misses.into_iter().chain(self.priors(at)).map(|miss| miss * miss).sum()
    }

    /// Best first.
    fn ranked(&self, points: impl Iterator<Item = Vec<f64>>) -> impl Iterator<Item = Vec<f64>> {
        let mut costed: Vec<_> = points.map(|at| (self.cost(&at), at)).collect();
        costed.sort_by(|a, b| a.0.total_cmp(&b.0));
        costed.into_iter().map(|(_, at)| at)
    }

    fn solve(&self) -> Vec<f64> {
        let with_host = |[layer, further]: [f64; 2]| {
            let factor = |it: &&RateParameter| {
                if it.key == "dispatch" {
                    layer
                } else if it.is_further_dispatch() {
                    further
                } else {
                    1.0
                }
            };
            Vec::from_iter(self.parameters.iter().map(factor).map(f64::ln))
        };
        let origin = with_host([1.0; 2]);
        let hosts = SLOWER_HOSTS.into_iter().flat_map(|it| [[it, it], [it, 1.0], [1.0, it]]).map(with_host);
        // A slow host matches slow steps at once, and would hide that slow computing matches them better.
        let better = self.ranked([origin.clone()].into_iter().chain(hosts)).take_while(|at| *at != origin);
        let descents = better
            .take(FURTHER_STARTS)
            .chain([origin.clone()])
            .map(|from| minimise(&from, TOLERANCE, |at| self.residuals(at)));
        self.ranked(descents).next().unwrap_or_else(|| origin.clone())
    }
}

/// The rates keep four digits, as the system file then does.
pub(super) fn fit(start: &Rates, trials: &[&StepTrial]) -> (Rates, Vec<FittedRate>) {
    let problem = Problem { parameters: parameters::of(start), start, trials };
    let (best, mut rates) = (problem.solve(), *start);
    let covariance = covariance(&problem.residuals(&best), best.len());
    let estimates = problem.parameters.iter().enumerate().map(|(index, parameter)| {
        let (value, spread) = (parameter.moved(start, best[index]), parameter.spread(start));
        let fitted = format!("{value:.3e}").parse().unwrap_or(value);
        let deviation = covariance.as_ref().map_or(spread, |it| it[(index, index)].sqrt());
        (parameter.set)(&mut rates, fitted);
        FittedRate {
            parameter: parameter.key,
            unit: parameter.unit,
            start: parameter.moved(start, 0.0),
            fitted,
            uncertainty_factor: deviation.exp(),
            determined: deviation < DETERMINED.min(spread / 2.0)
                && parameter.bounds.iter().all(|bound| (fitted / bound).ln().abs() > AT_BOUND),
        }
    });
    let estimates = estimates.collect();
    (rates, estimates)
}
