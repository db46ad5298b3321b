//! One reason for a verdict.

use std::collections::BTreeMap;

use collsim_units::{Bandwidth, Micros};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    /// Makes the data unhealthy.
    Problem,
    /// Worth a look, but no proof of a fault.
    Warning,
    Note,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub severity: Severity,
    pub kind: &'static str,
    pub file: String,
    pub line: Option<usize>,
    pub message: String,
    /// The numbers of the message, unrounded. Their names end in their units.
    #[serde(flatten)]
    pub figures: BTreeMap<&'static str, Figure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Figure {
    Whole(u64),
    Real(f64),
}

impl Finding {
    pub(crate) fn new(severity: Severity, kind: &'static str, file: &str, message: String) -> Self {
        Self { severity, kind, file: file.into(), line: None, message, figures: BTreeMap::new() }
    }

    pub(crate) fn at(self, line: usize) -> Self {
        Self { line: Some(line), ..self }
    }

    pub(crate) fn with(mut self, name: &'static str, figure: f64) -> Self {
        self.figures.insert(name, Figure::Real(figure));
        self
    }

    pub(crate) fn with_whole(mut self, name: &'static str, figure: u64) -> Self {
        self.figures.insert(name, Figure::Whole(figure));
        self
    }
}

pub(crate) fn rate(bandwidth: Bandwidth) -> String {
    format!("{} GB/s", three_digits(bandwidth.gb_s()))
}

pub(crate) fn duration(time: Micros) -> String {
    match time.0 {
        us if us >= 1e6 => format!("{} s", three_digits(us / 1e6)),
        us if us >= 1e3 => format!("{} ms", three_digits(us / 1e3)),
        us => format!("{} us", three_digits(us)),
    }
}

fn three_digits(value: f64) -> String {
    format!("{value:.*}", (2.0 - value.log10().floor()).clamp(0.0, 6.0) as usize)
}
