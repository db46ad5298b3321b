use strum::{Display, EnumMessage, IntoStaticStr, VariantArray};

use crate::{Rank, read_by_name};

/// What a group of ranks computes together.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumMessage, IntoStaticStr, VariantArray,
)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Collective {
    #[default]
    AllReduce,
    AllGather,
    ReduceScatter,
    #[strum(to_string = "broadcast", serialize = "bcast")]
    Broadcast,
    Reduce,
    AllToAll,
    /// Each rank sends its buffer to the next.
    SendRecv,
}

read_by_name!(Collective as "collective");

impl Collective {
    /// Whether the buffer is one block for each rank.
    #[doc(hidden)]
    pub fn has_block_per_rank(self) -> bool {
        matches!(self, Self::AllGather | Self::ReduceScatter | Self::AllToAll)
    }

    /// Whether it combines the ranks' elements.
    #[doc(hidden)]
    pub fn reduces(self) -> bool {
        matches!(self, Self::AllReduce | Self::Reduce | Self::ReduceScatter)
    }

    pub fn has_root(self) -> bool {
        matches!(self, Self::Broadcast | Self::Reduce)
    }

    /// Bus bandwidth over algorithm bandwidth, by nccl-tests' convention.
    pub fn bus_factor(self, ranks: Rank) -> f64 {
        let others = f64::from(ranks.saturating_sub(1)) / f64::from(ranks.max(1));
        match self {
            Self::AllReduce => 2.0 * others,
            Self::AllGather | Self::ReduceScatter | Self::AllToAll => others,
            Self::Broadcast | Self::Reduce | Self::SendRecv => 1.0,
        }
    }
}
