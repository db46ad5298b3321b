//! What an algorithm may know of the machine.

use collsim_base::{Bandwidth, Rank, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The levels of a machine, innermost first. Ranks count innermost level first and first dimension first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hierarchy {
    pub tiers: Vec<HierarchyLevel>,
    /// What a message costs a rank, whatever its size.
    pub overhead: Time,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HierarchyLevel {
    /// Whether the last member of a line is far from the first, as on a mesh.
    pub has_ends: bool,
    /// The shape of a mesh or torus; otherwise one dimension.
    pub dimensions: Vec<u32>,
    /// The rank, counted within a member, that has the member's first port on this level.
    pub port: Rank,
    /// On a twisted torus, for each dimension, the next member after each. Otherwise empty.
    pub successors: Vec<Vec<u32>>,
    /// The members from neighbour to neighbour, where `dimensions` do not give such an order.
    pub cycle: Option<Vec<u32>>,
    /// That which the system names.
    pub algorithm: Option<LevelAlgorithm>,
    /// `None` where they follow no simple rule.
    pub links: Option<LevelLinks>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LevelLinks {
    pub join: Join,
    /// For each dimension: a rank's share of one link while all ranks send, and the latency to the next member.
    pub along: Vec<(Bandwidth, Time)>,
}

/// What a member has links to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Join {
    Neighbours,
    Switch,
    AllOthers,
}

/// What `hierarchical` runs along each dimension of a level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LevelAlgorithm {
    Ring,
    Direct,
    /// Off a power of two, it divides by each prime factor in turn.
    HalvingDoubling,
}

/// One dimension of one level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LevelAxis {
    pub level: usize,
    pub dimension: usize,
    pub has_ends: bool,
    pub width: u32,
    /// The difference in rank between neighbours.
    pub stride: u32,
}

impl HierarchyLevel {
    pub fn new(has_ends: bool, dimensions: Vec<u32>, port: Rank) -> Self {
        Self { has_ends, dimensions, port, successors: Vec::new(), cycle: None, algorithm: None, links: None }
    }

    pub fn members(&self) -> u32 {
        self.dimensions.iter().product()
    }
}

impl Hierarchy {
    pub fn new(tiers: Vec<HierarchyLevel>) -> Self {
        Self { tiers, overhead: Time::ZERO }
    }

    /// Ranks behind one switch.
    pub fn flat(ranks: Rank) -> Self {
        Self::new(vec![HierarchyLevel::new(false, vec![ranks], 0)])
    }

    pub fn ranks(&self) -> Rank {
        self.tiers.iter().map(HierarchyLevel::members).product()
    }

    /// How the members along `axis` are joined, with a rank's rate and the latency.
    pub(crate) fn links_along(&self, axis: LevelAxis) -> Option<(Join, Bandwidth, Time)> {
        let links = self.tiers[axis.level].links.as_ref()?;
        links.along.get(axis.dimension).map(|&(rate, latency)| (links.join, rate, latency))
    }

    /// The dimensions of all levels that are wider than one, innermost first.
    pub fn axes(&self) -> Vec<LevelAxis> {
        let (mut axes, mut stride) = (Vec::new(), 1);
        for (level, tier) in self.tiers.iter().enumerate() {
            for (dimension, &width) in tier.dimensions.iter().enumerate().filter(|&(_, &width)| width > 1) {
                axes.push(LevelAxis { level, dimension, has_ends: tier.has_ends, width, stride });
                stride *= width;
            }
        }
        axes
    }
}

impl LevelAxis {
    pub fn position(self, rank: Rank) -> u32 {
        rank / self.stride % self.width
    }

    /// The rank at `position` on `rank`'s line along this axis.
    pub fn at(self, rank: Rank, position: u32) -> Rank {
        rank - self.position(rank) * self.stride + position * self.stride
    }

    /// The rank `steps` further along this axis, wrapping round.
    pub fn shifted(self, rank: Rank, steps: i64) -> Rank {
        self.at(rank, (i64::from(self.position(rank)) + steps).rem_euclid(self.width.into()) as u32)
    }
}
