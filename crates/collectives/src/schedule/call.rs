//! What a schedule is made for.

use collsim_base::{Bytes, Collective, Rank};

/// One call of a collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CollectiveCall {
    pub collective: Collective,
    pub ranks: Rank,
    /// The whole buffer: all blocks, for a collective that has one for each rank.
    pub size: Bytes,
    pub root: Rank,
}

impl CollectiveCall {
    pub fn new(collective: Collective, ranks: Rank, size: Bytes, root: Rank) -> Self {
        Self { collective, ranks, size, root }
    }

    /// Whether results usually replace the input.
    pub fn is_in_place(&self) -> bool {
        !self.collective.is_point_to_point()
    }
}
