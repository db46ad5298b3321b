//! The sections of a system file that are neither wiring nor NCCL's.

use std::num::NonZeroU32;

use collsim_terms::Collective;
use collsim_units::{Bandwidth, Bytes, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What each rank pays. What is absent costs nothing.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Device {
    /// Once a collective.
    pub launch: Time,
    pub reduce_latency: Time,
    pub reduce_bandwidth: Option<Bandwidth>,
}

/// The process that queues the calls. What is absent costs nothing.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Host {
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
    pub algorithms: Vec<String>,
    /// Of the outermost level, where the rows name it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub topologies: Vec<String>,
    /// The least and the greatest, as are the next two.
    pub sizes: [Bytes; 2],
    pub nodes: [u32; 2],
    pub ranks_per_node: [u32; 2],
    /// What was held out, in words.
    pub hold_out: String,
    pub rows_held_out: usize,
    pub mean_abs_error_pct: Option<f64>,
    pub median_abs_error_pct: Option<f64>,
    pub max_abs_error_pct: Option<f64>,
    /// Nine in ten held-out measurements lay within this factor of their prediction.
    pub interval_factor: Option<f64>,
    /// The keys that the data did not determine.
    #[serde(default)]
    pub undetermined: Vec<String>,
}
