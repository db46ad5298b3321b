//! The `[calibration]` section: what a fit saw, and what it left open.

use collsim_base::{Bytes, Collective, Error, Result};
use collsim_collectives::Algorithm;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Fact;

/// A file that a fit has seen.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DataFile {
    /// Without its folder.
    pub name: String,
    /// Of its measured times.
    pub digest: String,
}

/// What a calibration saw, and how wrong it was on the rows that it held out.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Calibration {
    pub data: Vec<DataFile>,
    pub rows: usize,
    pub collectives: Vec<Collective>,
    #[schemars(with = "Vec<String>")]
    pub algorithms: Vec<Algorithm>,
    /// Of the outermost level, where the rows name it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub topologies: Vec<String>,
    /// The least and the greatest, as are the next two.
    pub sizes: [Bytes; 2],
    pub nodes: [u32; 2],
    pub ranks_per_node: [u32; 2],
    /// The same for each collective, on one node and across nodes.
    pub coverage: Vec<Coverage>,
    /// What was held out, in words.
    pub hold_out: String,
    pub rows_held_out: usize,
    pub mean_abs_error_pct: Option<f64>,
    pub median_abs_error_pct: Option<f64>,
    pub max_abs_error_pct: Option<f64>,
    /// Nine in ten held-out measurements lay within this factor of their prediction; without any, the fit's own.
    pub interval_factor: Option<f64>,
    /// The keys that the data did not determine.
    #[serde(default)]
    pub undetermined: Vec<String>,
    /// What `collsim check` found wrong with the data, which the fit has taken for normal.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<String>,
    /// The data of the systems that the fit's start was pooled from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pool: Vec<DataFile>,
    /// If it was made under an earlier model: the keys that switch off costs which that model lacked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outdated: Vec<String>,
    /// The model's own error, one step away from the data: a standard deviation of the logarithm of time.
    pub model_error: f64,
    /// The keys that the fit could move, in the order of `start` and of each member's `slowdowns`.
    pub costs: Vec<String>,
    /// Their values before the fit: in microseconds, in GB/s or as shares.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub start: Vec<f64>,
    /// How the system was built and set up before the fit, where the data overruled that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub start_facts: Vec<Fact>,
    /// The rows of the fit as a measurement table, so that it can be made again. No prediction reads them.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub measurements: String,
    /// The other machines that the data allows.
    #[serde(rename = "member")]
    pub members: Vec<Member>,
}

/// A sample of a calibration's posterior, by how it differs from the system that the file describes.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Member {
    pub weight: f64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub facts: Vec<Fact>,
    /// For each of the `costs`, 100 times the logarithm of the factor on the time that is spent on it.
    pub slowdowns: Vec<i16>,
}

impl Member {
    /// The logarithm of the factor on the `index`-th cost.
    pub fn slowdown(&self, index: usize) -> f64 {
        self.slowdowns.get(index).map_or(0.0, |&percent| f64::from(percent) / 100.0)
    }
}

impl Calibration {
    /// The weighted mean over the members.
    pub fn mean(&self, of: impl Fn(&Member) -> f64) -> f64 {
        let total: f64 = self.members.iter().map(|it| it.weight).sum();
        self.members.iter().map(|it| it.weight / total * of(it)).sum()
    }

    /// Of the logarithms of two of the `costs`.
    pub fn covariance(&self, one: usize, other: usize) -> f64 {
        let [centre, other_centre] = [one, other].map(|cost| self.mean(|it| it.slowdown(cost)));
        self.mean(|it| (it.slowdown(one) - centre) * (it.slowdown(other) - other_centre))
    }

    /// Finds a value that is of the right type and still cannot be, and gives its key.
    pub(crate) fn check(&self) -> Result<(), (&'static str, Error)> {
        let is_sound = |it: &Member| it.weight > 0.0 && it.weight <= 1.0 && it.slowdowns.len() == self.costs.len();
        if !self.members.iter().all(is_sound) {
            return Err((
                "member",
                Error::new("a member needs a weight above 0 and up to 1, and a slowdown for each cost"),
            ));
        }
        if !(0.0..=1.0).contains(&self.model_error) {
            return Err(("model_error", Error::new("the model's error must be between 0 and 1")));
        }
        if self.interval_factor.is_some_and(|factor| !(1.0..=1e6).contains(&factor)) {
            return Err(("interval_factor", Error::new("the factor must be between 1 and a million")));
        }
        if !self.start.iter().all(|value| (0.0..1e12).contains(value)) {
            return Err(("start", Error::new("a cost must start at a finite value, and not below 0")));
        }
        let ranges = [
            ("sizes", self.sizes.is_sorted()),
            ("nodes", self.nodes.is_sorted()),
            ("ranks_per_node", self.ranks_per_node.is_sorted()),
        ];
        ranges
            .into_iter()
            .find(|it| !it.1)
            .map_or(Ok(()), |(key, _)| Err((key, Error::new("the least must come first"))))
    }

    /// What every prediction from `system` should say, if its data had problems.
    pub fn caveat(&self, system: &str) -> Option<String> {
        let first = self.problems.first()?.split(';').next()?;
        let more = if self.problems.len() > 1 { "; its file lists more `problems`" } else { "" };
        Some(format!(
            "{system} was calibrated on unhealthy data, and predicts a machine with the same faults: {first}{more}"
        ))
    }
}

/// Measurements of one collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Coverage {
    pub collective: Collective,
    /// Whether they left the innermost level.
    pub across_nodes: bool,
    /// The least and the greatest.
    pub sizes: [Bytes; 2],
    pub nodes: [u32; 2],
}
