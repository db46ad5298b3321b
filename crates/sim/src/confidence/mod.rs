//! How far a prediction can be trusted, by what its system's calibration saw.
//!
//! An interval has three independent parts: the noise of the data, what the data leaves open of the parameters that the
//! prediction depends on, and the model's own error, which grows with the distance from the data.

mod distance;
mod exposure;
mod warnings;

use collsim_base::{Fidelity, Result, Time};
use collsim_engine::Record;
use collsim_machine::{Calibration, System};
pub use distance::model_error;
pub use exposure::Exposure;

use crate::{Options, Request, Simulation, lower_bound, simulate};

/// Nine in ten draws of a normal distribution lie within so many standard deviations.
const NINE_IN_TEN: f64 = 1.645;
/// For a calibration that has recorded none.
const USUAL_NOISE: f64 = 1.15;

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Confidence {
    /// What no algorithm can beat.
    pub bound: Time,
    /// Made to hold nine in ten measurements. This and the next are `None` without a calibration.
    pub interval: Option<[Time; 2]>,
    pub extrapolated: Option<bool>,
    /// The ways in which the request leaves the calibration's data.
    pub warnings: Vec<String>,
}

/// Runs `request`, and says how far the result can be trusted.
pub fn predict(system: &System, request: &Request, options: &Options) -> Result<(Simulation, Confidence)> {
    let seen = system.spec().calibration.as_ref();
    // One run serves both ends where it can. The interval must not depend on the options.
    let is_probe = seen.is_some()
        && exposure::is_own_probe(system, request)
        && options.shortcuts
        && options.record != Record::Everything;
    let simulation = simulate(
        system,
        request,
        &Options { record: if is_probe { Record::CriticalPath } else { options.record }, ..*options },
    )?;
    let (time, bound, is_estimate) =
        (simulation.time, lower_bound(system, request)?, simulation.fidelity == Fidelity::Estimated);
    let of_estimate = simulation.error;
    let around = |factor: f64| [time.scaled(1.0 / factor).max(bound.min(time)), time.scaled(factor)];
    let Some(seen) = seen else {
        let interval = is_estimate.then(|| around((NINE_IN_TEN * of_estimate).exp()));
        return Ok((simulation, Confidence { bound, interval, extrapolated: None, warnings: Vec::new() }));
    };
    let exposure = if is_probe || is_estimate {
        Exposure::of(system, &simulation)
    } else {
        Exposure::probe(system, request, options)?.0
    };
    let of_model = model_error(system, request, &simulation.algorithm, seen).hypot(of_estimate);
    let (interval, warnings) =
        (around(interval_factor(seen, exposure.deviation(), of_model)), warnings::of(system, request, seen));
    Ok((simulation, Confidence { bound, interval: Some(interval), extrapolated: Some(!warnings.is_empty()), warnings }))
}

/// The standard deviation of the logarithm of a measurement like those that were `seen`.
pub fn noise(seen: &Calibration) -> f64 {
    seen.interval_factor.filter(|factor| *factor >= 1.0).unwrap_or(USUAL_NOISE).ln() / NINE_IN_TEN
}

/// From the standard deviations of the other two parts, in logarithms of time.
pub fn interval_factor(seen: &Calibration, open: f64, of_model: f64) -> f64 {
    (NINE_IN_TEN * noise(seen).hypot(open).hypot(of_model)).exp()
}
