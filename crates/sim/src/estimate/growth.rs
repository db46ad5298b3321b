//! The kinds of schedule that have an estimate, and how the time of each grows with its job.

use collsim_system::System;
use collsim_terms::Collective;

use crate::plan::Job;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Growth {
    /// In proportion to its steps, while its blocks keep their size.
    Ring,
    /// All-to-all: in proportion to a rank's peers, likewise.
    Exchange,
    /// By what each level adds, while the buffer keeps its size.
    Tree,
    /// A pipeline along a ring: by what each node adds, likewise.
    Chain,
}

impl Growth {
    pub fn of(system: &System, job: &Job) -> Option<Self> {
        let (call, has_nodes) = (job.plan.schedule.call, system.fabric().tiers().len() > 1);
        let growth = match (job.plan.algorithm.as_str(), call.collective) {
            _ if job.plan.is_custom || (job.plan.nccl.is_some() && !has_nodes) => return None,
            ("nccl" | "direct", Collective::AllToAll) => Self::Exchange,
            ("nccl-ring", collective) if collective.has_root() => Self::Chain,
            ("nccl-ring" | "ring" | "bidirectional-ring", collective) if !collective.has_root() => Self::Ring,
            ("nccl-tree" | "nccl-nvls-tree", _) => Self::Tree,
            _ => return None,
        };
        let least = if job.plan.nccl.is_some() { 2 * system.fabric().tiers()[0].members } else { 0 };
        (call.ranks > least.max(16)).then_some(growth)
    }

    pub fn keeps_blocks(self) -> bool {
        matches!(self, Self::Ring | Self::Exchange)
    }
}
