//! The tuner's formulas, in 32-bit floats as it has them.

use collsim_base::Collective::{AllReduce, Reduce};
use collsim_base::{Bytes, Collective, NcclAlgorithm, Protocol};

use crate::nccl::settings::Cpu;
use crate::nccl::tuner_constants::{Constants, Latencies};
use crate::nccl::{ChannelGraph, NcclCommunicator, Wiring};

#[derive(Clone, Copy)]
pub(super) struct Formula<'a> {
    pub nccl: &'a NcclCommunicator<'a>,
    pub collective: Collective,
    pub algorithm: NcclAlgorithm,
    pub protocol: Protocol,
}

impl Formula<'_> {
    fn constants(&self) -> &Constants {
        &self.nccl.settings.tuner
    }

    fn column(&self) -> usize {
        self.protocol as usize
    }

    /// 0 for one node, 1 for two, and 2 for more.
    fn scale(&self) -> usize {
        self.nccl.machine.nodes.min(3) as usize - 1
    }

    fn steps(&self) -> f32 {
        let ranks = self.nccl.machine.ranks().max(2) as f32;
        match self.collective {
            AllReduce => 2.0 * (ranks - 1.0),
            collective if collective.has_root() => ranks,
            _ => ranks - 1.0,
        }
    }

    /// Algorithm bandwidth over bus bandwidth.
    fn per_rank(&self) -> f32 {
        self.nccl.machine.ranks() as f32 / self.steps()
    }

    fn total(&self, graph: ChannelGraph) -> f32 {
        graph.paths as f32 * if self.scale() < 2 { graph.intra } else { graph.inter } as f32
    }

    /// The algorithm bandwidth.
    pub fn bandwidth(&self, size: Bytes) -> f32 {
        let (constants, machine, graphs) = (self.constants(), &self.nccl.machine, &self.nccl.graphs);
        let corrected = |factors: &[f32]| {
            let doublings = (size.0 >> 6).checked_ilog2().unwrap_or(0) as usize;
            factors.get(doublings).copied().unwrap_or(1.0)
        };
        match (self.algorithm, graphs.nvls) {
            (NcclAlgorithm::NvlsTree, Some(graph)) if self.nccl.settings.cpu != Cpu::Arm => {
                self.nvls_bandwidth(graph) * corrected(&constants.nvls_tree_correction)
            }
            (NcclAlgorithm::Nvls | NcclAlgorithm::NvlsTree, Some(graph)) => self.nvls_bandwidth(graph),
            (NcclAlgorithm::CollnetChain, _) => graphs.tree.paths as f32 * graphs.tree.intra as f32 / 2.0,
            (NcclAlgorithm::CollnetDirect, _) => {
                let heads = machine.heads().len() as f32;
                constants.collnet_direct_share * heads * graphs.tree.intra as f32 / (1.0 + machine.gpus as f32 / heads)
            }
            (NcclAlgorithm::Pat, _) => constants.pat_share * self.total(graphs.tree),
            (NcclAlgorithm::Tree, _) => self.tree_bus() / 2.0 * corrected(&constants.tree_correction[self.column()]),
            _ if machine.nodes == 1 => self.per_rank() * self.ring_bus(),
            _ => self.per_rank() * self.ring_bus() * corrected(&constants.ring_correction[self.column()]),
        }
    }

    fn ll_cap(&self) -> f32 {
        match (self.scale().checked_sub(1), self.nccl.settings.cpu) {
            (None, _) => self.constants().ll_cap,
            (Some(scale), Cpu::Amd) => self.constants().ll_network_cap_amd[scale],
            (Some(scale), _) => self.constants().ll_network_cap[scale],
        }
    }

    fn tree_bus(&self) -> f32 {
        let (constants, machine, tree) = (self.constants(), &self.nccl.machine, self.nccl.graphs.tree);
        if let Some(shares) = &constants.shares {
            return self.total(tree) * shares.tree[self.scale() / 2][self.column()];
        }
        let paths = tree.paths as f32;
        let bus = (0.92 * self.total(tree)).min(paths * constants.tree_cap[self.scale()]);
        let ll128_share = if machine.nodes == 1 { 7.0 / 9.0 } else { 15.0 / 16.0 };
        let bus = match self.protocol {
            Protocol::Ll => (bus / 3.8).min(self.ll_cap()),
            Protocol::Ll128 => (ll128_share * bus).min(paths * constants.tree_ll128_cap[self.scale()]),
            _ => bus,
        };
        bus * if machine.gpus == 1 { 0.85 } else { 1.0 }
    }

    fn ring_bus(&self) -> f32 {
        let (constants, machine, ring) = (self.constants(), &self.nccl.machine, self.nccl.graphs.ring);
        let total = self.total(ring);
        match (self.protocol, &constants.shares) {
            (_, Some(shares)) => total * shares.ring[self.scale() / 2][self.column()],
            (Protocol::Ll, _) => {
                let gathers = machine.nodes == 1 && !matches!(self.collective, AllReduce | Reduce);
                let share = constants.ring_ll_gather_share.filter(|_| gathers).unwrap_or(constants.ring_ll_share);
                (share * total).min(self.ll_cap())
            }
            (Protocol::Ll128, _) => {
                let share = if machine.gpus < 2 { constants.ring_ll128_lone_share } else { 0.92 };
                (share * total).min(ring.paths as f32 * constants.ring_ll128_cap.by_nodes()[self.scale()])
            }
            _ => total,
        }
    }

    fn nvls_bandwidth(&self, graph: ChannelGraph) -> f32 {
        let (constants, gpus) = (self.constants(), self.nccl.machine.gpus as f32);
        let (heads, intra, inter) = (graph.paths as f32, graph.intra as f32, graph.inter as f32);
        let tree_scale = if self.algorithm == NcclAlgorithm::NvlsTree { self.scale() } else { 0 };
        if !self.nccl.settings.rules.rates_nvls_by_heads {
            return 5.0 / 6.0 * heads * intra.min(if tree_scale == 2 { inter / 2.0 } else { inter });
        }
        let (gain, per_rank) =
            if self.collective == AllReduce { (2.0, self.per_rank()) } else { ((gpus - 1.0) / gpus, 1.0) };
        let inside = constants.nvls_efficiency * intra * (heads - 1.0) / heads * gain;
        let outside = match tree_scale {
            0 => inter,
            1 => (2.0 * inter).min(constants.nvls_tree_cap[0]),
            _ => inter.min(constants.nvls_tree_cap[1]),
        };
        heads * inside.min(outside) * per_rank
    }

    fn inside(&self, row: &Latencies) -> f32 {
        let by_nvlink = self.nccl.settings.nvlink && self.nccl.machine.gpus > 1;
        if by_nvlink { row.nvlink[self.column()] } else { row.pcie[self.column()] }
    }

    pub fn latency(&self, size: Bytes) -> f32 {
        let (constants, machine, column) = (self.constants(), &self.nccl.machine, self.column());
        let row = if self.algorithm == NcclAlgorithm::Ring { &constants.ring } else { &constants.tree };
        let nic = constants.nic_latency * if self.protocol == Protocol::Simple { 2.0 } else { 1.0 };
        let as_tree = self.nccl.settings.rules.counts_crossings && machine.gpus == 1;
        let network = if as_tree { &constants.tree } else { row }.network[column] + nic;
        let (base, depth) = (row.base[column], machine.nodes.ilog2() as f32);
        let (ranks, others) = (machine.ranks() as f32, (machine.gpus - 1) as f32);
        let collnet = |[each, once, between]: [f32; 3]| match machine.gpus {
            1 => constants.collnet_lone_latency + nic,
            _ => each * others + once + between + nic,
        };
        match self.algorithm {
            NcclAlgorithm::Tree => base + 2.0 * (others * self.inside(row) + depth * network),
            NcclAlgorithm::CollnetChain => collnet(constants.collnet_chain_latency),
            NcclAlgorithm::CollnetDirect => collnet(constants.collnet_direct_latency),
            NcclAlgorithm::Nvls if machine.nodes > 1 => constants.nvls_latency + constants.nvls_network_latency + nic,
            NcclAlgorithm::Nvls => constants.nvls_latency,
            NcclAlgorithm::NvlsTree => {
                constants.nvls_latency + 2.0 * depth * (constants.nvls_tree_network_latency + nic)
            }
            NcclAlgorithm::Pat => 8.0 + depth * network / 3.5 + 2.8 * ranks,
            // No tuner rates it; this is a ring's latency for its two steps.
            NcclAlgorithm::AllPairs => constants.ring.base[column] + 2.0 * self.inside(&constants.ring),
            NcclAlgorithm::Ring if self.collective.has_root() => {
                let hop = |row: &Latencies| if machine.nodes == 1 { self.inside(row) } else { row.network[column] };
                if self.channels_share_one_order() {
                    return base + hop(row);
                }
                base + ranks * hop(if self.protocol == Protocol::Simple { &constants.tree } else { row })
            }
            NcclAlgorithm::Ring if machine.nodes == 1 => base + self.steps() * self.inside(row),
            NcclAlgorithm::Ring => self.ring_latency_across_nodes(network, size),
        }
    }

    fn ring_latency_across_nodes(&self, network: f32, size: Bytes) -> f32 {
        let (constants, machine, is_simple) = (self.constants(), &self.nccl.machine, self.protocol == Protocol::Simple);
        let nodes = machine.nodes as f32;
        let crossings = match self.collective {
            AllReduce if self.nccl.settings.rules.counts_crossings => 2.0 * (nodes - 1.0),
            AllReduce => 2.0 * nodes,
            _ => nodes - 1.0,
        };
        let by_cpu = constants.proxy_overhead[usize::from(self.nccl.settings.cpu == Cpu::Amd)];
        let hop = self.inside(&constants.ring).max(by_cpu * if is_simple { 3.0 } else { 1.0 });
        let latency = constants.ring.base[self.column()] + (self.steps() - crossings) * hop + crossings * network;
        let beyond_tiny = size.0 / (u64::from(self.nccl.graphs.channels) * u64::from(machine.ranks())) >= 64;
        latency * if is_simple && self.collective == AllReduce && beyond_tiny { constants.plateau } else { 1.0 }
    }

    fn channels_share_one_order(&self) -> bool {
        let machine = &self.nccl.machine;
        let one_ring = matches!(machine.wiring, Wiring::Switch) || machine.gpus <= 2;
        machine.gpus == 1 || (one_ring && (machine.nodes == 1 || machine.nics.len() == 1))
    }
}
