//! The tuner's tables. Latencies are in microseconds and bandwidths in GB/s.

use collsim_base::{NcclAlgorithm, Protocol};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Triples of caps are for one node, two, and more.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Constants {
    pub(super) ring: Latencies,
    pub(super) tree: Latencies,
    pub(super) nvls_latency: f32,
    /// What CollNet adds to that.
    pub(super) nvls_network_latency: f32,
    pub(super) nvls_tree_network_latency: f32,
    pub(super) nvls_efficiency: f32,
    /// For each GPU of a node after the first, once for a node of several, and between nodes.
    pub(super) collnet_chain_latency: [f32; 3],
    pub(super) collnet_direct_latency: [f32; 3],
    /// Of either, with one GPU a node.
    pub(super) collnet_lone_latency: f32,
    pub(super) collnet_direct_share: f32,
    /// For one node. On more it depends on the CPU.
    pub(super) ll_cap: f32,
    pub(super) ll_network_cap_amd: [f32; 2],
    pub(super) ll_network_cap: [f32; 2],
    pub(super) ring_ll128_cap: Cap,
    pub(super) tree_ll128_cap: [f32; 3],
    pub(super) tree_cap: [f32; 3],
    pub(super) nvls_tree_cap: [f32; 2],
    /// How much a ring's Simple latency grows once messages are no longer tiny.
    pub(super) plateau: f32,
    /// The least that a ring's hop costs across nodes, with other CPUs and with AMD's. Simple pays it three times.
    pub(super) proxy_overhead: [f32; 2],
    /// The share of a ring's bandwidth that LL gets.
    pub(super) ring_ll_share: f32,
    /// The same for all-gather, reduce-scatter and broadcast on one node, if it differs.
    pub(super) ring_ll_gather_share: Option<f32>,
    /// The share that LL128 gets with one GPU a node.
    pub(super) ring_ll128_lone_share: f32,
    pub(super) pat_share: f32,
    /// What a ring's cost is multiplied by for one-byte floats on more than 8 ranks, since it rounds at each.
    pub(super) fp8_ring_penalty: f32,
    /// What the network plugin reports for its NICs.
    pub nic_latency: f32,
    /// Factors on the bandwidth by protocol, for sizes from 64 B, doubling. Beyond the last they are 1.
    pub(super) tree_correction: [Vec<f32>; 3],
    /// The same for rings across nodes.
    pub(super) ring_correction: [Vec<f32>; 3],
    /// The same for the NVLS tree, on x86 CPUs.
    pub(super) nvls_tree_correction: Vec<f32>,
    /// RCCL's, in place of all other shares and caps of rings and trees.
    pub(super) shares: Option<Shares>,
    /// What a calibration has inferred of the real library's choices.
    #[serde(default)]
    pub shifts: Vec<Shift>,
}

/// Each for LL, LL128 and Simple.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Latencies {
    pub base: [f32; 3],
    pub nvlink: [f32; 3],
    pub pcie: [f32; 3],
    pub network: [f32; 3],
}

/// One number, or three: for one node, two, and more.
#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(untagged, expecting = "expected one number, or three")]
pub(super) enum Cap {
    Always(f32),
    ByNodes([f32; 3]),
}

/// The share of its paths' bandwidth that each protocol gets, on up to two nodes and on more.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Shares {
    pub ring: [[f32; 3]; 2],
    pub tree: [[f32; 3]; 2],
}

/// Factors on what the tuner expects of one algorithm and protocol. They change what runs, and not how long it takes.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Shift {
    pub algorithm: NcclAlgorithm,
    pub protocol: Protocol,
    /// Whether it holds for jobs on several nodes, or for those on one.
    pub across_nodes: bool,
    pub latency: f64,
    pub bandwidth: f64,
}

impl Shift {
    /// The one that undoes it.
    #[must_use]
    pub fn inverse(self) -> Self {
        Self { latency: 1.0 / self.latency, bandwidth: 1.0 / self.bandwidth, ..self }
    }
}

impl Cap {
    pub fn by_nodes(self) -> [f32; 3] {
        match self {
            Self::Always(cap) => [cap; 3],
            Self::ByNodes(caps) => caps,
        }
    }
}

impl Constants {
    pub fn is_rccl(&self) -> bool {
        self.shares.is_some()
    }

    pub(crate) fn is_sane(&self) -> bool {
        let tables = [&self.ring, &self.tree].into_iter().flat_map(|it| [it.base, it.nvlink, it.pcie, it.network]);
        let mut latencies = tables.chain([self.collnet_chain_latency, self.collnet_direct_latency]).flatten().chain([
            self.nvls_latency,
            self.nvls_network_latency,
            self.nvls_tree_network_latency,
            self.collnet_lone_latency,
            self.nic_latency,
            self.proxy_overhead[0],
            self.proxy_overhead[1],
        ]);
        let single =
            [self.nvls_efficiency, self.collnet_direct_share, self.ll_cap, self.plateau, self.fp8_ring_penalty];
        let lists = [
            &single[..],
            &[self.ring_ll_share, self.ring_ll128_lone_share, self.pat_share],
            self.ring_ll_gather_share.as_slice(),
            &self.ll_network_cap_amd,
            &self.ll_network_cap,
            &self.ring_ll128_cap.by_nodes(),
            &self.tree_ll128_cap,
            &self.tree_cap,
            &self.nvls_tree_cap,
            &self.nvls_tree_correction,
            &self.tree_correction.concat(),
            &self.ring_correction.concat(),
            &self.shares.iter().flat_map(|it| [it.ring, it.tree].concat().concat()).collect::<Vec<_>>(),
        ]
        .concat();
        latencies.all(|latency| latency >= 0.0)
            && lists.into_iter().all(|factor| factor > 0.0)
            && self.shifts.iter().all(|shift| shift.latency > 0.0 && shift.bandwidth > 0.0)
    }
}
