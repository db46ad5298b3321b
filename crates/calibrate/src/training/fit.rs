//! Least squares on the logarithms of times, with each parameter held near its start.

use collsim_measure::RankTrace;
use collsim_system::Rates;
use collsim_terms::Result;

use super::bench::Bench;
use super::observed::Timed;
use super::parameters::{Estimate, HOST, PARAMETERS, Values, bounded, rates, values};
use crate::least_squares::{covariance, minimise, with_slopes};

/// The relative error that is expected of a good model of one step.
const NOISE: f64 = 0.03;
/// The same for free time, as a share of the step. Which rank waits for its host is partly chance.
const FREE_NOISE: f64 = 0.06;
/// A parameter counts as determined once the data has narrowed it to this, as a natural logarithm.
const DETERMINED: f64 = 0.3;
/// A host that is never the bottleneck has no slope to follow, so the fit also looks at slower ones.
const SLOWER_HOSTS: [f64; 5] = [1.0, 2.5, 6.0, 16.0, 40.0];
const STARTS: usize = 2;
/// The residual of a step that the trial rates make too long to simulate.
const HOPELESS: f64 = 1e3;

/// Its unknowns are the logarithms of the parameters over their starts.
struct Problem<'a> {
    bench: &'a Bench<'a>,
    start: Values,
    times: &'a [&'a Timed<'a>],
}

impl Problem<'_> {
    fn values(&self, at: &[f64]) -> Values {
        bounded(std::array::from_fn(|index| self.start[index] * at[index].exp()))
    }

    fn residuals(&self, at: &[f64]) -> Vec<f64> {
        let rates = rates(self.values(at));
        let of_step = |timed: &&Timed| self.misses(&rates, timed).unwrap_or(vec![HOPELESS; 1 + 2 * timed.ranks.len()]);
        // A host that is slow at a layer is slow at its context parallelism too, so the two move together.
        let expected = |index: usize| if index == HOST[1] { at[HOST[0]] } else { 0.0 };
        let priors = PARAMETERS.iter().enumerate().map(|(index, it)| (at[index] - expected(index)) / it.spread);
        self.times.iter().flat_map(of_step).chain(priors).collect()
    }

    /// The step's time, and each rank's computing and free time. The ranks together count as one measurement.
    fn misses(&self, rates: &Rates, &Timed { layout, step: measured, ref ranks }: &Timed) -> Result<Vec<f64>> {
        let (trainer, miss) = (self.bench.trainer(layout), |predicted: f64, seen: f64| (predicted / seen).ln() / NOISE);
        if ranks.is_empty() {
            return Ok(vec![miss(trainer.time_at(rates, layout)?.us(), measured.0)]);
        }
        let step = trainer.step_at(rates, layout)?;
        // Only the rank with the slowest host shows the whole wait as free; its peers wait in collectives.
        let (stage, mut free) =
            (|trace: &RankTrace| layout.stage_of(trace.rank) as usize, vec![0.0; step.stages.len()]);
        ranks.iter().for_each(|trace| free[stage(trace)] = trace.free.0.max(free[stage(trace)]));
        let of_rank = |trace: &&RankTrace| {
            let (predicted, free) = (step.stages[stage(trace)].time, free[stage(trace)]);
            [miss(predicted.computing.us(), trace.computing.0), (predicted.free.us() - free) / measured.0 / FREE_NOISE]
        };
        let of_ranks = ranks.iter().flat_map(of_rank).map(|miss| miss / (ranks.len() as f64).sqrt());
        Ok(of_ranks.chain([miss(step.time.us(), measured.0)]).collect())
    }

    /// Best first.
    fn ranked(&self, points: impl Iterator<Item = Vec<f64>>) -> impl Iterator<Item = Vec<f64>> {
        let cost = |at: &[f64]| self.residuals(at).iter().map(|residual| residual * residual).sum::<f64>();
        let mut costed: Vec<_> = points.map(|at| (cost(&at), at)).collect();
        costed.sort_by(|a, b| a.0.total_cmp(&b.0));
        costed.into_iter().map(|(_, at)| at)
    }

    fn descend(&self, from: Vec<f64>) -> Vec<f64> {
        minimise(&from, |at| with_slopes(at, |at| self.residuals(at)))
    }

    fn solve(&self) -> Vec<f64> {
        let origin = vec![0.0; PARAMETERS.len()];
        let with_host = |factors: [f64; 2]| {
            let mut at = origin.clone();
            HOST.into_iter().zip(factors).for_each(|(index, factor)| at[index] = factor.ln());
            at
        };
        let hosts = SLOWER_HOSTS.into_iter().flat_map(|a| SLOWER_HOSTS.map(|b| with_host([a, b])));
        // A slow host matches slow steps at once, and would hide that slow computing matches them better.
        let starts = self.ranked(hosts).filter(|at| *at != origin).take(STARTS).chain([origin.clone()]);
        let descents = starts.map(|from| self.descend(from));
        self.ranked(descents).next().unwrap_or_else(|| origin.clone())
    }
}

/// The rates keep four digits, as the system file then does.
pub(super) fn fit(bench: &Bench, start: &Rates, times: &[&Timed]) -> (Rates, Vec<Estimate>) {
    let problem = Problem { bench, start: values(start), times };
    let best = problem.solve();
    let fitted = problem.values(&best).map(|value| format!("{value:.3e}").parse().unwrap_or(value));
    let covariance = covariance(&with_slopes(&best, |at| problem.residuals(at)), best.len());
    let estimates = PARAMETERS.iter().enumerate().map(|(index, parameter)| {
        let deviation = covariance.as_ref().map_or(parameter.spread, |it| it[(index, index)].sqrt());
        Estimate {
            parameter: parameter.key,
            unit: parameter.unit,
            start: problem.start[index],
            fitted: fitted[index],
            uncertainty_factor: deviation.exp(),
            determined: deviation < DETERMINED.min(parameter.spread / 2.0)
                && !parameter.bounds.contains(&fitted[index]),
        }
    });
    (rates(fitted), estimates.collect())
}
