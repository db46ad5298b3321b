//! The options that messages refer to.

use std::fmt;

use strum::{IntoStaticStr, VariantArray};

/// Displays as its flag on the command line.
#[derive(Clone, Copy, Debug, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum OptionName {
    Collective,
    Column,
    Domain,
    Explain,
    Fidelity,
    Force,
    GlobalBatch,
    Gpu,
    Groups,
    HoldOut,
    MaxConnections,
    MaxFlows,
    Merge,
    NoShortcuts,
    Nodes,
    Out,
    Parallel,
    Ranks,
    Sbatch,
    Sequence,
    Set,
    Shard,
    Slurm,
    System,
    Tokens,
    Trace,
    Workload,
}

impl OptionName {
    pub const ALL: &[Self] = Self::VARIANTS;
}

impl fmt::Display for OptionName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "--{}", <&str>::from(self))
    }
}
