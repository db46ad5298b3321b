//! The ways of rings and chains through the nodes. A smaller node takes the largest one's order, without the GPUs
//! that it lacks.

use std::sync::Arc;

use collsim_base::Rank;

use super::{GpuSeat, GpuSeats};
use crate::nccl::{NcclCommunicator, Wiring};
use crate::schedule::Peer;

/// The order of a node's GPUs on each path, and each GPU's place in it.
pub(super) struct NodePaths {
    pub orders: Vec<Vec<Rank>>,
    places: Vec<Vec<u32>>,
    pub gpus: GpuSeats,
    starts: Option<Arc<[Rank]>>,
    /// For each GPU of a node, the channels whose messages its proxy thread sends or receives.
    duties: Vec<u32>,
    /// For each path, the GPU next to the NIC that its ring leaves a node by.
    exits: Vec<Rank>,
}

impl NodePaths {
    /// The GPUs at the places `at_network` of a path talk to other nodes.
    pub fn of(nccl: &NcclCommunicator, channels: u32, at_network: [u32; 2]) -> Self {
        let orders: Vec<_> = (0..nccl.graphs.ring.paths).map(|path| nccl.machine.path(path)).collect();
        let invert = |order: &Vec<Rank>| {
            let mut places = vec![0; order.len()];
            order.iter().zip(0..).for_each(|(&gpu, place)| places[gpu as usize] = place);
            places
        };
        // Without a relay a ring leaves by its last GPU's NIC. Where GPUs share NICs or are linked directly, the search
        // finds orders that keep the NICs and links evenly used, which staying on the rail stands for.
        let (nics, gpus) = (&nccl.machine.nics, nccl.machine.gpus as usize);
        let has_own_nics = nics.len() == gpus && matches!(nccl.machine.wiring, Wiring::Switch);
        let back = if has_own_nics && !nccl.settings.relays() { gpus - 1 } else { 0 };
        let exits = (0..orders.len()).map(|path| nics[(path + back) % nics.len()]).collect();
        let places: Vec<_> = orders.iter().map(invert).collect();
        // A NIC that the search gives more than one path is so much faster at taking messages too.
        let of_channels = || places.iter().take(nics.len()).cycle().take(channels.min(2 * nics.len() as u32) as usize);
        let duties =
            (0..gpus).map(|gpu| of_channels().filter(|it| at_network.contains(&it[gpu])).count() as u32).collect();
        Self { places, orders, gpus: GpuSeats::of(nccl, channels), starts: nccl.machine.starts.clone(), duties, exits }
    }

    /// The first rank of `node`, and how many it has.
    pub fn span(&self, node: u32) -> (Rank, u32) {
        let start = |node: u32| self.starts.as_ref().map_or(node * self.gpus.per_node, |starts| starts[node as usize]);
        (start(node), start(node + 1) - start(node))
    }

    fn node_of(&self, rank: Rank) -> u32 {
        let search = |starts: &Arc<[Rank]>| starts.partition_point(|&start| start <= rank) as u32 - 1;
        self.starts.as_ref().map_or(rank / self.gpus.per_node, search)
    }

    pub fn gpu(&self, rank: Rank) -> GpuSeat {
        let node = self.node_of(rank);
        let (first, size) = self.span(node);
        let all = GpuSeats { sharers: self.duties[(rank - first) as usize], ..self.gpus };
        GpuSeat { rank, all, node, mates: [first, first + size] }
    }

    fn order(&self, channel: u32) -> &[Rank] {
        &self.orders[channel as usize % self.orders.len()]
    }

    /// Where a GPU is on a channel's way through all nodes.
    pub fn position(&self, channel: u32, gpu: GpuSeat) -> u32 {
        let (place, [first, end]) =
            (self.places[channel as usize % self.places.len()][gpu.local() as usize], gpu.mates);
        let lacking = |_| self.order(channel)[..place as usize].iter().filter(|&&other| first + other >= end).count();
        first + place - self.starts.as_ref().map_or(0, lacking) as u32
    }

    /// The GPU at `position`, which `from` reaches through the channel's NIC if it is on another node.
    pub fn peer(&self, channel: u32, from: GpuSeat, position: u32) -> Peer {
        let (order, position) = (self.order(channel), position % self.gpus.ranks);
        let (first, size) = self.span(self.node_of(position));
        if self.starts.is_none() {
            return Peer::on(first + order[(position - first) as usize], channel).by_rail(order[0]);
        }
        let local = order.iter().filter(|&&gpu| gpu < size).nth((position - first) as usize).unwrap_or(&0);
        // The larger node has all rails that the smaller has.
        let smaller = if size < from.mates[1] - from.mates[0] { first } else { from.mates[0] };
        Peer::on(first + local, channel).by_rail(smaller + order[0])
    }

    /// The GPU after `from`, on a ring.
    pub fn next(&self, channel: u32, from: GpuSeat) -> Peer {
        let peer = self.peer(channel, from, self.position(channel, from) + 1);
        if self.starts.is_some() { peer } else { peer.by_rail(self.exits[channel as usize % self.exits.len()]) }
    }

    /// The GPU that a channel starts at.
    pub fn head(&self, channel: u32) -> Rank {
        self.order(channel)[0]
    }
}
