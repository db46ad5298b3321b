//! One reason for a verdict.

use std::collections::BTreeMap;
use std::fmt::Display;

use collsim_base::{Bandwidth, Error, Micros};
use serde::Serialize;

/// All that a finding can have, in the order of a table's columns.
pub const COLUMNS: [&str; 22] = [
    "severity",
    "kind",
    "file",
    "line",
    "message",
    "next",
    "hosts",
    "size_bytes",
    "measured_gb_s",
    "expected_gb_s",
    "ring_limit_gb_s",
    "wire_gb_s",
    "capacity_gb_s",
    "peak_gb_s",
    "speed_pct",
    "factor",
    "least_waiting_pct",
    "most_waiting_pct",
    "late_rank",
    "waiting_us",
    "measured_us",
    "predicted_us",
];
const MOST_LISTED: usize = 8;

/// Of two on one host, the later one holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    #[default]
    CannotJudge,
    Healthy,
    Unhealthy,
}

impl Verdict {
    /// Healthy takes evidence: a lack of faults is not enough, and a sound run does not answer for a doubtful one.
    pub fn of(findings: &[Finding]) -> Self {
        let has = |evidence| findings.iter().any(|finding| finding.evidence == evidence);
        match findings.iter().any(|finding| finding.severity == Severity::Problem) {
            true => Self::Unhealthy,
            false if has(Evidence::Works) && !has(Evidence::Doubtful) => Self::Healthy,
            false => Self::CannotJudge,
        }
    }
}

/// What a finding that is no problem shows of the machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Evidence {
    #[default]
    Nothing,
    Works,
    /// Something was tested, and may or may not work.
    Doubtful,
}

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
    /// The likely cause, or the runs that would find it.
    pub next: Option<String>,
    /// Those that it accuses, and that in a few words.
    pub hosts: Vec<String>,
    #[serde(skip)]
    pub summary: Option<String>,
    #[serde(skip)]
    pub evidence: Evidence,
    /// The numbers of the message, unrounded. Their names end in their units.
    #[serde(flatten)]
    pub figures: BTreeMap<&'static str, FindingNumber>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum FindingNumber {
    Whole(u64),
    Real(f64),
}

impl Finding {
    pub(crate) fn new(severity: Severity, kind: &'static str, file: &str, message: String) -> Self {
        let (line, next, hosts, summary, evidence, figures) = Default::default();
        Self { severity, kind, file: file.into(), line, message, next, hosts, summary, evidence, figures }
    }

    /// A file that is no measurement, such as a script, leaves no doubt.
    pub fn unreadable(file: &str, error: &Error, is_measurement: bool) -> Self {
        let finding = Self::new(Severity::Warning, "unreadable", file, format!("not judged: {}", error.message()));
        let evidence = if is_measurement { Evidence::Doubtful } else { Evidence::Nothing };
        Self { line: error.line(), next: error.hint().map(String::from), evidence, ..finding }
    }

    pub(crate) fn then(self, next: &str) -> Self {
        Self { next: Some(next.into()), ..self }
    }

    pub(crate) fn showing(self, evidence: Evidence) -> Self {
        Self { evidence, ..self }
    }

    pub(crate) fn at(self, line: usize) -> Self {
        Self { line: Some(line), ..self }
    }

    pub(crate) fn with(mut self, name: &'static str, figure: f64) -> Self {
        self.figures.insert(name, FindingNumber::Real(figure));
        self
    }

    pub(crate) fn with_whole(mut self, name: &'static str, figure: u64) -> Self {
        self.figures.insert(name, FindingNumber::Whole(figure));
        self
    }
}

/// As in `a, b and c`.
pub(crate) fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = Vec::from_iter(items.into_iter().map(|item| item.to_string()));
    if items.len() > MOST_LISTED {
        let more = items.drain(MOST_LISTED - 1..).count();
        items.push(format!("{more} more"));
    }
    match items.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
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
