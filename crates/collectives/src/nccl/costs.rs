//! What NCCL's kernels cost on a machine. These are the values that calibration fits; the tuner never sees them.

use collsim_base::{Bandwidth, Bytes, NcclAlgorithm, Protocol, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

/// What one family of NCCL's kernels costs. A calibration fits these keys, and NCCL's tuner never sees them.
#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KernelCosts {
    /// The time from the start of the kernel to its first step.
    pub launch: Time,
    /// The fixed time of one step, for its flags, fences and barriers.
    pub step: Time,
    /// The time from the last byte of a Simple message inside a node until the receiver sees its flag. The sender does
    /// not wait for it.
    #[serde(default)]
    pub fence: Time,
    /// A kernel moves the first bytes of a step more slowly than the rest. A ring's step pays this time for that if it moves
    /// at least `ramp_size`, and in proportion if it moves less.
    #[serde(default)]
    pub ramp: Time,
    /// The size from which a step pays all of `ramp`.
    #[serde(default)]
    pub ramp_size: Bytes,
    /// What a tree's step costs more than a ring's.
    #[serde(default)]
    pub tree_step: Time,
    /// The rate at which one channel moves payload.
    pub bandwidth: Bandwidth,
    /// That rate for one direction of a tree, which has only some of the channel's threads. By default it is
    /// `bandwidth`.
    pub tree_bandwidth: Option<Bandwidth>,
    /// The time that a step takes for each peer after the first, such as a tree's second child.
    #[serde(default)]
    pub peer_step: Time,
    /// The rate at which a step serves each such further peer.
    pub peer_bandwidth: Option<Bandwidth>,
    /// The share of a GPU's link rate that all channels together get when a switch does the summing.
    pub efficiency: Option<f64>,
    /// What the proxy threads and the NICs add to the latency of a message between nodes.
    pub network_latency: Time,
    /// The time in which a sender hands a message to its proxy thread.
    #[serde(default)]
    pub network_step: Time,
    /// The further time for a payload above `eager_size`, which must wait for its receiver's consent.
    #[serde(default)]
    pub rendezvous: Time,
    /// The largest payload that is sent without that wait.
    #[serde(default)]
    pub eager_size: Bytes,
    /// The rate at which one channel hands payload to a NIC.
    pub network_bandwidth: Bandwidth,
    /// How long a message waits for each other one that its NIC is handed at the same time.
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
