//! The inside of one machine: its GPUs, how they are joined, and its NICs.

pub mod nccl_xml;
pub mod nvidia_smi;

use collsim_base::Bandwidth;

/// Of GPUs and NICs together.
const MOST_DEVICES: usize = 512;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeTopology {
    /// At least 1. GPUs are numbered from 0.
    pub gpus: u32,
    /// As NCCL writes it: 80 for 8.0.
    pub compute_capability: Option<u32>,
    /// As RCCL writes it, such as `gfx942`.
    pub architecture: Option<String>,
    pub interconnect: Interconnect,
    /// Of the slowest GPU's PCIe link.
    pub pcie_bandwidth: Option<Bandwidth>,
    pub nics: Vec<Nic>,
    /// As the CPU gives it, such as `GenuineIntel`.
    pub cpu_vendor: Option<String>,
}

/// How the GPUs reach each other. Bandwidths are NCCL's effective ones, for one link and direction.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Interconnect {
    NvSwitch {
        links_per_gpu: u32,
        link_bandwidth: Option<Bandwidth>,
    },
    /// Pairs that are not listed have only PCIe.
    Direct {
        kind: LinkKind,
        pairs: Vec<GpuPair>,
        link_bandwidth: Option<Bandwidth>,
    },
    PcieOnly,
    /// The file describes the PCIe tree and nothing else.
    #[default]
    Unstated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkKind {
    NvLink,
    Xgmi,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GpuPair {
    /// The lower number first.
    pub gpus: [u32; 2],
    pub links: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Nic {
    /// Of its network port.
    pub bandwidth: Option<Bandwidth>,
    /// GPUs that are equally near take turns.
    pub nearest_gpu: u32,
    pub distance: Distance,
}

/// What lies between two PCIe devices, nearest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Distance {
    /// `PIX`
    OneBridge,
    /// `PXB`
    SeveralBridges,
    /// `PHB`
    HostBridge,
    /// `NODE`
    SameNumaNode,
    /// `SYS`
    OtherNumaNode,
}

impl Nic {
    /// A NIC at `distances` from the GPUs, given to the nearest that has the fewest of the `earlier` NICs.
    fn placed(distances: impl Iterator<Item = Distance>, earlier: &[Nic]) -> Self {
        let load = |gpu| earlier.iter().filter(|nic| nic.nearest_gpu == gpu).count();
        let nearest = distances.zip(0..).min_by_key(|&(distance, gpu)| (distance, load(gpu)));
        let (distance, nearest_gpu) = nearest.unwrap_or((Distance::OtherNumaNode, 0));
        Self { bandwidth: None, nearest_gpu, distance }
    }
}
