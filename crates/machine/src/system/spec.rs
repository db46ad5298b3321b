//! What a system file describes.

use collsim_base::{Collective, Dtype};
use collsim_collectives::Algorithm;
use collsim_collectives::nccl::Settings;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Calibration, Device, Host, Training};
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
    #[serde(default)]
    pub collective: Collective,
    #[serde(default)]
    pub dtype: Dtype,
    #[serde(default)]
    pub device: Device,
    #[serde(default)]
    pub host: Host,
    /// Innermost first.
    #[serde(default, rename = "level")]
    pub levels: Vec<Level>,
    #[serde(default, rename = "fault")]
    pub faults: Vec<Fault>,
    /// A machine with this section has GPUs.
    #[serde(default)]
    #[schemars(schema_with = "document::schema_of_overrides::<Settings>")]
    pub nccl: Option<Settings>,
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
    /// Puts a what-if on record, so that predictions allow for what their calibration has not seen.
    pub fn note_change(&mut self, key: &str) {
        if !self.changes.iter().any(|known| known == key) {
            self.changes.push(key.into());
        }
    }
}
