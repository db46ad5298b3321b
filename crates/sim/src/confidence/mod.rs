//! How far a prediction can be trusted, by what its system's calibration saw.
//!
//! An interval has three independent parts: the noise of the data, what the data leaves open of the parameters that the
//! prediction depends on, and the model's own error, which grows with the distance from the data.

mod distance;
mod exposure;
mod warnings;

pub use distance::model_error;
pub use exposure::Exposure;

use collsim_engine::Record;
use collsim_system::{Calibration, System};
use collsim_terms::Result;
use collsim_units::Time;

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
    let Some(seen) = &system.spec().calibration else {
        let (simulation, bound) = (simulate(system, request, options)?, lower_bound(system, request)?);
        return Ok((simulation, Confidence { bound, interval: None, extrapolated: None, warnings: Vec::new() }));
    };
    // One run serves both ends where it can. The interval must not depend on the options.
    let is_probe = exposure::is_own_probe(system, request) && options.shortcuts && options.record != Record::Everything;
    let record = if is_probe { Record::CriticalPath } else { options.record };
    let simulation = simulate(system, request, &Options { record, ..*options })?;
    let exposure =
        if is_probe { Exposure::of(system, &simulation) } else { Exposure::probe(system, request, options)?.0 };

    let factor = interval_factor(seen, exposure.deviation(), model_error(system, request, &simulation.algorithm, seen));
    let (time, bound, warnings) = (simulation.time, lower_bound(system, request)?, warnings::of(system, request, seen));
    let interval = Some([time.scaled(1.0 / factor).max(bound.min(time)), time.scaled(factor)]);
    Ok((simulation, Confidence { bound, interval, extrapolated: Some(!warnings.is_empty()), warnings }))
}

/// The standard deviation of the logarithm of a measurement like those that were `seen`.
pub fn noise(seen: &Calibration) -> f64 {
    seen.interval_factor.filter(|factor| *factor >= 1.0).unwrap_or(USUAL_NOISE).ln() / NINE_IN_TEN
}

/// From the standard deviations of the other two parts, in logarithms of time.
pub fn interval_factor(seen: &Calibration, open: f64, of_model: f64) -> f64 {
    (NINE_IN_TEN * noise(seen).hypot(open).hypot(of_model)).exp()
}
