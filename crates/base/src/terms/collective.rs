use strum::{Display, EnumMessage, IntoStaticStr, VariantArray};

use crate::{Bytes, read_by_name};

/// A participant in a collective, counted from 0.
pub type Rank = u32;

/// The most ranks that a system or a measurement may have.
pub const MAX_RANKS: Rank = 1 << 24;

/// The largest buffer of a call.
pub const MAX_SIZE: Bytes = Bytes(1 << 50);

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
    /// Each rank sends its block to the root.
    Gather,
    /// The root sends each rank its block.
    Scatter,
    /// Each token goes to the ranks of its experts.
    Dispatch,
    /// The experts' results return to their tokens' ranks.
    Combine,
}

read_by_name!(Collective as "collective");

impl Collective {
    /// Those that a size alone describes.
    #[doc(hidden)]
    pub const OF_BUFFERS: &[Self] = Self::ALL.split_at(Self::Dispatch as usize).0;

    /// Whether it moves tokens as a [`Gating`](crate::Gating) routes them.
    #[doc(hidden)]
    pub fn is_of_experts(self) -> bool {
        matches!(self, Self::Dispatch | Self::Combine)
    }

    /// Whether the buffer is one block for each rank.
    #[doc(hidden)]
    pub fn has_block_per_rank(self) -> bool {
        matches!(self, Self::AllGather | Self::ReduceScatter | Self::AllToAll | Self::Gather | Self::Scatter)
    }

    /// Whether each block has one sender and one receiver, so that a library runs it as plain sends and receives.
    #[doc(hidden)]
    pub fn is_point_to_point(self) -> bool {
        matches!(self, Self::AllToAll | Self::SendRecv | Self::Gather | Self::Scatter)
    }

    /// Whether it combines the ranks' elements.
    #[doc(hidden)]
    pub fn reduces(self) -> bool {
        matches!(self, Self::AllReduce | Self::Reduce | Self::ReduceScatter)
    }

    pub fn has_root(self) -> bool {
        matches!(self, Self::Broadcast | Self::Reduce | Self::Gather | Self::Scatter)
    }

    /// Bus bandwidth over algorithm bandwidth, by nccl-tests' convention.
    pub fn bus_factor(self, ranks: Rank) -> f64 {
        let others = f64::from(ranks.saturating_sub(1)) / f64::from(ranks.max(1));
        match self {
            Self::AllReduce => 2.0 * others,
            Self::AllGather | Self::ReduceScatter | Self::AllToAll | Self::Gather | Self::Scatter => others,
            Self::Dispatch | Self::Combine => others,
            Self::Broadcast | Self::Reduce | Self::SendRecv => 1.0,
        }
    }
}
