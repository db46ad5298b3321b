//! All-to-all and send-receive: a group of sends and receives, dealt to the channels in rounds.

use std::num::NonZeroU16;

use collsim_schedule::{Buffer, Call, Chunks, Lane, Peer, Schedule, Stride, Stripe, Work, even_parts};
use collsim_terms::Collective::AllToAll;
use collsim_terms::{Error, Protocol, Rank, Result};
use collsim_units::Bytes;

use super::{Gpu, Passes, Stripes};
use crate::protocol::SLOTS;
use crate::{Communicator, Kernel, Plan};

/// The rounds that a channel serves at once.
const BATCH: usize = 8;

pub(crate) fn peer_to_peer(nccl: &Communicator, call: Call, protocol: Option<Protocol>) -> Result<Plan> {
    if let Some(protocol) = protocol.filter(|&protocol| protocol != Protocol::Simple) {
        return Err(Error::new(format!("{} cannot be made to use {protocol}", call.collective)));
    }
    let (per_node, nodes) = (nccl.machine.gpus, nccl.machine.nodes);
    let (blocks, channels) =
        (if call.collective == AllToAll { call.ranks } else { 1 }, nccl.graphs.channels.next_power_of_two());
    let message = Bytes(call.size.0.div_ceil(blocks.into()));
    let (parts, chunk) = parts_and_chunk(nccl, message, channels);
    let mut stripes = Stripes::default();
    let passes = even_parts(call.size, parts)
        .map(|bytes| stripes.cut(bytes, chunk * blocks.into(), |it| [Stripe::new(it, blocks)]));
    let passes = passes.collect::<Result<Vec<_>>>()?;

    let rounds = if call.collective == AllToAll { rounds(nodes, per_node) } else { vec![Round::Next] };
    let mut work = vec![Vec::new(); channels as usize];
    for (index, &round) in rounds.iter().enumerate() {
        let base = if nodes == 1 { index } else { index / BATCH.min(per_node as usize) };
        (0..parts as usize)
            .for_each(|part| work[(base * parts as usize + part) % channels as usize].push((round, part)));
    }
    work.retain(|rounds| !rounds.is_empty());
    let (channels, pxn) = (work.len() as u32, nccl.settings.env.pxn_disable.unwrap_or(0) == 0);

    let mut schedule = Schedule::new(call, stripes.0, move |rank| {
        let exchange = Exchange { gpu: Gpu { rank, per_node, ranks: call.ranks }, passes: &passes, pxn, call };
        work.iter().flat_map(|rounds| exchange.lanes(rounds)).collect()
    });
    schedule.slots = NonZeroU16::new(SLOTS);
    Ok(Plan { schedule, choice: None, protocol: Protocol::Simple, kernel: Kernel::PeerToPeer, channels })
}

/// Over how many channels a message to one peer is spread, and in what chunks it moves.
fn parts_and_chunk(nccl: &Communicator, message: Bytes, channels: u32) -> (u32, Bytes) {
    let (ranks, one_node) = (nccl.machine.ranks(), nccl.machine.nodes == 1);
    let step = Bytes::kib(if one_node && nccl.settings.nvlink { 512 } else { 128 }).0;
    let most = match one_node {
        // Two for each NVLink of 25 GB/s.
        true if nccl.settings.nvlink => ((nccl.machine.link.gb_s() / 12.5).clamp(1.0, 64.0) as u32).next_power_of_two(),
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
    let shrink = match message.0 / u64::from(parts) / step {
        0 if !one_node => 4,
        1..8 if !one_node => 2,
        _ => 1,
    };
    (parts, Bytes(step / shrink))
}

#[derive(Clone, Copy)]
enum Round {
    /// So many nodes on, and so many GPUs on within the node.
    Offset(u32, u32),
    Next,
}

/// Offsets grow by 1, 2, 3, …, which visits each once and keeps neighbouring rounds on different links.
fn rounds(nodes: u32, per_node: u32) -> Vec<Round> {
    let offsets = |count: u32| {
        let span = u64::from(count.next_power_of_two());
        (0..span).map(move |x| (x * (x + 1) / 2 % span) as u32).filter(move |&offset| offset < count)
    };
    offsets(nodes).flat_map(|node| offsets(per_node).map(move |local| Round::Offset(node, local))).collect()
}

struct Exchange<'a> {
    gpu: Gpu,
    call: Call,
    passes: &'a [Vec<Passes>],
    pxn: bool,
}

impl Exchange<'_> {
    /// Whom a round sends to, and receives from.
    fn peers(&self, round: Round) -> [Rank; 2] {
        let Gpu { rank, per_node, ranks } = self.gpu;
        let at = |node: u32, local: u32| {
            (self.gpu.node() + node) % (ranks / per_node) * per_node + (rank + local) % per_node
        };
        match round {
            Round::Offset(node, local) => [at(node, local), at(ranks / per_node - node, per_node - local)],
            Round::Next => [(rank + 1) % ranks, (rank + ranks - 1) % ranks],
        }
    }

    fn block(&self, peer: Rank, stripe: u32) -> Chunks {
        Chunks::block(if self.call.collective == AllToAll { peer.into() } else { 0 }).of_stripe(stripe)
    }

    /// A channel's threads are split between sending and receiving.
    fn lanes(&self, rounds: &[(Round, usize)]) -> [Lane; 2] {
        let (mut sender, mut receiver) = (Lane::new(), Lane::new());
        for batch in rounds.chunks(BATCH) {
            // Parts differ by a byte at most, but that can give one of them a pass more.
            let counts = |&(_, part): &(Round, usize)| self.passes[part].iter().map(|passes| passes.count);
            for batch in batch.chunk_by(|a, b| counts(a).eq(counts(b))) {
                for (run, count) in counts(&batch[0]).enumerate() {
                    let messages = batch
                        .iter()
                        .map(|&(round, part)| (self.peers(round), part as u32, self.passes[part][run].stripe));
                    sender.repeat(count, Stride::NEXT_COPY, |lane| self.send(lane, messages.clone()));
                    receiver.repeat(count, Stride::NEXT_COPY, |lane| self.receive(lane, messages));
                }
            }
        }
        [sender, receiver]
    }

    fn send(&self, lane: &mut Lane, messages: impl Iterator<Item = ([Rank; 2], u32, u32)>) {
        lane.work(Work::Signal, Chunks::NONE);
        for ([to, _], part, stripe) in messages.filter(|([to, _], ..)| *to != self.gpu.rank) {
            // With PXN a message hops to the receiver's rail before it leaves the node; without, after.
            let peer = Peer::on(to, part).by_rail(if self.pxn { to } else { self.gpu.rank });
            if self.gpu.is_remote(peer) {
                lane.work(Work::Stage, self.block(to, stripe));
            }
            lane.start(peer, self.block(to, stripe));
        }
        lane.flush();
    }

    fn receive(&self, lane: &mut Lane, messages: impl Iterator<Item = ([Rank; 2], u32, u32)>) {
        for ([_, from], part, stripe) in messages {
            let into = self.block(from, stripe).in_buffer(Buffer::Output);
            match from == self.gpu.rank {
                true => lane.copy(self.block(from, stripe), into),
                false => lane.receive(Peer::on(from, part), into.clone()).work(Work::Copy, into),
            };
        }
    }
}
