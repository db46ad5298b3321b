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

/// A machine, as levels of links.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "collsim system")]
pub struct Spec {
    #[serde(default, rename = "format", skip_serializing)]
    _format: document::FormatVersion,
    /// A bundled system, from which this file differs only as it says. Its levels go by their names.
    pub(crate) base: Option<String>,
    pub name: Option<String>,
    pub description: Option<String>,
    /// The default, from `collsim list algorithms`.
    #[schemars(with = "Option<String>")]
    pub algorithm: Option<Algorithm>,
    pub large_calls: Option<LargeCalls>,
    #[serde(default)]
    pub collective: Collective,
    #[serde(default)]
    pub dtype: Dtype,
    #[serde(default)]
    pub device: Device,
    #[serde(default)]
    pub host: Host,
    /// By the name of an algorithm, or `other` for those that have no table.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub overheads: BTreeMap<String, Overheads>,
    /// Innermost first.
    #[serde(default, rename = "level")]
    pub levels: Vec<Level>,
    #[serde(default, rename = "fault")]
    pub faults: Vec<Fault>,
    /// A machine with this section has GPUs.
    #[serde(default)]
    #[schemars(schema_with = "document::schema_of_overrides::<Settings>")]
    pub nccl: Option<Settings>,
    /// With this section, flows too are routed as its load balancer would.
    pub packets: Option<PacketRules>,
    #[serde(default)]
    pub training: Training,
    pub calibration: Option<Calibration>,
    /// The keys that were changed after a calibration.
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
