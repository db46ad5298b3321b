//! Measured steps as a model for the fitter. Its unknowns are the logarithms of the rates over their starts.

use collsim_base::{Micros, Result};
use collsim_jobs::training::{Prepared, Trainer};
use collsim_machine::Rates;
use collsim_measure::RankTrace;
use collsim_workload::training::{GpuRatio, Layout};
use rayon::prelude::*;

use super::parameters::{self, FittedRate, RateParameter};
use crate::calibrate::posterior::{Loss, Posterior, Prior, Residual, RowWeight};

/// The relative error that is expected of a good model of one step.
const NOISE: f64 = 0.03;
/// What an error in free time, as a share of the step, counts beside one of the step. Which rank waits for its host is partly chance.
const FREE_WEIGHT: f64 = 0.5;
/// A parameter counts as determined once the data has narrowed it to this, as a natural logarithm.
const DETERMINED: f64 = 0.3;
/// Of a finite difference.
const STEP: f64 = 1e-3;
const AT_BOUND: f64 = 0.01;
/// A host that is never the bottleneck has no slope to follow, so the fit also looks at slower ones.
const SLOWER_HOSTS: [f64; 4] = [2.5, 6.0, 16.0, 40.0];
const FURTHER_STARTS: usize = 2;
/// The error of a step that the trial rates make too long to simulate.
const HOPELESS: f64 = 30.0;

/// A measured step, ready to be run at many rates.
pub(super) struct StepTrial<'a> {
    trainer: &'a Trainer<'a>,
    prepared: Prepared,
    /// From the GPU whose rates are fitted to its own.
    ratio: GpuRatio,
    pub layout: Layout,
    pub step: Micros,
    /// Empty unless it was profiled.
    pub ranks: &'a [&'a RankTrace],
}

impl<'a> StepTrial<'a> {
    pub fn new(trainer: &'a Trainer, (start, ratio): (&Rates, GpuRatio), layout: Layout, step: Micros) -> Result<Self> {
        Ok(Self { trainer, prepared: trainer.prepare(&ratio.scaled(start), layout)?, ratio, layout, step, ranks: &[] })
    }

    pub fn profiled(self, ranks: &'a [&'a RankTrace]) -> Self {
        Self { ranks, ..self }
    }

    /// Of each of its errors. The ranks together count as one measurement.
    fn weights(&self) -> impl Iterator<Item = f64> {
        std::iter::repeat_n(1.0 / self.ranks.len() as f64, 2 * self.ranks.len()).chain([1.0])
    }

    /// Of each rank's computing and free time, and of the step's time.
    fn errors_of_ranks(&self, rates: &Rates) -> Result<Vec<f64>> {
        let step = self.trainer.estimate(&self.prepared, rates)?;
        // Only the rank with the slowest host shows the whole wait as free; its peers wait in collectives.
        let (stage, mut free) =
            (|trace: &RankTrace| self.layout.stage_of(trace.rank) as usize, vec![0.0; step.memory.len()]);
        self.ranks.iter().for_each(|trace| free[stage(trace)] = trace.free.0.max(free[stage(trace)]));
        let of_rank = |trace: &&RankTrace| {
            let (predicted, free) = (step.of_rank(trace.rank).0, free[stage(trace)]);
            [
                (predicted.computing.us() / trace.computing.0).ln(),
                FREE_WEIGHT * (predicted.free().us() - free) / self.step.0,
            ]
        };
        Ok(self.ranks.iter().flat_map(of_rank).chain([(step.time.us() / self.step.0).ln()]).collect())
    }

    /// With a slope for each of the rates `nearby`.
    fn residuals(&self, rates: &Rates, nearby: &[Rates]) -> Result<Vec<Residual>> {
        let (rates, nearby) =
            (&self.ratio.scaled(rates), &Vec::from_iter(nearby.iter().map(|it| self.ratio.scaled(it))));
        if self.ranks.is_empty() {
            let (time, factors) = self.trainer.time_and_slopes(&self.prepared, rates, nearby)?;
            let gradient = factors.into_iter().map(|factor| factor.ln() / STEP).enumerate().collect();
            return Ok(vec![Residual { value: (time.us() / self.step.0).ln(), gradient }]);
        }
        let mut residuals = Vec::from_iter(
            self.errors_of_ranks(rates)?.into_iter().map(|value| Residual { value, gradient: Vec::new() }),
        );
        for (unknown, rates) in nearby.iter().enumerate() {
            let moved = residuals.iter_mut().zip(self.errors_of_ranks(rates)?);
            moved.for_each(|(it, value)| it.gradient.push((unknown, (value - it.value) / STEP)));
        }
        Ok(residuals)
    }
}

/// The rates keep four digits, as the system file then does.
pub(super) fn fit(start: &Rates, trials: &[&StepTrial]) -> (Rates, Vec<FittedRate>) {
    let parameters = parameters::of(start, trials.iter().any(|it| it.trainer.pairs_passes(it.layout)));
    let rates_at = |at: &[f64]| {
        let mut rates = *start;
        parameters.iter().zip(at).for_each(|(it, &by)| (it.set)(&mut rates, it.moved(start, by)));
        rates
    };
    let model = |at: &[f64], _| {
        let moved = |unknown: usize| {
            Vec::from_iter(at.iter().zip(0..).map(|(by, it)| by + if it == unknown { STEP } else { 0.0 }))
        };
        let (rates, nearby) = (rates_at(at), Vec::from_iter((0..at.len()).map(|unknown| rates_at(&moved(unknown)))));
        let hopeless =
            |trial: &StepTrial| vec![Residual { value: HOPELESS, gradient: Vec::new() }; trial.weights().count()];
        trials.par_iter().flat_map_iter(|it| it.residuals(&rates, &nearby).unwrap_or_else(|_| hopeless(it))).collect()
    };
    // A host that is slow at a layer is slow at the rest too, so its costs move together.
    let host = parameters.iter().position(|it| it.key == "dispatch");
    let prior = |it: &&RateParameter| Prior {
        sigma: it.sigma(start),
        degrees_of_freedom: Prior::NORMAL,
        parent: host.filter(|_| it.is_further_dispatch()),
    };
    let priors = Vec::from_iter(parameters.iter().map(prior));
    let row_weights = trials
        .iter()
        .zip(0..)
        .flat_map(|(trial, block)| trial.weights().map(move |weight| RowWeight { weight, block }));
    let posterior = Posterior::new(&model, row_weights.collect(), &priors, Loss::for_noise(NOISE));

    let origin = vec![0.0; parameters.len()];
    let best = posterior.mode(&origin, &slower_hosts(&parameters, &posterior, &origin));
    let rates = parameters::rounded(rates_at(&best));
    let estimates = parameters.iter().zip(posterior.deviations(&best)).map(|(parameter, deviation)| {
        let fitted = (parameter.get)(&rates);
        FittedRate {
            parameter: parameter.key,
            unit: parameter.unit,
            start: parameter.moved(start, 0.0),
            fitted,
            uncertainty_factor: deviation.exp(),
            determined: deviation < DETERMINED.min(parameter.sigma(start) / 2.0)
                && parameter.bounds.iter().all(|bound| (fitted / bound).ln().abs() > AT_BOUND),
        }
    });
    (rates, estimates.collect())
}

/// The few that explain the steps best, if they do so better than the `origin`.
fn slower_hosts(parameters: &[&RateParameter], posterior: &Posterior, origin: &[f64]) -> Vec<Vec<f64>> {
    let with_host = |[layer, further]: [f64; 2]| {
        let factor = |it: &&RateParameter| match it.key {
            "dispatch" => layer,
            _ if it.is_further_dispatch() => further,
            _ => 1.0,
        };
        Vec::from_iter(parameters.iter().map(factor).map(f64::ln))
    };
    let hosts = SLOWER_HOSTS.into_iter().flat_map(|it| [[it, it], [it, 1.0], [1.0, it]]).map(with_host);
    let (mut hosts, usual) =
        (Vec::from_iter(hosts.map(|at| (posterior.deviance(&at), at))), posterior.deviance(origin));
    hosts.sort_by(|a, b| a.0.total_cmp(&b.0));
    hosts.into_iter().take(FURTHER_STARTS).filter(|it| it.0 < usual).map(|it| it.1).collect()
}
