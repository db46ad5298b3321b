//! How far a prediction can be trusted, by what its system's calibration saw.
//!
//! An interval has three independent parts: the noise of the data, what the data leaves open of the parameters that the
//! prediction depends on, and the model's own error, which grows with the distance from the data.

mod bound;
mod distance;
mod exposure;
mod warnings;

pub use bound::lower_bound;
use collsim_base::{Fidelity, Result, Time};
use collsim_engine::Record;
use collsim_machine::{Calibration, System};
pub use distance::model_error;
pub use exposure::Exposure;

use crate::{Options, Outcome, Request};

/// Nine in ten draws of a normal distribution lie within so many standard deviations.
const NINE_IN_TEN: f64 = 1.645;
/// For a calibration that has recorded none.
const USUAL_NOISE: f64 = 1.15;

#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Confidence {
    /// What no algorithm can beat.
    pub bound: Time,
    /// From the time to either end of its interval. `None` for an exact run without a calibration.
    pub factor: Option<f64>,
    /// `None` without a calibration.
    pub extrapolated: Option<bool>,
    /// The ways in which the request leaves the calibration's data.
    pub warnings: Vec<String>,
}

/// Whether the run that was asked for can be its own probe. The interval must not depend on the options.
fn is_probe(system: &System, request: &Request, options: &Options) -> bool {
    let is_plain = options.shortcuts && options.record != Record::Everything;
    system.spec().calibration.is_some() && is_plain && exposure::is_own_probe(system, request)
}

/// What a run has to keep for [`Confidence::of`].
pub(crate) fn record_for(system: &System, request: &Request, options: &Options) -> Record {
    if is_probe(system, request, options) { Record::CriticalPath } else { options.record }
}

impl Confidence {
    pub(crate) fn of(system: &System, request: &Request, outcome: &Outcome, options: &Options) -> Result<Self> {
        let (bound, is_estimate) = (lower_bound(system, request)?, outcome.fidelity == Fidelity::Estimated);
        let Some(seen) = &system.spec().calibration else {
            let factor = is_estimate.then(|| (NINE_IN_TEN * outcome.error).exp());
            return Ok(Self { bound, factor, ..Self::default() });
        };
        let (exposure, ran) = match &outcome.algorithm {
            Some(ran) if is_estimate || is_probe(system, request, options) => {
                (Exposure::of(system, outcome), ran.clone())
            }
            _ => Exposure::probe(system, request, options)?,
        };
        let factor =
            interval_factor(seen, exposure.deviation(), model_error(system, request, &ran, seen).hypot(outcome.error));
        let warnings = warnings::of(system, request, seen);
        Ok(Self { bound, factor: Some(factor), extrapolated: Some(!warnings.is_empty()), warnings })
    }
}

/// The standard deviation of the logarithm of a measurement like those that were `seen`.
pub fn noise(seen: &Calibration) -> f64 {
    seen.interval_factor.filter(|factor| *factor >= 1.0).unwrap_or(USUAL_NOISE).ln() / NINE_IN_TEN
}

/// From the standard deviations of the other two parts, in logarithms of time.
pub fn interval_factor(seen: &Calibration, open: f64, of_model: f64) -> f64 {
    (NINE_IN_TEN * noise(seen).hypot(open).hypot(of_model)).exp()
}
