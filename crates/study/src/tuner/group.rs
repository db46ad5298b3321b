//! A communicator that the rows of a tuner file speak of, and what NCCL offers it.

use collsim_base::{Bytes, Collective, MAX_SIZE, NcclAlgorithm, Protocol, Rank, Result};
use collsim_collectives::nccl::{NcclCommunicator, TunerEstimate, Wish};
use collsim_machine::System;
use collsim_sim::communicator;

/// An algorithm and a protocol.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TunerChoice(pub NcclAlgorithm, pub Protocol);

/// The least and the greatest size that run a pair.
pub type Range = (u64, u64, TunerChoice);

impl TunerChoice {
    /// Whether it needs no special hardware, and serves every type and operator.
    pub fn is_plain(self) -> bool {
        matches!(self.0, NcclAlgorithm::Ring | NcclAlgorithm::Tree)
    }
}

/// As the plugin writes it.
impl std::fmt::Display for TunerChoice {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{},{}", self.0.name().trim_start_matches("nccl-").replace('-', "_"), self.1.name())
    }
}

pub struct TunerGroup<'a> {
    pub nodes: u32,
    pub ranks: Rank,
    communicator: NcclCommunicator<'a>,
    wish: Wish,
}

impl<'a> TunerGroup<'a> {
    pub fn whole(system: &'a System) -> Result<Self> {
        let ranks = system.fabric().ranks();
        Ok(Self::new(system, ranks / system.fabric().tiers()[0].members, ranks, communicator(system, None)?))
    }

    /// Those that take the same share of each of the first `nodes`, as tensor, data and pipeline parallelism do.
    pub fn across(nodes: u32, system: &'a System) -> Result<Vec<Self>> {
        let gpus = system.fabric().tiers()[0].members;
        let group = |share: u32| {
            // Within a node the ranks are neighbours, and across nodes they are what such groups leave.
            let stride = if nodes == 1 { 1 } else { gpus / share };
            let ranks = Vec::from_iter((0..nodes * share).map(|rank| rank * stride));
            Ok(Self::new(system, nodes, nodes * share, communicator(system, Some(&ranks))?))
        };
        (1..=gpus).filter(|&share| gpus.is_multiple_of(share) && nodes * share > 1).map(group).collect()
    }

    fn new(system: &System, nodes: u32, ranks: Rank, communicator: NcclCommunicator<'a>) -> Self {
        Self { nodes, ranks, communicator, wish: Wish { dtype: system.spec().dtype, ..Wish::default() } }
    }

    /// What NCCL's tuner chooses from. A simulation can force others, but the plugin skips a row that names one.
    pub fn enabled(&self, collective: Collective) -> Vec<TunerChoice> {
        // Only RCCL's bundled schedules depend on the size, and they end below this one.
        let estimates = self.communicator.estimates(collective, MAX_SIZE, self.wish).unwrap_or_default();
        estimates.into_iter().filter_map(pair).collect()
    }

    pub fn own_choices(&self, collective: Collective) -> Vec<Range> {
        ranges(|size| pair(self.communicator.choose(collective, size, self.wish).ok()?))
    }

    /// What NCCL expects to be fastest of the plain pairs.
    pub fn plain_choices(&self, collective: Collective) -> Vec<Range> {
        ranges(|size| {
            let mut estimates = self.communicator.estimates(collective, size, self.wish).ok()?;
            estimates.retain(|&it| pair(it).is_some_and(TunerChoice::is_plain));
            pair(TunerEstimate::best(&estimates, &[])?)
        })
    }
}

/// Where `choice` holds which pair. It is asked at doubling sizes, and then bisected to the byte.
fn ranges(choice: impl Fn(Bytes) -> Option<TunerChoice>) -> Vec<Range> {
    let (mut ranges, mut least, mut known, mut current) = (Vec::new(), 0, 1, choice(Bytes(1)));
    for size in (1..=MAX_SIZE.0.ilog2()).map(|power| 1 << power) {
        while choice(Bytes(size)) != current {
            let mut other = size;
            while known + 1 < other {
                let middle = u64::midpoint(known, other);
                *(if choice(Bytes(middle)) == current { &mut known } else { &mut other }) = middle;
            }
            ranges.extend(current.map(|pair| (least, known, pair)));
            (least, known, current) = (other, other, choice(Bytes(other)));
        }
        known = size;
    }
    ranges.extend(current.map(|pair| (least, u64::MAX, pair)));
    ranges
}

/// `None` for what passes the tuner by.
fn pair(estimate: TunerEstimate) -> Option<TunerChoice> {
    (estimate.algorithm != NcclAlgorithm::AllPairs).then_some(TunerChoice(estimate.algorithm, estimate.protocol))
}
