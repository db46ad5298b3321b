//! A checked fabric.

use collsim_base::Rank;

use super::fault::Faults;
use crate::fabric::tier::Tier;

/// Levels and faults that have been checked against each other.
#[derive(Clone, Debug)]
pub struct Fabric {
    pub(super) tiers: Vec<Tier>,
    pub(super) faults: Faults,
    /// Picks the hash of `ecmp`.
    pub seed: u64,
}

impl Fabric {
    /// Innermost first.
    pub fn tiers(&self) -> &[Tier] {
        &self.tiers
    }

    pub fn ranks(&self) -> Rank {
        self.tiers.last().map_or(1, Tier::group_ranks)
    }

    /// The copies of the innermost level or, where there is no other, its members.
    pub fn nodes(&self) -> u32 {
        self.ranks() / self.tiers.get(1).map_or(1, |above| above.member_ranks)
    }

    pub fn has_faults(&self) -> bool {
        !self.faults.listed.is_empty()
    }
}
