//! NCCL's kernels as lanes, a file each.

mod nvls;
mod p2p;
mod pat;
mod ring;
mod tree;

use std::num::NonZeroU16;

use collsim_schedule::{Call, Chunks, Lane, Peer, Schedule, Stride, Stripe, Work};
use collsim_terms::{Error, Protocol, Rank, Result};
use collsim_units::Bytes;

use crate::protocol::SLOTS;
use crate::{Algorithm, Communicator};
pub(crate) use p2p::peer_to_peer;

pub(crate) fn collective(
    nccl: &Communicator,
    call: Call,
    algorithm: Algorithm,
    protocol: Protocol,
    channels: u32,
) -> Result<Schedule> {
    if call.ranks == 1 {
        return Ok(Schedule::single(call, 1, |_, _| {}));
    }
    let mut schedule = match algorithm {
        Algorithm::Ring if call.collective.has_root() => ring::pipeline(nccl, call, protocol, channels),
        Algorithm::Ring => ring::circulate(nccl, call, protocol, channels),
        Algorithm::Tree => tree::all_reduce(nccl, call, protocol, channels),
        Algorithm::Nvls | Algorithm::NvlsTree => nvls::through_switch(nccl, call, channels),
        Algorithm::Pat => pat::binomial(nccl, call, channels),
    }?;
    schedule.slots = schedule.slots.or(NonZeroU16::new(SLOTS));
    Ok(schedule)
}

/// A run of equal passes over one stripe, or over several that are interleaved.
#[derive(Clone, Copy)]
struct Passes {
    stripe: u32,
    count: u32,
}

/// Collects the stripes of a call.
#[derive(Default)]
struct Stripes(Vec<Stripe>);

impl Stripes {
    /// Cuts `bytes` into full passes of `pass` bytes and a short last one. `split` makes each pass's stripes.
    fn cut<S: IntoIterator<Item = Stripe>>(
        &mut self,
        bytes: Bytes,
        pass: Bytes,
        split: impl Fn(Bytes) -> S,
    ) -> Result<Vec<Passes>> {
        let full = u32::try_from(bytes.0 / pass.0)
            .map_err(|_| Error::new("the size takes over 2^32 passes of NCCL's buffers"))?;
        let rest = Bytes(bytes.0 % pass.0);
        let runs = [(pass, full), (rest, u32::from(!rest.is_zero()))].into_iter().filter(|&(_, count)| count > 0);
        let passes = runs.map(|(bytes, count)| {
            let stripe = self.0.len() as u32;
            self.0.extend(split(bytes).into_iter().map(|stripe| stripe.times(count)));
            Passes { stripe, count }
        });
        Ok(passes.collect())
    }
}

/// A lane that runs `pass` for each pass, given its first stripe.
fn lane_of(passes: &[Passes], pass: impl Fn(&mut Lane, u32)) -> Lane {
    let mut lane = Lane::new();
    for passes in passes {
        lane.repeat(passes.count, Stride::NEXT_COPY, |lane| pass(lane, passes.stripe));
    }
    lane
}

/// One GPU of a job, which knows the peers that it reaches through a NIC.
#[derive(Clone, Copy)]
struct Gpu {
    rank: Rank,
    per_node: u32,
    ranks: Rank,
}

impl Gpu {
    fn node(self) -> u32 {
        self.rank / self.per_node
    }

    fn is_remote(self, peer: Peer) -> bool {
        peer.rank < self.ranks && peer.rank / self.per_node != self.node()
    }

    /// The end of every step: the threads pass `chunks` on to `peers` or, with none, only store them.
    fn forward(self, lane: &mut Lane, chunks: &Chunks, peers: &[Peer]) {
        lane.work(Work::Signal, chunks.clone());
        if peers.is_empty() {
            lane.work(Work::Copy, chunks.clone());
            return;
        }
        let (near, far) =
            (peers.iter().filter(|&&it| !self.is_remote(it)), peers.iter().filter(|&&it| self.is_remote(it)));
        near.for_each(|&peer| _ = lane.start(peer, chunks.clone()));
        if far.clone().next().is_some() {
            lane.work(Work::Stage, chunks.clone());
        }
        far.for_each(|&peer| _ = lane.start(peer, chunks.clone()));
        lane.flush();
    }
}

/// The order of a node's GPUs on each path, and each GPU's place in it.
struct Paths {
    orders: Vec<Vec<Rank>>,
    places: Vec<Vec<u32>>,
    per_node: u32,
    ranks: Rank,
}

impl Paths {
    fn of(nccl: &Communicator) -> Self {
        let orders: Vec<_> = (0..nccl.graphs.ring.paths).map(|path| nccl.machine.path(path)).collect();
        let invert = |order: &Vec<Rank>| {
            let mut places = vec![0; order.len()];
            order.iter().zip(0..).for_each(|(&gpu, place)| places[gpu as usize] = place);
            places
        };
        Self {
            places: orders.iter().map(invert).collect(),
            orders,
            per_node: nccl.machine.gpus,
            ranks: nccl.machine.ranks(),
        }
    }

    fn gpu(&self, rank: Rank) -> Gpu {
        Gpu { rank, per_node: self.per_node, ranks: self.ranks }
    }

    /// Where `rank` is on a channel's way through all nodes.
    fn position(&self, channel: u32, rank: Rank) -> u32 {
        let local = rank % self.per_node;
        rank - local + self.places[channel as usize % self.places.len()][local as usize]
    }

    /// The GPU at `position`, reached through the channel's NIC if it is on another node.
    fn peer(&self, channel: u32, position: u32) -> Peer {
        let (order, position) = (&self.orders[channel as usize % self.orders.len()], position % self.ranks);
        let place = position % self.per_node;
        Peer::on(position - place + order[place as usize], channel).by_rail(order[0])
    }
}
