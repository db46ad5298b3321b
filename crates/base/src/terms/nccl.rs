use strum::{Display, EnumMessage, IntoStaticStr, VariantArray};

use crate::Collective::{self, AllGather, AllReduce, Broadcast, Reduce, ReduceScatter};
use crate::read_by_name;

/// NCCL's algorithms, in the order in which its tuner tries them.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumMessage, IntoStaticStr, VariantArray,
)]
pub enum NcclAlgorithm {
    #[strum(to_string = "nccl-tree", serialize = "tree")]
    Tree,
    #[strum(to_string = "nccl-ring", serialize = "ring")]
    Ring,
    #[strum(to_string = "nccl-collnet-direct", serialize = "collnet-direct")]
    CollnetDirect,
    #[strum(to_string = "nccl-collnet-chain", serialize = "collnet-chain")]
    CollnetChain,
    #[strum(to_string = "nccl-nvls", serialize = "nvls")]
    Nvls,
    #[strum(to_string = "nccl-nvls-tree", serialize = "nvls-tree")]
    NvlsTree,
    #[strum(to_string = "nccl-pat", serialize = "pat")]
    Pat,
    /// RCCL's, which passes its tuner by.
    #[strum(to_string = "rccl-all-pairs", serialize = "all-pairs")]
    AllPairs,
}

read_by_name!(NcclAlgorithm as "NCCL algorithm");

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

/// How NCCL signals that data has arrived.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumMessage, IntoStaticStr, VariantArray,
)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Protocol {
    Ll,
    Ll128,
    Simple,
}

read_by_name!(Protocol as "protocol");
