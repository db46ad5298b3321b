//! NCCL's tuner: a latency and a bandwidth for each algorithm and protocol, in 32-bit floats (after its
//! graph/tuning.cc). It decides what runs; how long that takes is the engine's business.

use collsim_terms::Collective::{self, AllReduce};
use collsim_terms::{Error, Protocol, Result};
use collsim_units::{Bytes, Micros};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::settings::Cpu;
use crate::{Algorithm, Communicator, Graph, Wiring, Wish};

/// Latencies are in microseconds and bandwidths in GB/s. Triples of caps are for one node, two, and more.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Constants {
    ring: Latencies,
    tree: Latencies,
    nvls_latency: f32,
    nvls_tree_network_latency: f32,
    nvls_efficiency: f32,
    /// For one node. On more it depends on the CPU.
    ll_cap: f32,
    ll_network_cap_amd: [f32; 2],
    ll_network_cap: [f32; 2],
    ring_ll128_cap: f32,
    tree_ll128_cap: [f32; 3],
    tree_cap: [f32; 3],
    nvls_tree_cap: [f32; 2],
    /// How much a ring's Simple latency grows once messages are no longer tiny.
    plateau: f32,
    /// The least that a ring's hop costs across nodes, with other CPUs and with AMD's. Simple pays it three times.
    proxy_overhead: [f32; 2],
    /// The share of a ring's bandwidth that LL gets.
    ring_ll_share: f32,
    /// What the network plugin reports for its NICs.
    nic_latency: f32,
    /// By protocol, for sizes from 64 B, doubling.
    tree_correction: [Vec<f32>; 3],
}

/// Each for LL, LL128 and Simple.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Latencies {
    base: [f32; 3],
    nvlink: [f32; 3],
    pcie: [f32; 3],
    network: [f32; 3],
}

impl Constants {
    pub(crate) fn is_sane(&self) -> bool {
        let tables = [&self.ring, &self.tree].into_iter().flat_map(|it| [it.base, it.nvlink, it.pcie, it.network]);
        let mut latencies =
            tables.flatten().chain([self.nvls_latency, self.nvls_tree_network_latency, self.nic_latency]);
        let single = [self.nvls_efficiency, self.ll_cap, self.ring_ll128_cap, self.ring_ll_share, self.plateau];
        let caps = [
            &self.ll_network_cap_amd[..],
            &self.ll_network_cap,
            &self.tree_ll128_cap,
            &self.tree_cap,
            &self.nvls_tree_cap,
            &single,
        ];
        let mut factors = caps.into_iter().flatten().chain(self.tree_correction.iter().flatten());
        latencies.by_ref().chain(self.proxy_overhead).all(|latency| latency >= 0.0)
            && factors.all(|&factor| factor > 0.0)
    }
}

/// The tuner's own idea of a call's time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub algorithm: Algorithm,
    pub protocol: Protocol,
    pub time: Micros,
}

pub(crate) fn choose(nccl: &Communicator, collective: Collective, size: Bytes, wish: Wish) -> Result<Estimate> {
    let (settings, version) = (nccl.settings, nccl.settings.version);
    let named = wish.algorithm.map(|it| vec![it]).or(settings.env.algorithms(collective, version)?);
    let protocols = wish.protocol.map(|it| vec![it]).or(settings.env.protocols(collective, version)?);
    let ll128 = settings.search.ll128 && settings.nvlink;
    let protocols = protocols
        .unwrap_or_else(|| Protocol::ALL.iter().copied().filter(|&it| ll128 || it != Protocol::Ll128).collect());

    let best = |algorithms: &[Algorithm]| {
        let pairs =
            algorithms.iter().flat_map(|&algorithm| protocols.iter().map(move |&protocol| (algorithm, protocol)));
        let formulas = pairs.map(|(algorithm, protocol)| Formula { nccl, collective, algorithm, protocol, wish });
        let possible = formulas.filter(|formula| formula.obstacle().is_none());
        possible.map(|formula| formula.estimate(size)).min_by(|a, b| a.time.0.total_cmp(&b.time.0))
    };
    let falls_back = wish.algorithm.is_none() && !version.since(24);
    let found =
        best(named.as_deref().unwrap_or(Algorithm::ALL)).or_else(|| best(&[Algorithm::Ring]).filter(|_| falls_back));
    found.ok_or_else(|| {
        let asked = wish.algorithm.zip(protocols.last());
        let formula = asked.map(|(algorithm, &protocol)| Formula { nccl, collective, algorithm, protocol, wish });
        match formula.and_then(|formula| Some((formula.algorithm, formula.obstacle()?))) {
            Some((algorithm, obstacle)) => Error::new(format!("`{algorithm}` {obstacle}")),
            None => Error::new(format!("NCCL_ALGO and NCCL_PROTO leave no way to run {collective} on this system")),
        }
    })
}

#[derive(Clone, Copy)]
struct Formula<'a> {
    nccl: &'a Communicator<'a>,
    collective: Collective,
    algorithm: Algorithm,
    protocol: Protocol,
    wish: Wish,
}

impl Formula<'_> {
    /// Why NCCL cannot run this pair here.
    fn obstacle(&self) -> Option<&'static str> {
        let (machine, version, nvls) = (&self.nccl.machine, self.nccl.settings.version, self.nccl.graphs.nvls);
        let chosen_freely = self.wish.algorithm.is_none();
        Some(match self.algorithm {
            algorithm if !algorithm.collectives().contains(&self.collective) => "has no form for this collective",
            Algorithm::Ring | Algorithm::Tree => return None,
            _ if self.protocol != Protocol::Simple => "runs only with the simple protocol",
            Algorithm::Pat if chosen_freely && !version.since(23) => "came with NCCL 2.23",
            Algorithm::Pat if chosen_freely && machine.gpus > 1 => "is for one GPU a node",
            Algorithm::Pat => return None,
            _ if nvls.is_none_or(|graph| self.is_new() && graph.paths < 2) => {
                "needs a node of 3 or more GPUs, of a generation such as h100, behind a switch (see nccl.gpu)"
            }
            _ if self.wish.no_switch_reduction => "cannot reduce this data type in the switch",
            Algorithm::Nvls if machine.nodes > 1 => "runs on one node; for more there is `nccl-nvls-tree`",
            Algorithm::NvlsTree if machine.nodes == 1 => "needs several nodes; for one there is `nccl-nvls`",
            _ => return None,
        })
    }

    fn estimate(&self, size: Bytes) -> Estimate {
        let (constants, machine) = (self.constants(), &self.nccl.machine);
        let (mut latency, mut bandwidth) = (self.latency(), self.bandwidth());
        if self.algorithm == Algorithm::Tree {
            let doublings = (size.0 >> 6).checked_ilog2().unwrap_or(0) as usize;
            bandwidth *= constants.tree_correction[self.column()].get(doublings).unwrap_or(&1.0);
        }
        let beyond_tiny = size.0 / (u64::from(self.nccl.graphs.channels) * u64::from(machine.ranks())) >= 64;
        let simple_ring =
            (self.algorithm, self.protocol, self.collective) == (Algorithm::Ring, Protocol::Simple, AllReduce);
        if simple_ring && machine.nodes > 1 && beyond_tiny {
            latency *= constants.plateau;
        }
        let time = latency + size.0 as f32 / (1000.0 * bandwidth);
        Estimate { algorithm: self.algorithm, protocol: self.protocol, time: Micros(time.into()) }
    }

    fn constants(&self) -> &Constants {
        &self.nccl.settings.tuner
    }

    fn is_new(&self) -> bool {
        self.nccl.settings.version.since(23)
    }

    fn column(&self) -> usize {
        self.protocol as usize
    }

    fn steps(&self) -> f32 {
        let ranks = self.nccl.machine.ranks().max(2) as f32;
        match self.collective {
            AllReduce => 2.0 * (ranks - 1.0),
            collective if collective.has_root() => ranks,
            _ => ranks - 1.0,
        }
    }

    /// The algorithm bandwidth.
    fn bandwidth(&self) -> f32 {
        let (constants, machine, graphs) = (self.constants(), &self.nccl.machine, &self.nccl.graphs);
        let scale = machine.nodes.min(3) as usize - 1;
        let per_rank = machine.ranks() as f32 / self.steps();
        let total =
            |graph: Graph| graph.paths as f32 * if machine.nodes <= 2 { graph.intra } else { graph.inter } as f32;
        let paths = graphs.ring.paths as f32;
        let ll_cap = match (scale.checked_sub(1), self.nccl.settings.cpu) {
            (None, _) => constants.ll_cap,
            (Some(scale), Cpu::Amd) => constants.ll_network_cap_amd[scale],
            (Some(scale), _) => constants.ll_network_cap[scale],
        };
        match (self.algorithm, graphs.nvls) {
            (Algorithm::Nvls | Algorithm::NvlsTree, Some(graph)) => self.nvls_bandwidth(graph, per_rank),
            (Algorithm::Pat, _) => 0.75 * total(graphs.tree),
            (Algorithm::Tree, _) => {
                let bus = (0.92 * total(graphs.tree)).min(paths * constants.tree_cap[scale]);
                let ll128_share = if machine.nodes == 1 { 7.0 / 9.0 } else { 15.0 / 16.0 };
                let bus = match self.protocol {
                    Protocol::Ll => (bus / 3.8).min(ll_cap),
                    Protocol::Ll128 => (ll128_share * bus).min(paths * constants.tree_ll128_cap[scale]),
                    _ => bus,
                };
                bus * if machine.gpus == 1 { 0.85 } else { 1.0 } / 2.0
            }
            _ => {
                let ll128_share = if machine.gpus < 2 && !self.is_new() { 0.7 } else { 0.92 };
                per_rank
                    * match self.protocol {
                        Protocol::Ll => (constants.ring_ll_share * total(graphs.ring)).min(ll_cap),
                        Protocol::Ll128 => (ll128_share * total(graphs.ring)).min(paths * constants.ring_ll128_cap),
                        _ => total(graphs.ring),
                    }
            }
        }
    }

    fn nvls_bandwidth(&self, graph: Graph, per_rank: f32) -> f32 {
        let (constants, nodes, gpus) = (self.constants(), self.nccl.machine.nodes, self.nccl.machine.gpus as f32);
        let (heads, intra, inter) = (graph.paths as f32, graph.intra as f32, graph.inter as f32);
        if !self.is_new() {
            return 5.0 / 6.0 * heads * intra.min(if nodes > 2 { inter / 2.0 } else { inter });
        }
        let (gain, per_rank) = if self.collective == AllReduce { (2.0, per_rank) } else { ((gpus - 1.0) / gpus, 1.0) };
        let inside = constants.nvls_efficiency * intra * (heads - 1.0) / heads * gain;
        let outside = match nodes {
            1 => inter,
            2 => (2.0 * inter).min(constants.nvls_tree_cap[0]),
            _ => inter.min(constants.nvls_tree_cap[1]),
        };
        heads * inside.min(outside) * per_rank
    }

    fn latency(&self) -> f32 {
        let (constants, machine, column) = (self.constants(), &self.nccl.machine, self.column());
        let row = if self.algorithm == Algorithm::Ring { &constants.ring } else { &constants.tree };
        let inside = |row: &Latencies| {
            if self.nccl.settings.nvlink && machine.gpus > 1 { row.nvlink[column] } else { row.pcie[column] }
        };
        let nic = constants.nic_latency * if self.protocol == Protocol::Simple { 2.0 } else { 1.0 };
        let network = if self.is_new() && machine.gpus == 1 { &constants.tree } else { row }.network[column] + nic;
        let (base, depth) = (row.base[column], machine.nodes.ilog2() as f32);
        let (ranks, nodes) = (machine.ranks() as f32, machine.nodes as f32);
        match self.algorithm {
            Algorithm::Tree => base + 2.0 * ((machine.gpus - 1) as f32 * inside(row) + depth * network),
            Algorithm::Nvls => constants.nvls_latency,
            Algorithm::NvlsTree => constants.nvls_latency + 2.0 * depth * (constants.nvls_tree_network_latency + nic),
            Algorithm::Pat => 8.0 + depth * network / 3.5 + 2.8 * ranks,
            Algorithm::Ring if self.collective.has_root() => {
                let hop = |row: &Latencies| if machine.nodes == 1 { inside(row) } else { row.network[column] + nic };
                if self.channels_share_one_order() {
                    return base + hop(row);
                }
                base + ranks * hop(if self.protocol == Protocol::Simple { &constants.tree } else { row })
            }
            Algorithm::Ring if machine.nodes == 1 => base + self.steps() * inside(row),
            Algorithm::Ring => {
                let crossings = match self.collective {
                    AllReduce if self.is_new() => 2.0 * (nodes - 1.0),
                    AllReduce => 2.0 * nodes,
                    _ => nodes - 1.0,
                };
                let by_cpu = constants.proxy_overhead[usize::from(self.nccl.settings.cpu == Cpu::Amd)];
                let overhead = by_cpu * if self.protocol == Protocol::Simple { 3.0 } else { 1.0 };
                base + (self.steps() - crossings) * inside(row).max(overhead) + crossings * network
            }
        }
    }

    fn channels_share_one_order(&self) -> bool {
        let machine = &self.nccl.machine;
        let one_ring = matches!(machine.wiring, Wiring::Switch) || machine.gpus <= 2;
        machine.gpus == 1 || (one_ring && (machine.nodes == 1 || machine.nics.len() == 1))
    }
}
