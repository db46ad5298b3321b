//! NCCL's kernels as lanes, a file each.

mod all_pairs;
mod collnet;
mod gpu;
mod nvls;
mod p2p;
mod pat;
mod reducers;
mod ring;
mod tree;

use std::num::NonZeroU16;

use collsim_schedule::{Call, Lane, Peer, Schedule, Stride, Stripe};
use collsim_terms::{Error, Protocol, Rank, Result};
use collsim_units::Bytes;

use crate::protocol::SLOTS;
use crate::{Algorithm, Communicator, Wiring};
use gpu::{Gpu, Gpus};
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
        Algorithm::CollnetChain => collnet::chain(nccl, call, channels),
        Algorithm::CollnetDirect => collnet::direct(nccl, call, channels),
        Algorithm::Nvls | Algorithm::NvlsTree => nvls::through_switch(nccl, call, algorithm, channels),
        Algorithm::AllPairs => Ok(all_pairs::all_reduce(nccl, call, channels)),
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

/// The order of a node's GPUs on each path, and each GPU's place in it.
struct Paths {
    orders: Vec<Vec<Rank>>,
    places: Vec<Vec<u32>>,
    gpus: Gpus,
    /// For each GPU of a node, the channels whose messages its proxy thread sends or receives.
    duties: Vec<u32>,
    /// For each path, the GPU next to the NIC that its ring leaves a node by.
    exits: Vec<Rank>,
}

impl Paths {
    /// The GPUs at the places `at_network` of a path talk to other nodes.
    fn of(nccl: &Communicator, channels: u32, at_network: [u32; 2]) -> Self {
        let orders: Vec<_> = (0..nccl.graphs.ring.paths).map(|path| nccl.machine.path(path)).collect();
        let invert = |order: &Vec<Rank>| {
            let mut places = vec![0; order.len()];
            order.iter().zip(0..).for_each(|(&gpu, place)| places[gpu as usize] = place);
            places
        };
        // Without a relay a ring leaves by its last GPU's NIC. Where GPUs share NICs or are linked directly, the search
        // finds orders that keep the NICs and links evenly used, which staying on the rail stands for.
        let (nics, gpus) = (&nccl.machine.nics, nccl.machine.gpus as usize);
        let back = if !nccl.settings.relays() && nics.len() == gpus && matches!(nccl.machine.wiring, Wiring::Switch) {
            gpus - 1
        } else {
            0
        };
        let exits = (0..orders.len()).map(|path| nics[(path + back) % nics.len()]).collect();
        let places: Vec<_> = orders.iter().map(invert).collect();
        // A NIC that the search gives more than one path is so much faster at taking messages too.
        let of_channels = || places.iter().take(nics.len()).cycle().take(channels.min(2 * nics.len() as u32) as usize);
        let duties =
            (0..gpus).map(|gpu| of_channels().filter(|it| at_network.contains(&it[gpu])).count() as u32).collect();
        Self { places, orders, gpus: Gpus::of(nccl, channels), duties, exits }
    }

    fn gpu(&self, rank: Rank) -> Gpu {
        Gpus { sharers: self.duties[(rank % self.gpus.per_node) as usize], ..self.gpus }.at(rank)
    }

    /// Where `rank` is on a channel's way through all nodes.
    fn position(&self, channel: u32, rank: Rank) -> u32 {
        let local = rank % self.gpus.per_node;
        rank - local + self.places[channel as usize % self.places.len()][local as usize]
    }

    /// The GPU at `position`, reached through the channel's NIC if it is on another node.
    fn peer(&self, channel: u32, position: u32) -> Peer {
        let (order, position) = (&self.orders[channel as usize % self.orders.len()], position % self.gpus.ranks);
        let place = position % self.gpus.per_node;
        Peer::on(position - place + order[place as usize], channel).by_rail(order[0])
    }

    /// The GPU after the one at `position`, on a ring.
    fn next(&self, channel: u32, position: u32) -> Peer {
        self.peer(channel, position + 1).by_rail(self.exits[channel as usize % self.exits.len()])
    }
}
