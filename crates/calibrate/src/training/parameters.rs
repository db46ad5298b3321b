//! The rates as bounded numbers that a fit can move.

use collsim_system::{FlopRate, Fraction, Rates};
use collsim_units::{Bandwidth, Time};
use serde::Serialize;

pub(super) struct Parameter {
    pub key: &'static str,
    pub unit: &'static str,
    pub bounds: [f64; 2],
    /// How far from its start it is expected to lie, as a natural logarithm.
    pub spread: f64,
}

const fn parameter(key: &'static str, unit: &'static str, bounds: [f64; 2], spread: f64) -> Parameter {
    Parameter { key, unit, bounds, spread }
}

/// In the order of [`Values`].
pub(super) const PARAMETERS: [Parameter; 7] = [
    parameter("compute", "TFLOP/s", [0.01, 1e5], 1.0),
    parameter("loss_bandwidth", "GB/s", [1.0, 1e5], 1.0),
    parameter("collective_efficiency", "", [0.01, 1.0], 1.0),
    parameter("collective_launch", "us", [0.1, 1e4], 1.0),
    parameter("dispatch", "ms", [0.01, 1e3], 2.0),
    parameter("context_dispatch", "ms", [0.01, 1e3], 2.0),
    parameter("forward_share", "", [0.1, 0.9], 0.3),
];

/// The indices of the host's two costs.
pub(super) const HOST: [usize; 2] = [4, 5];

pub(super) type Values = [f64; PARAMETERS.len()];

/// A parameter before and after the fit.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Estimate {
    pub parameter: &'static str,
    pub unit: &'static str,
    pub start: f64,
    pub fitted: f64,
    /// One standard deviation, as a factor.
    pub uncertainty_factor: f64,
    /// Otherwise it rests mostly on its start, or on a bound.
    pub determined: bool,
}

pub(super) fn bounded(values: Values) -> Values {
    std::array::from_fn(|index| values[index].clamp(PARAMETERS[index].bounds[0], PARAMETERS[index].bounds[1]))
}

pub(super) fn values(rates: &Rates) -> Values {
    bounded([
        rates.compute.0 / 1e12,
        rates.loss_bandwidth.gb_s(),
        rates.collective_efficiency.0,
        rates.collective_launch.us(),
        rates.dispatch.us() / 1e3,
        rates.context_dispatch.us() / 1e3,
        rates.forward_share.0,
    ])
}

pub(super) fn rates([compute, loss, efficiency, launch, dispatch, context, forward]: Values) -> Rates {
    Rates {
        compute: FlopRate((compute * 1e12).round()),
        loss_bandwidth: Bandwidth::from_gb_s(loss),
        collective_efficiency: Fraction(efficiency),
        collective_launch: Time::from_us(launch),
        dispatch: Time::from_us(dispatch * 1e3),
        context_dispatch: Time::from_us(context * 1e3),
        forward_share: Fraction(forward),
    }
}
