//! All-to-all, gather, scatter and send-receive: a group of sends and receives, dealt to the channels in rounds.

use std::num::NonZeroU16;
use std::sync::Arc;

use collsim_schedule::{Buffer, Call, Chunks, Lane, Peer, Schedule, Stride, Stripe, Work, even_parts};
use collsim_terms::Collective::{AllToAll, Gather, Scatter, SendRecv};
use collsim_terms::{Error, Protocol, Rank, Result};
use collsim_units::Bytes;

use super::{Passes, Stripes};
use crate::protocol::SLOTS;
use crate::{Communicator, Kernel, Plan};

/// The rounds that a channel serves at once.
const BATCH: usize = 8;
/// The largest message that goes by LL, in a job on one node.
const LL_UP_TO: Bytes = Bytes::kib(16);

pub(crate) fn peer_to_peer(nccl: &Communicator, call: Call, wished: Option<Protocol>) -> Result<Plan> {
    if let Some(protocol) = wished.filter(|&protocol| protocol != Protocol::Simple) {
        return Err(Error::new(format!("{} cannot be made to use {protocol}", call.collective)));
    }
    let (per_node, nodes) = (nccl.machine.gpus, nccl.machine.nodes);
    let (blocks, channels) =
        (if call.collective == SendRecv { 1 } else { call.ranks }, nccl.graphs.channels.next_power_of_two());
    let message = Bytes(call.size.0.div_ceil(blocks.into()));
    let (parts, chunk, network_chunk) = parts_and_chunks(nccl, message, channels)?;
    // A chunk is one message inside a node, and crosses the network in pieces.
    let pieces = |pass: Bytes| pass.0.div_ceil(blocks.into()).div_ceil(network_chunk.0) as u32;
    let mut stripes = Stripes::default();
    let passes = even_parts(call.size, parts)
        .map(|bytes| stripes.cut(bytes, chunk * blocks.into(), |it| [Stripe::new(it, blocks * pieces(it))]));
    let passes = passes.collect::<Result<Vec<_>>>()?;

    // A node of many hosts is dealt with in groups.
    let is_split = nodes > 1 && per_node as usize > BATCH;
    let group = match nccl.machine.starts {
        Some(_) => 1,
        None if is_split => 1 << per_node.trailing_zeros().min(BATCH.ilog2()),
        None => per_node,
    };
    let rounds = if call.collective == SendRecv { vec![Round::Next] } else { rounds(call.ranks / group, group) };
    let mut work = vec![Vec::new(); channels as usize];
    for (index, &round) in rounds.iter().enumerate() {
        let base = if nodes == 1 { index } else { index / group as usize };
        (0..parts as usize)
            .for_each(|part| work[(base * parts as usize + part) % channels as usize].push((round, part)));
    }
    work.retain(|rounds| !rounds.is_empty());

    let senders = if matches!(call.collective, AllToAll | Gather) { nccl.machine.gpus_per_nic() } else { 1 };
    let exchange = Exchange {
        call,
        group,
        per_node,
        node_of: nccl.machine.node_of.clone(),
        pieces: stripes.0.iter().map(|stripe| stripe.blocks / blocks).collect(),
        passes,
        relays: nccl.settings.relays() && nccl.settings.env.p2p_pxn_level.is_none_or(|level| level >= 2),
        senders,
    };
    let channels = work.len() as u32;
    let with_root = Vec::from_iter((0..parts as usize).map(|part| vec![(Round::Root, part)]));
    let mut schedule = Schedule::new(call, stripes.0, move |rank| {
        exchange.lanes(rank, if call.collective.has_root() && rank != call.root { &with_root } else { &work })
    });
    schedule.slots = NonZeroU16::new(SLOTS);
    let protocol = wished.unwrap_or(if nodes == 1 && message <= LL_UP_TO { Protocol::Ll } else { Protocol::Simple });
    Ok(Plan { schedule, choice: None, protocol, kernel: Kernel::PeerToPeer, channels })
}

/// Over how many channels a message to one peer is spread, and its chunks inside a node and between nodes.
fn parts_and_chunks(nccl: &Communicator, message: Bytes, channels: u32) -> Result<(u32, Bytes, Bytes)> {
    let (ranks, one_node, rules) = (nccl.tuned_for.1, nccl.machine.nodes == 1, &nccl.settings.rules);
    let step = match one_node {
        true => Bytes::kib(if nccl.settings.nvlink { 512 } else { 128 }),
        false => rules.network_send_chunk,
    };
    let step = step.min(nccl.slot(Protocol::Simple)?).0;
    let power_of_two = |count: f64| (count.clamp(1.0, 64.0) as u32).next_power_of_two();
    let most = match one_node {
        // Two for each NVLink of 25 GB/s.
        true if nccl.settings.nvlink => power_of_two(nccl.machine.link.gb_s() / 12.5),
        false if rules.peer_channels_by_nic => {
            let room = (channels / ranks.div_ceil(BATCH as u32)).max(1);
            power_of_two((nccl.machine.nic.gb_s() / 14.0).ceil()).min(1 << room.ilog2())
        }
        false if ranks > 2 * channels => 1,
        _ => 2,
    };
    let most = most.min(channels);
    let (smallest, largest) = if one_node { (step / 8, step * 32) } else { (step / 2, step) };
    let fair = (channels / ranks.next_power_of_two()).clamp(1, most);
    let mut parts = message.0.div_ceil(smallest).clamp(1, fair.into()) as u32;
    while message.0 / u64::from(parts) > largest && 2 * parts <= most {
        parts *= 2;
    }
    let shrink = match message.0 / step {
        0 if !one_node => 4,
        1..8 if !one_node => 2,
        _ => 1,
    };
    Ok((parts, Bytes(step), Bytes(step.div_ceil(shrink))))
}

#[derive(Clone, Copy)]
enum Round {
    /// So many groups on, and so many GPUs on within the group.
    Offset(u32, u32),
    Next,
    /// The only round that a gather or scatter has for the other ranks.
    Root,
}

/// Offsets grow by 1, 2, 3, …, which visits each once and keeps neighbouring rounds on different links.
fn rounds(groups: u32, group: u32) -> Vec<Round> {
    let offsets = |count: u32| {
        let span = u64::from(count.next_power_of_two());
        (0..span).map(move |x| (x * (x + 1) / 2 % span) as u32).filter(move |&offset| offset < count)
    };
    offsets(groups).flat_map(|outer| offsets(group).map(move |local| Round::Offset(outer, local))).collect()
}

struct Exchange {
    call: Call,
    group: u32,
    per_node: u32,
    node_of: Option<Arc<[u32]>>,
    /// Of each part.
    passes: Vec<Vec<Passes>>,
    /// Of a chunk, for each stripe.
    pieces: Vec<u32>,
    relays: bool,
    /// The GPUs that send through one NIC.
    senders: u32,
}

/// One chunk to a peer, and one from another, as far as the call has them.
#[derive(Clone, Copy)]
struct Turn {
    to: Option<Rank>,
    from: Option<Rank>,
    part: u32,
    stripe: u32,
}

impl Exchange {
    /// Whom a round has `rank` send to, and receive from.
    fn peers(&self, rank: Rank, round: Round) -> [Option<Rank>; 2] {
        let (Call { ranks, root, collective, .. }, group) = (self.call, self.group);
        let at = |outer: u32, local: u32| (rank / group + outer) % (ranks / group) * group + (rank + local) % group;
        let [to, from] = match round {
            Round::Offset(outer, local) => [at(outer, local), at(ranks / group - outer, group - local)],
            Round::Next => [(rank + 1) % ranks, (rank + ranks - 1) % ranks],
            Round::Root => [root; 2],
        };
        let sends = |from: Rank, to: Rank| match collective {
            Gather => to == root,
            Scatter => from == root,
            _ => true,
        };
        [sends(rank, to).then_some(to), sends(from, rank).then_some(from)]
    }

    fn are_apart(&self, a: Rank, b: Rank) -> bool {
        let node = |rank: Rank| self.node_of.as_ref().map_or(rank / self.per_node, |nodes| nodes[rank as usize]);
        node(a) != node(b)
    }

    /// The messages that carry one chunk between two ranks, as the sender's blocks and as the receiver's.
    fn messages(&self, from: Rank, to: Rank, stripe: u32) -> impl Iterator<Item = [Chunks; 2]> + use<> {
        let pieces = self.pieces[stripe as usize];
        let blocks = match self.call.collective {
            SendRecv => [0, 0],
            Gather => [from, from],
            Scatter => [to, to],
            _ => [to, from],
        };
        let length = if self.are_apart(from, to) { 1 } else { pieces };
        let message =
            move |block: u32, piece: u32| Chunks::run((block * pieces + piece).into(), length).of_stripe(stripe);
        (0..pieces / length).map(move |piece| blocks.map(|block| message(block, piece)))
    }

    /// A channel's threads are split between sending and receiving.
    fn lanes(&self, rank: Rank, work: &[Vec<(Round, usize)>]) -> Vec<Lane> {
        let leaves =
            |&(round, _): &(Round, usize)| self.peers(rank, round)[0].is_some_and(|to| self.are_apart(rank, to));
        let leaving = |rounds: &Vec<(Round, usize)>| rounds.iter().filter(|round| leaves(round)).count() as u32;
        let all_leaving = self.senders * work.iter().map(leaving).sum::<u32>();
        let of_channel = |rounds: &Vec<(Round, usize)>| {
            let sharers = all_leaving / leaving(rounds).max(1);
            let (mut sender, mut receiver) = (Lane::new(), Lane::new());
            // Parts differ by a byte at most, but that can give one of them a pass more.
            let counts = |&(_, part): &(Round, usize)| self.passes[part].iter().map(|passes| passes.count);
            for batch in rounds.chunks(BATCH).flat_map(|batch| batch.chunk_by(|a, b| counts(a).eq(counts(b)))) {
                for (run, count) in counts(&batch[0]).enumerate() {
                    let turns = batch.iter().map(|&(round, part)| {
                        let [to, from] = self.peers(rank, round);
                        Turn { to, from, part: part as u32, stripe: self.passes[part][run].stripe }
                    });
                    sender.repeat(count, Stride::NEXT_COPY, |lane| self.send(lane, rank, turns.clone(), sharers));
                    receiver.repeat(count, Stride::NEXT_COPY, |lane| self.receive(lane, rank, turns));
                }
            }
            [sender, receiver]
        };
        work.iter().flat_map(of_channel).collect()
    }

    /// The NIC takes the messages of all its lanes in turn: `sharers` for each of this one's.
    fn send(&self, lane: &mut Lane, rank: Rank, turns: impl Iterator<Item = Turn>, sharers: u32) {
        lane.work(Work::Signal, Chunks::NONE);
        let mut others = sharers.saturating_sub(1);
        for Turn { to, part, stripe, .. } in turns {
            let Some(to) = to.filter(|&to| to != rank) else { continue };
            // With PXN a message hops to the receiver's rail before it leaves the node; without, after.
            let peer = Peer::on(to, part).by_rail(if self.relays { to } else { rank });
            for [message, _] in self.messages(rank, to, stripe) {
                if self.are_apart(rank, to) {
                    lane.work(Work::Stage, message.clone());
                    lane.work(Work::Queue(std::mem::replace(&mut others, sharers)), Chunks::NONE);
                }
                lane.start(peer, message);
            }
        }
        lane.flush();
    }

    fn receive(&self, lane: &mut Lane, rank: Rank, turns: impl Iterator<Item = Turn>) {
        for Turn { from, part, stripe, .. } in turns {
            let Some(from) = from else { continue };
            for [message, into] in self.messages(from, rank, stripe) {
                let into = into.in_buffer(Buffer::Output);
                match from == rank {
                    true => lane.copy(message, into.clone()),
                    false => lane.receive(Peer::on(from, part), into.clone()),
                }
                .work(Work::Copy, into);
            }
        }
    }
}
