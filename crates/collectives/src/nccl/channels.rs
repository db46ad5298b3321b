//! How many of its channels a call uses (after NCCL's enqueue.cc).

use collsim_base::{Bytes, Collective, NcclAlgorithm, Protocol};

use crate::nccl::{ChannelGraphs, NcclCommunicator};
use crate::schedule::CollectiveCall;

impl NcclCommunicator<'_> {
    pub(crate) fn channels_for(&self, call: CollectiveCall, algorithm: NcclAlgorithm, protocol: Protocol) -> u32 {
        let (ChannelGraphs { ring, tree, channels, .. }, rules) = (self.graphs, &self.settings.rules);
        let narrow = f64::from(ring.paths) * ring.intra <= 12.0;
        // Threads, times the bytes that make a thread worth starting.
        let worthwhile = match (algorithm, protocol) {
            (NcclAlgorithm::Ring | NcclAlgorithm::AllPairs, Protocol::Ll) => 512 * 8 * u64::from(call.ranks),
            (_, Protocol::Ll) => 512 * 8,
            (_, Protocol::Ll128) => 640 * 8,
            (NcclAlgorithm::Ring, _) if narrow => 256 * 64,
            _ => 512 * 64,
        };
        let up_to = |channels: u32| (call.size.0 / worthwhile).min(channels.into());
        let links_to_spare = tree.intra > tree.inter && self.machine.gpus > 1 && self.settings.channels.is_none();
        let by_threads = match algorithm {
            NcclAlgorithm::Nvls | NcclAlgorithm::NvlsTree => self.nvls_plan().0.into(),
            NcclAlgorithm::CollnetChain | NcclAlgorithm::CollnetDirect if links_to_spare => {
                up_to(self.settings.env.blocks(channels + channels / 2).min(rules.most_channels.get().into()))
            }
            // Each of them has threads for every peer.
            NcclAlgorithm::AllPairs => up_to(channels / (call.ranks.max(2) - 1)),
            _ => up_to(channels),
        };
        let passes = if call.collective == Collective::AllReduce { 2 } else { 1 };
        let weight = if protocol == Protocol::Ll { rules.ll_traffic_weight.into() } else { 1 };
        by_threads.min((call.size * (passes * weight)).0.div_ceil(rules.least_traffic.0.max(1))).max(1) as u32
    }

    /// The channels of NVLS, and its largest chunk.
    pub(crate) fn nvls_plan(&self) -> (u32, Bytes) {
        let (search, machine) = (&self.settings.search, &self.machine);
        let nic = self.graphs.nvls.map_or(0.0, |graph| graph.inter);
        let plan = search.nvls_plans.iter().filter(|_| machine.nodes > 1).find(|plan| {
            plan.nodes_from.is_none_or(|least| self.tuned_for.0 >= least)
                && plan.gpus_up_to.is_none_or(|most| machine.gpus <= most)
                && plan.nic_from.is_none_or(|least| nic >= least)
                && plan.nic_path.is_none_or(|path| path == self.settings.nic_path)
        });
        let channels = plan.and_then(|plan| plan.channels).map_or(search.nvls_channels, Into::into);
        (self.settings.env.blocks(channels.into()).min(u8::MAX.into()), plan.map_or(Bytes::kib(128), |plan| plan.chunk))
    }
}
