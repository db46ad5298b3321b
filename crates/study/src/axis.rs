//! What a study varies.

use collsim_base::{Bytes, Collective, Protocol};
use collsim_collectives::Algorithm;
use collsim_machine::Setting;
use collsim_sim::Placement;
use collsim_workload::trace::Recording;
use collsim_workload::training::{Layout, Workload};
use serde_json::{Value, json};

use crate::failures::Failing;

const TYPICAL_LAYOUTS: usize = 300;

/// The columns of the axes that are no keys of the system.
pub mod column {
    pub const SYSTEM: &str = "system";
    pub const VARIANT: &str = "variant";
    pub const NODES: &str = "nodes";
    pub const RANKS: &str = "ranks";
    pub const SEED: &str = "seed";
    pub const FAILURE: &str = "failure";
    pub const FAULT: &str = "fault";
    pub const PLACEMENT: &str = "placement";
    pub const COLLECTIVE: &str = "collective";
    pub const ALGORITHM: &str = "requested";
    pub const PROTOCOL: &str = "protocol";
    pub const WORKLOAD: &str = "workload";
    pub const PARALLEL: &str = "parallel";
    pub const SIZE: &str = "size_bytes";

    /// Whether its values are ways to do one job. More nodes, or another collective or workload, are another job.
    pub fn is_design_choice(column: &str) -> bool {
        ![NODES, RANKS, SEED, FAILURE, COLLECTIVE, WORKLOAD].contains(&column)
    }

    /// Whether its values are ways to use one machine.
    pub fn is_software(column: &str) -> bool {
        [ALGORITHM, PROTOCOL, PARALLEL].contains(&column)
    }

    /// Whether its values are machines to choose from.
    pub fn is_hardware(column: &str) -> bool {
        is_design_choice(column) && !is_software(column) && ![FAULT, PLACEMENT].contains(&column)
    }
}

pub struct StudyAxis {
    /// As the study file calls it.
    pub key: String,
    pub column: String,
    /// Each with what the column shows for it. Never empty.
    pub choices: Vec<(Value, AxisValue)>,
}

#[derive(strum::EnumTryAs)]
pub enum AxisValue {
    /// An index into the study's systems.
    System(usize),
    Settings(Vec<Setting>),
    Nodes(u32),
    Ranks(u32),
    Seed(u64),
    Failure(Failing),
    Faults(Vec<collsim_machine::Fault>),
    Placement(Placement),
    Collective(Collective),
    Algorithm(Algorithm),
    AllAlgorithms,
    Protocol(Protocol),
    Size(Bytes),
    Workload(Box<Workload>),
    Trace(Box<Recording>),
    /// `None` for all that are valid.
    Layout(Option<Layout>),
}

impl StudyAxis {
    pub fn changes_system(&self) -> bool {
        use AxisValue::{Faults, Nodes, Ranks, Seed, Settings, System};
        matches!(self.choices[0].1, System(_) | Settings(_) | Nodes(_) | Ranks(_) | Seed(_) | Faults(_))
    }

    /// The rows that it multiplies a study by; for `all`, an estimate.
    pub fn breadth(&self) -> usize {
        match self.choices[0].1 {
            AxisValue::AllAlgorithms => Algorithm::all().count() + self.choices.len() - 1,
            AxisValue::Layout(None) => TYPICAL_LAYOUTS,
            _ => self.choices.len(),
        }
    }
}

/// What a column shows for a key's `value`.
pub fn label(value: &toml::Value) -> Value {
    match value {
        toml::Value::String(text) => json!(text),
        toml::Value::Integer(number) => json!(number),
        toml::Value::Float(number) => json!(number),
        other => json!(other.to_string()),
    }
}
