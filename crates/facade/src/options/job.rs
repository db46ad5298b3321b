use std::num::NonZeroU32;

use collsim_system::System;
use collsim_terms::Result;

use super::{SystemOptions, options};
use crate::task::Task;

options! {
    /// How much of a system a job takes, and the luck of its hashes.
    pub struct JobOptions {
        /// Run on so many ranks, the first of the placement; without --nodes the system grows to hold them
        #[arg(long, value_name = "N")]
        pub ranks: Option<NonZeroU32>,
        /// Picks the hash of ecmp; by default 0
        #[arg(long, value_name = "N")]
        pub seed: Option<u64>,
        /// Run so many seeds, and give their mean time with its 5th and 95th percentile
        #[arg(long, value_name = "N")]
        pub seeds: Option<NonZeroU32>,
    }
}

impl JobOptions {
    pub(crate) fn ranks(&self) -> Option<u32> {
        self.ranks.map(NonZeroU32::get)
    }

    pub(crate) fn system(&self, options: &SystemOptions, task: &Task) -> Result<System> {
        let system = options.load_for(self.ranks(), task)?.with_seed(self.seed.unwrap_or(0));
        task.note_idle(&["seed", "seeds"], !system.fabric().hashes(), "where no level routes by ecmp");
        Ok(system)
    }
}
