//! What a system file describes.

use std::collections::BTreeMap;

use collsim_base::{Collective, Dtype, PacketRules, same_name};
use collsim_collectives::Algorithm;
use collsim_collectives::nccl::Settings;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Calibration, Device, Host, LargeCalls, Overheads, Training};
use crate::document;
use crate::fabric::{Fault, Level};

/// A machine: its hierarchy of links, its faults, and what its software costs.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "collsim system")]
pub struct Spec {
    /// The version of the file's format, which is 2. A file with 1, or without this key, is converted as it is read.
    #[serde(default, rename = "format", skip_serializing)]
    _format: document::FormatVersion,
    /// A bundled system to start from. This file's keys replace that system's, and a level changes the one of the same
    /// name.
    pub(crate) base: Option<String>,
    /// The name in results. By default it is the file's.
    pub name: Option<String>,
    /// A line of text for lists and reports.
    pub description: Option<String>,
    /// The algorithm that runs when a command names none. By default it is `nccl` on GPUs. Elsewhere it is `tree` for
    /// broadcast and reduce, `direct` for all-to-all and send-receive, and `ring` for the rest.
    #[schemars(with = "Option<String>")]
    pub algorithm: Option<Algorithm>,
    /// Another default algorithm from some size on, as MPI libraries have.
    pub large_calls: Option<LargeCalls>,
    /// The collective that runs when a command names none. By default it is `all_reduce`.
    #[serde(default)]
    pub collective: Collective,
    /// The type of the elements, such as `bf16`, when a command names none. By default it is `f32`.
    #[serde(default)]
    pub dtype: Dtype,
    /// What a rank pays for starting a collective and for adding numbers.
    #[serde(default)]
    pub device: Device,
    /// What the CPU pays for queuing a call.
    #[serde(default)]
    pub host: Host,
    /// Software costs for each algorithm, by its name. The table `other` serves all algorithms that have none of their
    /// own.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub overheads: BTreeMap<String, Overheads>,
    /// The levels of the hierarchy, innermost first.
    #[serde(default, rename = "level")]
    pub levels: Vec<Level>,
    /// Links and ranks that are slow, late or dead.
    #[serde(default, rename = "fault")]
    pub faults: Vec<Fault>,
    /// A machine with this table has GPUs, and runs its collectives as NCCL does.
    #[serde(default)]
    #[schemars(schema_with = "document::schema_of_overrides::<Settings>")]
    pub nccl: Option<Settings>,
    /// The switches and the transport, for runs packet by packet. With this table, runs of flows also spread their
    /// traffic as its load balancer would.
    pub packets: Option<PacketRules>,
    /// The rates at which a device computes, for training steps.
    #[serde(default)]
    pub training: Training,
    /// What `collsim calibrate` saw and found. Predictions take their intervals from it.
    pub calibration: Option<Calibration>,
    /// Written by collsim: the keys that were changed after the calibration, for which intervals widen.
    #[serde(default, rename = "edited", skip_serializing)]
    pub changes: Vec<String>,
    #[serde(skip)]
    pub unknown: Unknown,
}

/// Facts for which a default stands in, and which a fit may therefore infer.
#[derive(Clone, Copy, Debug, Default)]
pub struct Unknown {
    pub nccl_version: bool,
    pub cpu: bool,
}

impl Spec {
    /// Those that `algorithm` pays, and the place of their table.
    pub fn overheads_of(&self, algorithm: &Algorithm) -> Option<(usize, Overheads)> {
        let named = |wanted: &str| self.overheads.keys().position(|name| same_name(name, wanted));
        let table = named(algorithm.name()).or_else(|| named(Overheads::OTHER))?;
        Some((table, *self.overheads.values().nth(table)?))
    }

    /// Puts a what-if on record, so that predictions allow for what their calibration has not seen.
    pub fn note_change(&mut self, key: &str) {
        if !self.changes.iter().any(|known| known == key) {
            self.changes.push(key.into());
        }
    }
}
