//! The `[nccl]` section of a system, with the defaults of its version and GPU generation filled in.

use std::num::NonZeroU8;

use collsim_base::{Bandwidth, Bytes, Collective, Error, Result, Time, read_by_name};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumMessage, IntoStaticStr, VariantArray};

use crate::fused::{FusedKernel, FusedSettings};
use crate::nccl::release::Rules;
use crate::nccl::{Constants, Environment, KernelCosts, KernelFamily, NcclVersion};

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The GPU's generation, which supplies the defaults of this table: `v100`, `a100` (the default), `h100`, `b200`,
    /// `gb200`, `mi300x` and so on.
    pub gpu: String,
    /// The NCCL release whose rules hold. By default it is 2.22.3, or 2.30.7 on Blackwell. "2.28" means the last
    /// release of that series.
    pub version: NcclVersion,
    /// The CPU's maker, which NCCL's tuner takes into account.
    pub cpu: Cpu,
    /// False where the GPUs of a node talk over PCIe.
    pub nvlink: bool,
    /// How a GPU reaches its NIC: through a PCIe switch, through the CPU, or over Grace's link (`c2c`).
    pub nic_path: NicPath,
    /// The number of channels, in place of what NCCL's search of the topology would find.
    pub channels: Option<NonZeroU8>,
    /// The rate that the tuner expects of a channel, in place of what that search would find.
    pub channel_speed: Option<Bandwidth>,
    /// What each channel after the first adds to the start of a kernel.
    pub channel_launch: Time,
    /// Larger jobs wait for the slowest of more messages. Each doubling of the nodes beyond two adds this share to
    /// `network_latency`. By default it is 0.05.
    pub jitter: f64,
    /// The share that each such doubling adds to the time in which trees and sends hand their messages to the NICs. By
    /// default it is 0.04.
    pub stalls: f64,
    /// NCCL's environment variables. `--set` and `--env` take them without a prefix.
    #[serde(default)]
    pub env: Environment,
    /// The rules that differ between NCCL's releases. A key here overrides `version`.
    pub rules: Rules,
    /// The constants of NCCL's search for channels.
    pub search: ChannelSearch,
    /// The constants of NCCL's tuner.
    pub tuner: Constants,
    /// The costs of kernels with the LL protocol.
    pub ll: KernelCosts,
    /// The costs of kernels with the LL128 protocol.
    pub ll128: KernelCosts,
    /// The costs of rings and trees with the Simple protocol.
    pub simple: KernelCosts,
    /// The costs of NVLS kernels.
    pub nvls: KernelCosts,
    /// The costs of CollNet direct, and of RCCL's all-pairs with the Simple protocol.
    pub direct: KernelCosts,
    /// The costs of sends and receives, and so of all-to-all.
    pub p2p: KernelCosts,
    /// The costs of kernels that run without NCCL: expert traffic, and one-shot and two-shot all-reduce.
    pub fused: FusedSettings,
}

impl Settings {
    /// Finds a value that is of the right type and still cannot be, and gives its key.
    pub fn check(&self) -> Result<(), (&'static str, Error)> {
        let search = &self.search;
        let speeds = search.node_speeds.iter().chain(&search.network_speeds);
        if !speeds.chain([&search.link_share]).all(|&value| value > 0.0 && value.is_finite()) {
            return Err(("search", Error::new("the search's speeds and link share must be above 0")));
        }
        if !self.tuner.is_sane() {
            return Err(("tuner", Error::new("the tuner's latencies must not be negative, and the rest above 0")));
        }
        if KernelFamily::VARIANTS.iter().filter_map(|&it| self.costs(it).efficiency).any(|it| !(it > 0.0 && it <= 1.0))
        {
            return Err(("nvls.efficiency", Error::new("an efficiency must be above 0 and at most 1")));
        }
        if !FusedKernel::VARIANTS.iter().map(|&it| self.fused.costs(it).efficiency).all(|it| it > 0.0 && it <= 1.0) {
            return Err(("fused", Error::new("an efficiency must be above 0 and at most 1")));
        }
        let shares = [("jitter", self.jitter), ("stalls", self.stalls), ("rules.joined_gap", self.rules.joined_gap)];
        if let Some((key, _)) = shares.into_iter().find(|(_, share)| !(0.0..=1.0).contains(share)) {
            return Err((key, Error::new("a share must be between 0 and 1")));
        }
        let chunks = search.nvls_plans.iter().map(|plan| plan.chunk).chain([self.rules.network_send_chunk]);
        if chunks.into_iter().any(|chunk| !(Bytes::kib(1)..=Bytes::gib(1)).contains(&chunk)) {
            return Err(("search", Error::new("a chunk must be between 1 KiB and 1 GiB")));
        }
        self.env.algorithms(Collective::AllReduce, &self.rules).map_err(|error| ("env.NCCL_ALGO", error))?;
        self.env.protocols(Collective::AllReduce, &self.rules).map_err(|error| ("env.NCCL_PROTO", error))?;
        Ok(())
    }

    pub fn costs(&self, kernel: KernelFamily) -> KernelCosts {
        match kernel {
            KernelFamily::Ll => self.ll,
            KernelFamily::Ll128 => self.ll128,
            KernelFamily::Simple => self.simple,
            KernelFamily::Nvls => self.nvls,
            KernelFamily::Direct => self.direct,
            KernelFamily::PeerToPeer => self.p2p,
        }
    }

    pub fn costs_mut(&mut self, kernel: KernelFamily) -> &mut KernelCosts {
        match kernel {
            KernelFamily::Ll => &mut self.ll,
            KernelFamily::Ll128 => &mut self.ll128,
            KernelFamily::Simple => &mut self.simple,
            KernelFamily::Nvls => &mut self.nvls,
            KernelFamily::Direct => &mut self.direct,
            KernelFamily::PeerToPeer => &mut self.p2p,
        }
    }

    /// Whether a GPU may send through the NIC of a neighbour.
    pub(crate) fn relays(&self) -> bool {
        self.rules.has_pxn && self.nvlink && self.nic_path != NicPath::Cpu && self.env.pxn_disable.unwrap_or(0) == 0
    }
}

/// What the channel search knows of a GPU generation. Speeds are in GB/s, fastest first.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChannelSearch {
    /// The share of a GPU link's nominal rate that the search counts on.
    pub link_share: f64,
    pub node_speeds: Vec<f64>,
    pub network_speeds: Vec<f64>,
    /// More than four paths slower than 50 GB/s are not split in two.
    pub keeps_many_paths: bool,
    /// Across nodes, fewer than 16 fast channels are doubled.
    pub doubles_fast_channels: bool,
    pub ll128: bool,
    /// 0 where the switch cannot reduce.
    pub nvls_channels: u8,
    /// For NVLS across nodes; the first that fits the machine holds.
    pub nvls_plans: Vec<NvlsPlan>,
    /// Where RCCL passes its tuner by.
    pub all_pairs: AllPairs,
}

/// What is absent fits every machine.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NvlsPlan {
    pub nodes_from: Option<u32>,
    pub gpus_up_to: Option<u32>,
    /// The speed that the search gives a NIC.
    pub nic_from: Option<f64>,
    pub nic_path: Option<NicPath>,
    /// By default, as on one node.
    pub channels: Option<NonZeroU8>,
    /// The largest.
    pub chunk: Bytes,
}

/// The all-reduces on one node that run as `rccl-all-pairs`.
#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AllPairs {
    /// 0 where the library has no such schedules.
    pub gpus: u32,
    /// The least and the greatest.
    pub sizes: [Bytes; 2],
    /// From here on it uses Simple, and below LL.
    pub simple_from: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Cpu {
    Intel,
    Amd,
    Arm,
}

read_by_name!(Cpu as "CPU vendor");

/// How a GPU reaches the NIC next to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum NicPath {
    #[strum(to_string = "pcie-switch")]
    PcieSwitch,
    /// Through the CPU's PCIe, which rules out PXN and, by default, LL128 between nodes.
    Cpu,
    /// Over Grace's link.
    C2c,
}

read_by_name!(NicPath as "path to a NIC");
