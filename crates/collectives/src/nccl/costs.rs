//! What NCCL's kernels cost on a machine. These are the values that calibration fits; the tuner never sees them.

use collsim_base::{Bandwidth, Bytes, NcclAlgorithm, Protocol, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KernelCosts {
    /// From the start of the kernel to its first step.
    pub launch: Time,
    /// Flags, fences and barriers of one step.
    pub step: Time,
    /// From the last byte of a Simple message inside a node until its flag is set, while the sender goes on.
    #[serde(default)]
    pub fence: Time,
    /// What a ring's step costs more if it moves at least `ramp_size`, and in proportion for less: until the threads'
    /// loads overlap, bytes come slower than at `bandwidth`.
    #[serde(default)]
    pub ramp: Time,
    #[serde(default)]
    pub ramp_size: Bytes,
    /// What a tree's step costs more, with its several peers.
    #[serde(default)]
    pub tree_step: Time,
    /// The payload that one channel moves.
    pub bandwidth: Bandwidth,
    /// The same for one direction of a tree, which has only some of the channel's threads. By default, the same.
    pub tree_bandwidth: Option<Bandwidth>,
    /// Each peer after the first that a step serves takes `peer_step`, and its bytes at `peer_bandwidth`.
    #[serde(default)]
    pub peer_step: Time,
    pub peer_bandwidth: Option<Bandwidth>,
    /// The share of a GPU's links that all channels together get of a switch that reduces.
    pub efficiency: Option<f64>,
    /// What the proxy threads and NICs add to a message between nodes.
    pub network_latency: Time,
    /// What handing a message to the proxy costs its sender.
    #[serde(default)]
    pub network_step: Time,
    /// What that costs more for a payload above `eager_size`, which waits for its receiver's consent.
    #[serde(default)]
    pub rendezvous: Time,
    #[serde(default)]
    pub eager_size: Bytes,
    /// The payload that one channel hands to a NIC.
    pub network_bandwidth: Bandwidth,
    /// What a message waits for each other one that its NIC is handed at the same time.
    pub network_gap: Time,
}

/// A family of kernels with its own [`KernelCosts`], named as its table in a system file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum KernelFamily {
    Ll,
    Ll128,
    Simple,
    Nvls,
    /// Collectives in which a GPU exchanges with all others of its node at once.
    Direct,
    #[strum(to_string = "p2p")]
    PeerToPeer,
}

impl KernelFamily {
    pub(crate) fn of(algorithm: NcclAlgorithm, protocol: Protocol) -> Self {
        match (algorithm, protocol) {
            (NcclAlgorithm::Nvls | NcclAlgorithm::NvlsTree, _) => Self::Nvls,
            (_, Protocol::Ll) => Self::Ll,
            (_, Protocol::Ll128) => Self::Ll128,
            (NcclAlgorithm::CollnetDirect | NcclAlgorithm::AllPairs, _) => Self::Direct,
            _ => Self::Simple,
        }
    }
}
