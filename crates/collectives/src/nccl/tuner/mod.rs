//! NCCL's tuner: a latency and a bandwidth for each algorithm and protocol (after its graph/tuning.cc). It decides
//! what runs; how long that takes is the engine's business.

mod formula;

use collsim_base::{Bytes, Collective, Dtype, Error, Micros, NcclAlgorithm, Op, Protocol, Result};
use formula::Formula;

use crate::nccl::settings::NicPath;
use crate::nccl::{NcclCommunicator, Shift, Wish};

/// The most GPUs in a node of CollNet, and the most ranks on which fp8 is left to rings.
const EIGHT: u32 = 8;

/// The tuner's own idea of a call's time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TunerEstimate {
    pub algorithm: NcclAlgorithm,
    pub protocol: Protocol,
    across_nodes: bool,
    latency: f32,
    transfer: f32,
    /// For what the tuner shuns although it is fast.
    penalty: f32,
}

impl TunerEstimate {
    pub fn time(&self) -> Micros {
        Micros((self.latency + self.transfer).into())
    }

    /// The shift that applies to this estimate, with factors of one.
    pub fn unshifted(&self) -> Shift {
        let Self { algorithm, protocol, across_nodes, .. } = *self;
        Shift { algorithm, protocol, across_nodes, latency: 1.0, bandwidth: 1.0 }
    }

    /// What the tuner ranks by.
    pub fn cost(&self, shifts: &[Shift]) -> f32 {
        let own = shifts.iter().filter(|it| Shift { latency: 1.0, bandwidth: 1.0, ..**it } == self.unshifted());
        let (slower, wider) = own.fold((1.0, 1.0), |(slower, wider), it| (slower * it.latency, wider * it.bandwidth));
        self.penalty * (self.latency * slower as f32 + self.transfer / wider as f32)
    }

    /// The first of the cheapest.
    pub fn best(estimates: &[Self], shifts: &[Shift]) -> Option<Self> {
        estimates.iter().copied().min_by(|a, b| a.cost(shifts).total_cmp(&b.cost(shifts)))
    }
}

impl NcclCommunicator<'_> {
    /// What the tuner's formula favours, which need not be what is fastest.
    pub fn choose(&self, collective: Collective, size: Bytes, wish: Wish) -> Result<TunerEstimate> {
        TunerEstimate::best(&self.estimates(collective, size, wish)?, &self.settings.tuner.shifts).ok_or_else(|| {
            let protocol = wish.protocol.unwrap_or(Protocol::Simple);
            let formula = |algorithm| Formula { nccl: self, collective, algorithm, protocol };
            match wish.algorithm.and_then(|it| Some((it, self.obstacle(formula(it), wish)?))) {
                Some((algorithm, obstacle)) => Error::new(format!("`{algorithm}` {obstacle}")),
                None => Error::new(format!("NCCL_ALGO and NCCL_PROTO leave no way to run {collective} on this system")),
            }
        })
    }

    /// All that the tuner chooses from, in its order.
    pub fn estimates(&self, collective: Collective, size: Bytes, wish: Wish) -> Result<Vec<TunerEstimate>> {
        let (settings, all_pairs) = (self.settings, self.settings.search.all_pairs);
        let mut named = wish.algorithm.map(|it| vec![it]).or(settings.env.algorithms(collective, &settings.rules)?);
        let mut protocols = wish.protocol.map(|it| vec![it]).or(settings.env.protocols(collective, &settings.rules)?);
        let is_bundled = (collective, self.machine.nodes, self.machine.gpus)
            == (Collective::AllReduce, 1, all_pairs.gpus)
            && (all_pairs.sizes[0]..=all_pairs.sizes[1]).contains(&size);
        if is_bundled && named.is_none() && protocols.is_none() {
            named = Some(vec![NcclAlgorithm::AllPairs]);
        }
        if named.as_deref() == Some(&[NcclAlgorithm::AllPairs]) {
            protocols.get_or_insert(vec![if size < all_pairs.simple_from { Protocol::Ll } else { Protocol::Simple }]);
        }
        let is_on = |&protocol: &Protocol| protocol != Protocol::Ll128 || self.has_ll128();
        let protocols = protocols.unwrap_or_else(|| Protocol::ALL.iter().copied().filter(is_on).collect());

        let formula = |algorithm, protocol| Formula { nccl: self, collective, algorithm, protocol };
        let possible = |algorithms: &[NcclAlgorithm]| -> Vec<_> {
            let pairs = algorithms.iter().flat_map(|&it| protocols.iter().map(move |&protocol| formula(it, protocol)));
            pairs.filter(|&it| self.obstacle(it, wish).is_none()).map(|it| self.estimate(it, size, wish)).collect()
        };
        let tuned: Vec<_> = NcclAlgorithm::ALL.iter().copied().filter(|&it| it != NcclAlgorithm::AllPairs).collect();
        let found = possible(&named.unwrap_or(tuned));
        let falls_back = found.is_empty() && wish.algorithm.is_none() && !settings.rules.lists_by_collective;
        Ok(if falls_back { possible(&[NcclAlgorithm::Ring]) } else { found })
    }

    fn estimate(&self, formula: Formula, size: Bytes, wish: Wish) -> TunerEstimate {
        let Formula { collective, algorithm, protocol, .. } = formula;
        let is_fp8 = matches!(wish.dtype, Dtype::F8E4M3 | Dtype::F8E5M2) && collective.reduces();
        let rounds_often = is_fp8 && algorithm == NcclAlgorithm::Ring && self.machine.ranks() > EIGHT;
        TunerEstimate {
            algorithm,
            protocol,
            across_nodes: self.machine.nodes > 1,
            latency: formula.latency(size),
            transfer: size.0 as f32 / (1000.0 * formula.bandwidth(size)),
            penalty: if rounds_often { self.settings.tuner.fp8_ring_penalty } else { 1.0 },
        }
    }

    /// By default.
    fn has_ll128(&self) -> bool {
        let settings = self.settings;
        settings.search.ll128 && settings.nvlink && (self.machine.nodes == 1 || settings.nic_path != NicPath::Cpu)
    }

    /// Whether the nodes' switches can take part in a call.
    pub fn has_nvls(&self) -> bool {
        self.graphs.nvls.is_some_and(|graph| graph.paths >= 2 || !self.settings.rules.rates_nvls_by_heads)
    }

    /// Why NCCL cannot run this pair here.
    fn obstacle(&self, Formula { collective, algorithm, protocol, .. }: Formula, wish: Wish) -> Option<&str> {
        use NcclAlgorithm::{AllPairs, CollnetChain, CollnetDirect, Nvls, NvlsTree, Pat, Ring, Tree};
        let (machine, settings, chosen_freely) = (&self.machine, self.settings, wish.algorithm.is_none());
        let by_network = matches!(algorithm, CollnetChain | CollnetDirect) || (algorithm == Nvls && machine.nodes > 1);
        let is_rccl = settings.tuner.is_rccl();
        Some(match algorithm {
            _ if !algorithm.collectives().contains(&collective) => "has no form for this collective",
            Tree if chosen_freely && is_rccl && machine.nodes == 1 && protocol == Protocol::Simple => "is off in RCCL",
            Ring | Tree => return None,
            _ if machine.starts.is_some() => "is simulated only on nodes with equally many of the job's GPUs",
            AllPairs if !is_rccl => "is RCCL's, for a generation such as mi300x (see nccl.gpu)",
            AllPairs if machine.nodes > 1 => "runs on one node",
            AllPairs if protocol == Protocol::Ll128 => "runs only with the ll and simple protocols",
            AllPairs => return None,
            _ if protocol != Protocol::Simple => "runs only with the simple protocol",
            Pat if chosen_freely && !settings.rules.has_pat => "came with NCCL 2.23",
            Pat if chosen_freely && machine.gpus > 1 => "is for one GPU a node",
            Pat => return None,
            Nvls | NvlsTree if !self.has_nvls() => {
                "needs a node of 3 or more GPUs, of a generation such as h100, behind a switch (see nccl.gpu)"
            }
            _ if collective.reduces() && !switch_can(wish.op, wish.dtype) => {
                "cannot reduce this data type or operation in the switch"
            }
            NvlsTree if machine.nodes == 1 => "needs several nodes; for one there is `nccl-nvls`",
            Nvls if collective != Collective::AllReduce && machine.heads().len() < machine.gpus as usize => {
                "serves only all_reduce unless every GPU is one of its at most 32 heads"
            }
            _ if !by_network => return None,
            Nvls if machine.reducers.is_empty() => {
                "runs on one node, or on a network with `reduces = true`; there is also `nccl-nvls-tree`"
            }
            _ if machine.nodes == 1 => "needs several nodes",
            _ if machine.reducers.is_empty() => "needs `reduces = true` on the outermost level that joins its nodes",
            _ if chosen_freely && settings.env.collnet_enable.unwrap_or(0) == 0 => "needs NCCL_COLLNET_ENABLE=1",
            CollnetChain | CollnetDirect if machine.gpus > EIGHT => "is for at most 8 GPUs a node",
            CollnetDirect if !machine.has_switch && machine.gpus > 1 => "needs a node's GPUs behind a switch",
            _ => return None,
        })
    }
}

fn switch_can(op: Op, dtype: Dtype) -> bool {
    match op {
        _ if dtype.size() == Bytes(1) => false,
        Op::Sum => true,
        Op::Min | Op::Max => !matches!(dtype, Dtype::F32 | Dtype::F64),
        _ => false,
    }
}
