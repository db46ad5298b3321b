//! What every kernel does at the end of a step.

use collsim_base::Rank;

use crate::nccl::NcclCommunicator;
use crate::schedule::{Chunks, Lane, Peer, Work};

/// The GPUs of a job, numbered node by node.
#[derive(Clone, Copy)]
pub(super) struct GpuSeats {
    pub per_node: u32,
    pub ranks: Rank,
    /// Switches of nodes, which are numbered before those of the network.
    pub node_switches: u32,
    /// The channels that a GPU's proxy thread serves in turn.
    pub sharers: u32,
}

impl GpuSeats {
    pub fn of(nccl: &NcclCommunicator, channels: u32) -> Self {
        Self { per_node: nccl.machine.gpus, ranks: nccl.machine.ranks(), node_switches: 0, sharers: channels }
    }

    pub fn nodes(self) -> u32 {
        self.ranks / self.per_node
    }

    pub fn at(self, rank: Rank) -> GpuSeat {
        let node = rank / self.per_node;
        GpuSeat { rank, all: self, node, mates: [node, node + 1].map(|node| node * self.per_node) }
    }
}

#[derive(Clone, Copy)]
pub(super) struct GpuSeat {
    pub rank: Rank,
    pub all: GpuSeats,
    pub node: u32,
    /// The first rank of its node, and of the next.
    pub mates: [Rank; 2],
}

impl GpuSeat {
    pub fn local(self) -> u32 {
        self.rank - self.mates[0]
    }

    /// The rank of a GPU of the same node.
    pub fn beside(self, local: u32) -> Rank {
        self.rank - self.local() + local % self.all.per_node
    }

    fn is_remote(self, peer: Peer) -> bool {
        match peer.rank.checked_sub(self.all.ranks) {
            Some(switch) => switch >= self.all.node_switches,
            None => !(self.mates[0]..self.mates[1]).contains(&peer.rank),
        }
    }

    /// The threads pass `chunks` on to `peers` or, with none, only store them.
    pub fn forward(self, lane: &mut Lane, chunks: &Chunks, peers: &[Peer]) {
        lane.work(Work::Signal, chunks.clone());
        if peers.is_empty() {
            lane.work(Work::Copy, chunks.clone());
            return;
        }
        let (near, far) =
            (peers.iter().filter(|&&it| !self.is_remote(it)), peers.iter().filter(|&&it| self.is_remote(it)));
        near.for_each(|&peer| _ = lane.start(peer, chunks.clone()));
        if let Some(others) = (far.clone().count() as u32 * self.all.sharers).checked_sub(1) {
            lane.work(Work::Stage, chunks.clone()).work(Work::Queue(others), Chunks::NONE);
        }
        far.for_each(|&peer| _ = lane.start(peer, chunks.clone()));
        lane.flush();
    }
}
