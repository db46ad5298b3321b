use crate::{Rank, named_enum};

named_enum! {
    /// What a group of ranks computes together.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum Collective as "collective" {
        #[default]
        AllReduce = "all_reduce",
        AllGather = "all_gather",
        ReduceScatter = "reduce_scatter",
        Broadcast = "broadcast" | "bcast",
        Reduce = "reduce",
        AllToAll = "all_to_all",
        /// Each rank sends its buffer to the next.
        SendRecv = "send_recv",
    }
}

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
