//! All-to-all, gather, scatter and send-receive: a group of sends and receives, dealt to the channels in rounds.

use std::num::NonZeroU16;
use std::sync::Arc;

use collsim_base::Collective::{AllToAll, Gather, SendRecv};
use collsim_base::{Bytes, Error, Protocol, Rank, Result};

use super::passes::count_passes;
use crate::nccl::protocol::SLOTS;
use crate::nccl::{KernelFamily, NcclCommunicator, NcclPlan};
use crate::schedule::{Chunks, CollectiveCall, Growth, Lane, Peer, Schedule, Sends, Stride, Stripe, Work, even_parts};

/// The rounds that a channel serves at once.
const BATCH: usize = 8;
/// The most that goes by LL in a job on one node: in all, or for each channel that a peer can have.
const LL_UP_TO: Bytes = Bytes::kib(16);

pub(crate) fn peer_to_peer(nccl: &NcclCommunicator, sends: Sends, wished: Option<Protocol>) -> Result<NcclPlan> {
    let (call, largest) = (sends.call, sends.largest());
    let (protocol, channels) = (protocol(nccl, &sends, wished)?, nccl.graphs.channels.next_power_of_two());
    let (per_node, nodes, cutter) = (nccl.machine.gpus, nccl.machine.nodes, Cutter::of(nccl, protocol)?);
    count_passes(largest.0 / cutter.chunk + 1)?;

    // A node of many hosts is dealt with in groups.
    let is_split = nodes > 1 && per_node as usize > BATCH;
    let group = match nccl.machine.starts {
        Some(_) => 1,
        None if is_split => 1 << per_node.trailing_zeros().min(BATCH.ilog2()),
        None => per_node,
    };
    let rounds = if call.collective == SendRecv { vec![Round::Next] } else { rounds(call.ranks / group, group) };
    let (parts, mut work) = (cutter.parts(largest), vec![Vec::new(); channels as usize]);
    for (&round, index) in rounds.iter().zip(0u32..) {
        let base = if nodes == 1 { index } else { index / group };
        (0..parts).for_each(|part| work[((base * parts + part) % channels) as usize].push((round, part)));
    }
    work.retain(|rounds| !rounds.is_empty());
    let (channels, with_root) = (work.len() as u32, Vec::from_iter((0..parts).map(|part| vec![(Round::Root, part)])));

    let stripes = Vec::from_iter((!call.size.is_zero()).then(|| Stripe::new(call.size, sends.blocks())));
    let (matrix, node_of) = (sends.matrix.clone(), nccl.machine.node_of.clone());
    let relays = nccl.settings.relays() && nccl.settings.env.p2p_pxn_level.is_none_or(|level| level >= 2);
    let senders = if matches!(call.collective, AllToAll | Gather) { nccl.machine.gpus_per_nic() } else { 1 };
    let joined = if relays && call.collective == AllToAll { f64::from(group) } else { 1.0 };
    let gaps = 1.0 - nccl.settings.rules.joined_gap * (1.0 - 1.0 / joined);
    let exchange = Exchange { sends, cutter, group, per_node, node_of, relays, senders, gaps };
    let mut schedule = Schedule::new(call, stripes, move |rank| {
        exchange.lanes(rank, if call.collective.has_root() && rank != call.root { &with_root } else { &work })
    });
    schedule.growth = (call.collective == AllToAll).then_some(Growth::Exchange);
    (schedule.slots, schedule.matrix) = (NonZeroU16::new(SLOTS), matrix);
    Ok(NcclPlan {
        schedule,
        choice: None,
        protocol,
        kernel: KernelFamily::PeerToPeer,
        channels,
        nodes: nccl.tuned_for.0,
    })
}

pub(crate) fn protocol(nccl: &NcclCommunicator, sends: &Sends, wished: Option<Protocol>) -> Result<Protocol> {
    let channels = if nccl.settings.rules.ll_sends_by_channels { Cutter::of(nccl, Protocol::Simple)?.most } else { 1 };
    match wished {
        None if nccl.machine.nodes == 1 && sends.largest() <= LL_UP_TO * channels.into() => Ok(Protocol::Ll),
        None | Some(Protocol::Simple) => Ok(Protocol::Simple),
        Some(other) => Err(Error::new(format!("{} cannot be made to use {other}", sends.call.collective))),
    }
}

/// How the message to one peer is cut: into a part for each of some channels, those into chunks, and a chunk that crosses
/// the network into pieces.
struct Cutter {
    chunk: u64,
    is_one_node: bool,
    /// The parts that a message gets if it is large enough, and those that it gets at most.
    fair: u32,
    most: u32,
}

impl Cutter {
    fn of(nccl: &NcclCommunicator, protocol: Protocol) -> Result<Self> {
        let channels = nccl.graphs.channels.next_power_of_two();
        let (ranks, is_one_node, rules) = (nccl.tuned_for.1, nccl.machine.nodes == 1, &nccl.settings.rules);
        let chunk = match is_one_node {
            true if protocol == Protocol::Ll && rules.ll_sends_by_channels => nccl.slot(protocol)? * 2,
            true => Bytes::kib(if nccl.settings.nvlink { 512 } else { 128 }),
            false => rules.network_send_chunk,
        };
        let power_of_two = |count: f64| (count.clamp(1.0, 64.0) as u32).next_power_of_two();
        let most = match is_one_node {
            // Two for each NVLink of 25 GB/s.
            true if nccl.settings.nvlink => power_of_two(nccl.machine.link.gb_s() / 12.5),
            false if rules.peer_channels_by_nic => {
                let room = (channels / ranks.div_ceil(BATCH as u32)).max(1);
                power_of_two((nccl.machine.nic.gb_s() / 14.0).ceil()).min(1 << room.ilog2())
            }
            false if ranks > 2 * channels => 1,
            _ => 2,
        };
        let (chunk, most) = (chunk.min(nccl.slot(Protocol::Simple)?).0, most.min(channels));
        Ok(Self { chunk, is_one_node, fair: (channels / ranks.next_power_of_two()).clamp(1, most), most })
    }

    fn parts(&self, message: Bytes) -> u32 {
        let chunk = self.chunk;
        let (smallest, largest) = if self.is_one_node { (chunk / 8, chunk * 32) } else { (chunk / 2, chunk) };
        let mut parts = message.0.div_ceil(smallest.max(1)).clamp(1, self.fair.into()) as u32;
        while message.0 / u64::from(parts) > largest && 2 * parts <= self.most {
            parts *= 2;
        }
        parts
    }

    /// The largest piece.
    fn piece(&self, message: Bytes) -> u64 {
        self.chunk.div_ceil(match message.0 / self.chunk {
            0 => 4,
            1..8 => 2,
            _ => 1,
        })
    }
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
    sends: Sends,
    cutter: Cutter,
    group: u32,
    per_node: u32,
    node_of: Option<Arc<[u32]>>,
    relays: bool,
    /// The GPUs that send through one NIC.
    senders: u32,
    /// The gaps that a message takes at its NIC: less than one where PXN joins it with those of its node's other GPUs.
    gaps: f64,
}

/// One part of the message between two ranks.
#[derive(Clone, Copy)]
struct Transfer {
    from: Rank,
    to: Rank,
    part: u32,
    bytes: u64,
    /// The largest piece, if it crosses the network.
    piece: Option<u64>,
}

impl Exchange {
    /// What a round has `rank` send, and receive.
    fn transfers(&self, rank: Rank, (round, part): (Round, u32)) -> [Option<Transfer>; 2] {
        let (CollectiveCall { ranks, root, .. }, group) = (self.sends.call, self.group);
        let at = |outer: u32, local: u32| (rank / group + outer) % (ranks / group) * group + (rank + local) % group;
        let [to, from] = match round {
            Round::Offset(outer, local) => [at(outer, local), at(ranks / group - outer, group - local)],
            Round::Next => [(rank + 1) % ranks, (rank + ranks - 1) % ranks],
            Round::Root => [root; 2],
        };
        let node = |rank: Rank| self.node_of.as_ref().map_or(rank / self.per_node, |nodes| nodes[rank as usize]);
        [(rank, to), (from, rank)].map(|(from, to)| {
            let message = self.sends.between(from, to);
            let bytes =
                even_parts(message, self.cutter.parts(message)).nth(part as usize).filter(|it| !it.is_zero())?.0;
            let piece = (node(from) != node(to)).then(|| self.cutter.piece(message));
            Some(Transfer { from, to, part, bytes, piece })
        })
    }

    /// A channel's threads are split between sending and receiving.
    fn lanes(&self, rank: Rank, work: &[Vec<(Round, u32)>]) -> Vec<Lane> {
        let of_channel = |rounds: &Vec<_>| Vec::from_iter(rounds.iter().map(|&round| self.transfers(rank, round)));
        let transfers = Vec::from_iter(work.iter().map(of_channel));
        let leaving =
            |own: &Vec<[Option<Transfer>; 2]>| own.iter().filter_map(|[sent, _]| sent.as_ref()?.piece).count() as u32;
        let all_leaving = f64::from(self.senders * transfers.iter().map(leaving).sum::<u32>()) * self.gaps;
        let lanes = transfers.iter().flat_map(|own| {
            let (sharers, mut sender, mut receiver) =
                (all_leaving / f64::from(leaving(own).max(1)), Lane::new(), Lane::new());
            for batch in own.chunks(BATCH) {
                let side = |side: usize| batch.iter().filter_map(move |both| both[side]);
                // Only a write to another GPU needs a fence for each chunk.
                let is_near = side(0).any(|it| it.piece.is_none());
                if !is_near && side(0).next().is_some() {
                    sender.work(Work::Signal, Chunks::NONE);
                }
                self.by_chunk(&mut sender, side(0), |lane, chunks| {
                    self.send(if is_near { lane.work(Work::Signal, Chunks::NONE) } else { lane }, chunks, sharers);
                });
                self.by_chunk(&mut receiver, side(1), |lane, chunks| self.receive(lane, chunks));
            }
            [sender, receiver]
        });
        lanes.collect()
    }

    /// The transfers of a batch take turns, a chunk each. `pass` writes one turn of all that have not ended.
    fn by_chunk(
        &self,
        lane: &mut Lane,
        transfers: impl Iterator<Item = Transfer> + Clone,
        pass: impl Fn(&mut Lane, &mut dyn Iterator<Item = Transfer>),
    ) {
        let (chunk, mut done) = (self.cutter.chunk, 0);
        // Turns are alike up to the next in which a chunk is short or a transfer has ended.
        let changes = transfers.clone().flat_map(|it| [it.bytes / chunk, it.bytes.div_ceil(chunk)]);
        while let Some(until) = changes.clone().filter(|&turn| turn > done).min() {
            let next = |it: Transfer| Transfer { bytes: it.bytes.saturating_sub(done * chunk).min(chunk), ..it };
            let mut chunks = transfers.clone().map(next).filter(|it| it.bytes > 0);
            lane.repeat((until - done) as u32, Stride::NONE, |lane| pass(lane, &mut chunks));
            done = until;
        }
    }

    /// The messages that carry one chunk, as the sender's blocks and as the receiver's.
    fn messages(&self, Transfer { from, to, bytes, piece, .. }: Transfer) -> impl Iterator<Item = [Chunks; 2]> {
        let pieces = piece.map_or(1, |piece| bytes.div_ceil(piece) as u32);
        even_parts(Bytes(bytes), pieces).map(move |bytes| self.sends.part(from, to, bytes))
    }

    /// The NIC takes the messages of all its lanes in turn: `sharers` for each of this one's.
    fn send(&self, lane: &mut Lane, chunks: &mut dyn Iterator<Item = Transfer>, sharers: f64) {
        // It waits for the others, and not for itself. What is left of a gap is carried over to the next message.
        let mut owed = -1.0;
        for chunk @ Transfer { from, to, part, piece, .. } in chunks.filter(|it| it.to != it.from) {
            // With PXN a message hops to the receiver's rail before it leaves the node.
            let peer = Peer::on(to, part).by_rail(if self.relays { to } else { from });
            for [message, _] in self.messages(chunk) {
                if piece.is_some() {
                    lane.work(Work::Stage, message.clone());
                    let others = (owed + sharers) as u32;
                    owed += sharers - f64::from(others);
                    lane.work(Work::Queue(others), Chunks::NONE);
                }
                lane.start(peer, message);
            }
        }
        lane.flush();
    }

    fn receive(&self, lane: &mut Lane, chunks: &mut dyn Iterator<Item = Transfer>) {
        for chunk @ Transfer { from, to, part, .. } in chunks {
            for [message, into] in self.messages(chunk) {
                match from == to {
                    true => lane.copy(message, into.clone()),
                    false => lane.receive(Peer::on(from, part), into.clone()),
                }
                .work(Work::Copy, into);
            }
        }
    }
}
