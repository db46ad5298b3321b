//! A communicator that the rows of a tuner file speak of, and what NCCL offers it.

use collsim_nccl::{Communicator, Estimate, Wish};
use collsim_sim::communicator;
use collsim_system::System;
use collsim_terms::{Collective, MAX_SIZE, NcclAlgorithm, Protocol, Rank, Result};
use collsim_units::Bytes;

/// An algorithm and a protocol.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Pair(pub NcclAlgorithm, pub Protocol);

/// As the plugin writes it.
impl std::fmt::Display for Pair {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{},{}", self.0.name().trim_start_matches("nccl-").replace('-', "_"), self.1.name())
    }
}

pub struct Group<'a> {
    pub nodes: u32,
    pub ranks: Rank,
    communicator: Communicator<'a>,
    wish: Wish,
}

impl<'a> Group<'a> {
    pub fn whole(system: &'a System) -> Result<Self> {
        let ranks = system.fabric().ranks();
        Ok(Self::new(system, ranks / system.fabric().tiers()[0].members, ranks, communicator(system, None)?))
    }

    /// One of each size into which a node divides, as for tensor parallelism.
    pub fn inside_a_node(system: &'a System) -> Result<Vec<Self>> {
        let gpus = system.fabric().tiers()[0].members;
        let group = |ranks| Ok(Self::new(system, 1, ranks, communicator(system, Some(&Vec::from_iter(0..ranks)))?));
        (2..=gpus).filter(|&ranks| gpus.is_multiple_of(ranks)).map(group).collect()
    }

    fn new(system: &System, nodes: u32, ranks: Rank, communicator: Communicator<'a>) -> Self {
        Self { nodes, ranks, communicator, wish: Wish { dtype: system.spec().dtype, ..Wish::default() } }
    }

    /// What NCCL's tuner chooses from. A simulation can force others, but the plugin skips a row that names one.
    pub fn enabled(&self, collective: Collective) -> Vec<Pair> {
        // Only RCCL's bundled schedules depend on the size, and they end below this one.
        let estimates = self.communicator.estimates(collective, MAX_SIZE, self.wish).unwrap_or_default();
        estimates.into_iter().filter_map(pair).collect()
    }

    pub fn own_choice(&self, collective: Collective, size: Bytes) -> Option<Pair> {
        pair(self.communicator.choose(collective, size, self.wish).ok()?)
    }
}

/// `None` for what passes the tuner by.
fn pair(estimate: Estimate) -> Option<Pair> {
    (estimate.algorithm != NcclAlgorithm::AllPairs).then_some(Pair(estimate.algorithm, estimate.protocol))
}
