//! How far a prediction can be trusted, by what its system's calibration saw.
//!
//! An interval has three parts: what the calibration's members predict, the noise of the data, and the model's own error,
//! which grows with the distance from the data.

mod bound;
mod distance;
mod forecast;
mod members;
mod warnings;

pub use bound::lower_bound;
pub(crate) use bound::{Bottleneck, bound_and_bottleneck};
use collsim_base::{Fidelity, Result, Time};
use collsim_engine::Record;
use collsim_machine::{Calibration, System};
use collsim_workload::graph::{Graph, KernelTimes};
pub use distance::distance;
pub use forecast::Forecast;
use forecast::NINE_IN_TEN;
use members::PricedPath;
pub use warnings::extrapolations;

use crate::{Allocation, Options, Outcome, Request, simulate};

/// Standard deviations of the logarithm of a graph's time: of its kernels from one run to the next, and of an estimate.
const KERNEL_NOISE: f64 = 0.02;
const FOOTPRINT_ERROR: f64 = 0.025;

#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Confidence {
    /// What no algorithm can beat.
    pub bound: Time,
    /// From the time to the ends of its interval. `None` for an exact run without a calibration.
    pub factors: Option<[f64; 2]>,
    /// `None` without a calibration.
    pub extrapolated: Option<bool>,
    /// The ways in which the request leaves the calibration's data.
    pub warnings: Vec<String>,
}

/// Whether the run that was asked for can be its own probe. The interval must not depend on the options.
fn is_probe(system: &System, request: &Request, options: &Options) -> bool {
    let is_plain = options.shortcuts && options.record != Record::Everything && options.fidelity != Fidelity::Packets;
    system.spec().calibration.is_some() && is_plain && members::is_own_probe(system, request)
}

/// What a run has to keep for [`Confidence::of`].
pub(crate) fn record_for(system: &System, request: &Request, options: &Options) -> Record {
    if is_probe(system, request, options) { Record::CriticalPath } else { options.record }
}

impl Confidence {
    pub(crate) fn of(system: &System, request: &Request, outcome: &Outcome, options: &Options) -> Result<Self> {
        let (bound, is_estimate) = (lower_bound(system, request)?, outcome.fidelity == Fidelity::Estimated);
        let Some(seen) = &system.spec().calibration else {
            let factors = is_estimate.then(|| [-1.0, 1.0].map(|side| (side * NINE_IN_TEN * outcome.error).exp()));
            return Ok(Self { bound, factors, ..Self::default() });
        };
        let warnings = warnings::of(system, request);
        let judged = |forecast: Forecast| Self {
            bound,
            factors: Some(forecast.factors()),
            extrapolated: Some(!warnings.is_empty()),
            warnings,
        };
        // The members are told apart by runs of flows.
        if outcome.fidelity == Fidelity::Packets {
            return Ok(judged(Forecast::with_run(system, seen, request, options)?.0));
        }
        let has_path = outcome.algorithm.is_some() && (is_estimate || is_probe(system, request, options));
        // A schedule for a fixed number of ranks has no smaller form.
        let probe = (!has_path).then(|| members::probe(system, request, options).unwrap_or_default());
        options.proceed()?;
        Forecast::of(system, seen, (request, outcome), probe.as_ref().unwrap_or(outcome), options).map(judged)
    }

    pub(crate) fn of_graph(
        system: &System,
        (graph, allocation): (&Graph, &Allocation),
        outcome: &Outcome,
        options: &Options,
    ) -> Result<Self> {
        let of_kernels = || (graph.longest_stream().us() / outcome.time.us()).min(1.0);
        let forecast = match (graph.kernel_times, &system.spec().calibration) {
            (KernelTimes::Assumed, _) | (KernelTimes::Recorded, None) => None,
            // The errors of whole steps hold those of their calls, but not on a machine that has been changed.
            (KernelTimes::Predicted { noise, of_model }, seen) => {
                let changed =
                    seen.as_ref().map(|seen| seen.model_error * (system.changes_since(seen).len() as f64).sqrt());
                let of_calls = changed.filter(|&error| error > 0.0).map_or(0.0, |error| error * (1.0 - of_kernels()));
                Some(Forecast { members: Vec::new(), noise, of_model: of_model.hypot(of_calls) })
            }
            // Its calls are taken to be as uncertain as the one that moves most.
            (KernelTimes::Recorded, Some(seen)) => {
                let of_call =
                    allocation.heaviest_call(graph).map(|call| Forecast::with_run(system, seen, &call, options));
                options.proceed()?;
                let (share, certain) = (of_kernels(), Forecast { members: Vec::new(), noise: 0.0, of_model: 0.0 });
                let of_footprints = FOOTPRINT_ERROR * f64::from(outcome.fidelity == Fidelity::Estimated);
                let of_call = of_call.map_or(Some(certain), |run| Some(run.ok()?.0));
                of_call.map(|it| it.diluted(1.0 - share, (KERNEL_NOISE * share).hypot(of_footprints)))
            }
        };
        Ok(Self { factors: forecast.map(|it| it.factors()), ..Self::default() })
    }
}

impl Forecast {
    /// Of a `request` that had an `outcome`. The `probe` is a run like it with its critical path.
    fn of(
        system: &System,
        seen: &Calibration,
        (request, outcome): (&Request, &Outcome),
        probe: &Outcome,
        options: &Options,
    ) -> Result<Self> {
        let path = PricedPath::of(system, seen, probe);
        let slowdowns = members::slowdowns(system, seen, (request, outcome, &path), options)?;
        let members = seen.members.iter().zip(slowdowns).map(|(it, by)| by.map_or((0.0, 0.0), |by| (it.weight, by)));
        let ran = outcome.algorithm.as_ref().or(probe.algorithm.as_ref()).unwrap_or(&request.algorithm);
        Ok(Self {
            members: members.collect(),
            noise: Self::noise_of(seen).hypot(outcome.error),
            of_model: seen.model_error * distance(system, request, ran, seen).sqrt(),
        })
    }

    /// From a run of its own, which comes with it.
    pub fn with_run(
        system: &System,
        seen: &Calibration,
        request: &Request,
        options: &Options,
    ) -> Result<(Self, Outcome)> {
        let fidelity = if members::is_own_probe(system, request) { Fidelity::Auto } else { Fidelity::Estimated };
        let outcome = simulate(system, request, &Options { fidelity, ..members::recording(options) })?;
        Ok((Self::of(system, seen, (request, &outcome), &outcome, options)?, outcome))
    }
}
