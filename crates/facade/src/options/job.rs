use std::num::NonZeroU32;

use collsim_base::{Fidelity, Rank, Result};
use collsim_machine::System;
use collsim_sim::Options;

use super::{Effort, SystemOptions, options};
use crate::task::{Input, Task};

/// What an estimate of a job's graph is, and how far it has been held against exact runs.
pub fn as_footprints(ranks: Rank) -> String {
    let accuracy = match ranks {
        ..=256 => "on training steps that has been within 2% of --fidelity exact on average, and 9% at worst",
        _ => "that has been compared with --fidelity exact only on up to 256 ranks",
    };
    format!("`estimated` times take each collective as one transfer; {accuracy}")
}

/// The figures are those of `docs/how-it-works/packets.md`.
pub const WOULD_QUEUE: &str = "links between switches are full, so queues would form: in such cases packets have taken 4 to 40% \
    longer than flows, and a small message beside them can be off severalfold; try --fidelity packets";

options! {
    /// How much of a system a job takes, its luck, and how exactly it is run.
    pub struct JobOptions {
        /// Run on only this many ranks (GPUs or chips), the first of the placement; without --nodes the system grows to hold them
        #[arg(long, value_name = "N", alias = "gpus")]
        pub ranks: Option<NonZeroU32>,
        /// Decides all that is left to chance: ECMP hashes, random faults, shuffled nodes and packets' paths; by default 0
        #[arg(long, value_name = "N")]
        pub seed: Option<u64>,
        /// Run so many seeds, and give their mean time with its 5th and 95th percentile
        #[arg(long, value_name = "N")]
        pub seeds: Option<NonZeroU32>,
        /// How closely to simulate: `exact` runs every message, `estimated` scales up from a smaller job, `auto` (the
        /// default) is exact unless that would take more than a second or two, and `packets` adds queues and congestion control
        #[arg(long)]
        pub fidelity: Option<Fidelity>,
    }
}

impl JobOptions {
    pub(crate) fn ranks(&self) -> Option<u32> {
        self.ranks.map(NonZeroU32::get)
    }

    pub(crate) fn options<'a>(&self, effort: &Effort, task: &'a Task) -> Result<Options<'a>> {
        let is_estimated = self.fidelity == Some(Fidelity::Estimated);
        task.refuse(&["no_shortcuts"], is_estimated, "on an estimate: it needs an exact run")?;
        task.note_idle(&["no_shortcuts"], self.has_packets(), "on packets, which take none");
        Ok(Options { fidelity: self.fidelity.unwrap_or_default(), seeds: self.seeds, ..effort.options(task) })
    }

    pub(crate) fn has_packets(&self) -> bool {
        self.fidelity == Some(Fidelity::Packets)
    }

    /// Says what the `fidelities` of the results mean, unless all are exact as expected.
    pub(crate) fn label(&self, fidelities: impl Iterator<Item = Fidelity> + Clone, task: &Task) {
        task.notes(fidelities.clone().any(|it| it == Fidelity::Estimated).then_some(
            "`estimated` times are scaled up from a smaller job, and are typically within a few percent of --fidelity exact",
        ));
        let is_overruled =
            self.fidelity == Some(Fidelity::Estimated) && fidelities.into_iter().any(|it| it == Fidelity::Exact);
        let why = "on rows marked `exact`: only large rings, NCCL's trees and exchanges among all ranks have estimates";
        task.note_idle(&["fidelity"], is_overruled, why);
    }

    pub(crate) fn system(&self, options: &SystemOptions, placement: Option<&Input>, task: &Task) -> Result<System> {
        Ok(self.seeded(options.load_for(self.ranks(), task)?, placement, task))
    }

    pub(crate) fn seeded(&self, system: System, placement: Option<&Input>, task: &Task) -> System {
        let system = system.with_seed(self.seed.unwrap_or(0));
        let is_shuffled = placement.and_then(Input::name) == Some("shuffled");
        let varies = system.fabric().depends_on_seed() || is_shuffled || self.has_packets();
        task.note_idle(
            &["seed", "seeds"],
            !varies,
            "where no level routes by ecmp, and no fault or placement is random",
        );
        system
    }
}
