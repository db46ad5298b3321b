//! The rates as bounded numbers that a fit can move.

use collsim_base::{Bandwidth, Time};
use collsim_machine::{Amount, FlopRate, Fraction, Proportion, Rates};
use serde::Serialize;

pub(super) struct RateParameter {
    pub key: &'static str,
    pub unit: &'static str,
    pub bounds: [f64; 2],
    /// How far from its start it is expected to lie, as a natural logarithm: where one rate stands for all kernels,
    /// and where they are priced by their shapes.
    sigmas: [f64; 2],
    pub get: fn(&Rates) -> f64,
    pub set: fn(&mut Rates, f64),
}

macro_rules! parameters {
    ($($key:ident, $unit:literal, $bounds:expr, $sigmas:expr, $get:expr, $set:expr;)+) => {
        [$(RateParameter {
            key: stringify!($key),
            unit: $unit,
            bounds: $bounds,
            sigmas: $sigmas,
            get: |rates| ($get)(rates.$key),
            set: |rates, value| rates.$key = ($set)(value),
        }),+]
    };
}

fn in_ms(time: Time) -> f64 {
    time.us() / 1e3
}

fn from_ms(ms: f64) -> Time {
    Time::from_us(ms * 1e3)
}

/// Such a share moves by its odds, so that it stays inside.
const OVERLAP: [f64; 2] = [0.001, 0.999];

static PARAMETERS: [RateParameter; 22] = parameters! {
    compute, "TFLOP/s", [0.01, 1e5], [1.0, 0.12], |it: FlopRate| it.0 / 1e12, |it: f64| FlopRate((it * 1e12).round());
    loss_bandwidth, "GB/s", [1.0, 1e5], [1.0, 0.35], Bandwidth::gb_s, Bandwidth::from_gb_s;
    collective_efficiency, "", [0.01, 1.0], [1.0, 0.2], |it: Fraction| it.0, Fraction;
    collective_launch, "us", [0.1, 1e4], [1.0, 0.7], Time::us, Time::from_us;
    dispatch, "ms", [0.01, 1e3], [2.0, 0.7], in_ms, from_ms;
    context_dispatch, "ms", [0.01, 1e3], [2.0, 0.7], in_ms, from_ms;
    forward_share, "", [0.1, 0.9], [0.3, 0.1], |it: Fraction| it.0, Fraction;
    expert_dispatch, "ms", [0.01, 1e3], [2.0, 1.0], in_ms, from_ms;
    relay_share, "", OVERLAP, [1.0, 1.0], |it: Fraction| it.0, Fraction;
    paired_dispatch, "ms", [0.01, 1e3], [2.0, 0.5], in_ms, from_ms;
    attention_efficiency, "", [0.01, 0.999], [0.4, 0.4], |it: Fraction| it.0, Fraction;
    expert_efficiency, "", [0.01, 0.999], [0.3, 0.3], |it: Fraction| it.0, Fraction;
    routing, "ns", [0.1, 1e4], [1.0, 0.7], |it: Time| it.us() * 1e3, |ns: f64| Time::from_us(ns / 1e3);
    half_width, "", [1.0, 1e5], [0.5, 0.5], |it: Amount| it.0, Amount;
    memory_bandwidth, "GB/s", [1.0, 1e5], [0.35, 0.35], Bandwidth::gb_s, Bandwidth::from_gb_s;
    fp8_gain, "", [0.01, 3.0], [0.3, 0.3], |it: Amount| it.0, Amount;
    tensor_overlap, "", OVERLAP, [1.5, 1.5], |it: Proportion| it.0, Proportion;
    expert_overlap, "", OVERLAP, [1.5, 0.5], |it: Proportion| it.0, Proportion;
    paired_overlap, "", OVERLAP, [1.0, 1.0], |it: Proportion| it.0, Proportion;
    gradient_overlap, "", OVERLAP, [1.5, 1.5], |it: Proportion| it.0, Proportion;
    parameter_overlap, "", OVERLAP, [1.5, 1.5], |it: Proportion| it.0, Proportion;
    straggling, "", [1e-4, 0.2], [0.7, 0.7], |it: Proportion| it.0, Proportion;
};

/// Those that every fit has. The others are fitted where they start inside their bounds, and so are in use.
const ALWAYS: usize = 7;

pub(super) fn of(start: &Rates, has_pairs: bool) -> Vec<&'static RateParameter> {
    let is_in_use = |it: &&RateParameter| {
        (it.bounds[0]..=it.bounds[1]).contains(&(it.get)(start)) && (has_pairs || !it.key.starts_with("paired_"))
    };
    PARAMETERS[..ALWAYS].iter().chain(PARAMETERS[ALWAYS..].iter().filter(is_in_use)).collect()
}

/// To four digits, as a system file keeps them.
pub(super) fn rounded(mut rates: Rates) -> Rates {
    for parameter in of(&rates, true) {
        let value = (parameter.get)(&rates);
        (parameter.set)(&mut rates, format!("{value:.3e}").parse().unwrap_or(value));
    }
    rates
}

impl RateParameter {
    pub fn sigma(&self, start: &Rates) -> f64 {
        self.sigmas[usize::from(start.memory_bandwidth != Bandwidth::UNLIMITED)]
    }

    /// Its value in `start`, moved by a natural logarithm.
    pub fn moved(&self, start: &Rates, by: f64) -> f64 {
        let [least, most] = self.bounds;
        let from = (self.get)(start).clamp(least, most);
        let rest = if self.bounds == OVERLAP { 1.0 - from + from * by.exp() } else { 1.0 };
        let value = from * by.exp() / rest;
        // The upper bound reflects, since a fit that starts on a flat one finds no slope to leave it by.
        value.min(most * most / value).max(least)
    }

    /// Whether it is a cost of the host beside `dispatch`.
    pub fn is_further_dispatch(&self) -> bool {
        self.key.ends_with("_dispatch")
    }
}

/// A parameter before and after the fit.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FittedRate {
    pub parameter: &'static str,
    pub unit: &'static str,
    pub start: f64,
    pub fitted: f64,
    /// One standard deviation, as a factor.
    pub uncertainty_factor: f64,
    /// Otherwise it rests mostly on its start, or on a bound.
    pub determined: bool,
}
