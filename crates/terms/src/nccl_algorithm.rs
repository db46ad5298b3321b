use crate::Collective::{self, AllGather, AllReduce, Broadcast, Reduce, ReduceScatter};
use crate::named_enum;

named_enum! {
    /// NCCL's algorithms, in the order in which its tuner tries them.
    pub enum NcclAlgorithm as "NCCL algorithm" {
        Tree = "nccl-tree" | "tree",
        Ring = "nccl-ring" | "ring",
        CollnetDirect = "nccl-collnet-direct" | "collnet-direct",
        CollnetChain = "nccl-collnet-chain" | "collnet-chain",
        Nvls = "nccl-nvls" | "nvls",
        NvlsTree = "nccl-nvls-tree" | "nvls-tree",
        Pat = "nccl-pat" | "pat",
        /// RCCL's, which passes its tuner by.
        AllPairs = "rccl-all-pairs" | "all-pairs",
    }
}

impl NcclAlgorithm {
    pub fn collectives(self) -> &'static [Collective] {
        match self {
            Self::Tree | Self::CollnetDirect | Self::CollnetChain | Self::NvlsTree | Self::AllPairs => &[AllReduce],
            Self::Ring => &[AllReduce, AllGather, ReduceScatter, Broadcast, Reduce],
            Self::Nvls => &[AllReduce, AllGather, ReduceScatter],
            Self::Pat => &[AllGather, ReduceScatter],
        }
    }

    pub fn summary(self) -> &'static str {
        match self {
            Self::Tree => "NCCL's double binary tree between nodes, with a chain inside each",
            Self::Ring => "NCCL's rings, one for each channel",
            Self::CollnetDirect => "The network's switches sum (SHARP); a node's GPUs exchange with those at its NICs",
            Self::CollnetChain => "The network's switches sum (SHARP), with a chain inside each node",
            Self::Nvls => "Reduction and multicast in a node's NVSwitch; between nodes, the network's switches sum",
            Self::AllPairs => "RCCL's direct reduce-scatter and all-gather on one node",
            Self::NvlsTree => "NVLS inside each node, double binary trees between them",
            Self::Pat => "NCCL's parallel aggregated trees, for one GPU a node",
        }
    }
}
