//! The sections of a system file that are neither wiring nor NCCL's.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use collsim_base::{Bandwidth, Bytes, Collective, Time};
use collsim_collectives::Algorithm;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What each rank pays. What is absent costs nothing.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Device {
    /// Once a collective.
    pub launch: Time,
    pub reduce_latency: Time,
    pub reduce_bandwidth: Option<Bandwidth>,
}

/// The process that queues the calls. What is absent costs nothing.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Host {
    /// The GPUs of one host, where the innermost level is an NVLink domain that spans several.
    pub gpus: Option<NonZeroU32>,
    /// By default one.
    pub gpus_per_process: Option<NonZeroU32>,
    /// Queuing one call on one GPU.
    pub call: Time,
    /// What each peer of an all-to-all adds to that.
    pub peer_call: Time,
    /// Noticing that the queue has run empty.
    pub sync: Time,
    /// What timing each iteration (`-I 1`) adds to it.
    pub event: Time,
}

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
    /// How far each key may be off.
    pub spread: BTreeMap<String, Spread>,
}

impl Calibration {
    /// What every prediction from `system` should say, if its data had problems.
    pub fn caveat(&self, system: &str) -> Option<String> {
        let problems = Some(self.problems.join("; ")).filter(|it| !it.is_empty())?;
        Some(format!(
            "{system} was calibrated on unhealthy data, and predicts a machine with the same faults: {problems}"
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

/// The uncertainty of the time that a key costs, in percent. The first number is a standard deviation of its own, and
/// each further one that of an error which it shares with the other keys' numbers in the same place.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Spread(pub Vec<i32>);

impl Spread {
    /// As shares, from the standard deviations of its own and of each shared error.
    pub fn new(own: f64, shared: impl IntoIterator<Item = f64>) -> Self {
        let mut all: Vec<_> = [own].into_iter().chain(shared).map(|share| (100.0 * share).round() as i32).collect();
        all.truncate(all.iter().rposition(|&percent| percent != 0).map_or(1, |last| last + 1));
        Self(all)
    }

    pub fn own(&self) -> f64 {
        self.0.first().map_or(0.0, |&percent| f64::from(percent) / 100.0)
    }

    pub fn shared(&self) -> impl Iterator<Item = f64> {
        self.0.iter().skip(1).map(|&percent| f64::from(percent) / 100.0)
    }

    pub fn deviation(&self) -> f64 {
        self.shared().fold(self.own(), f64::hypot)
    }
}
