//! Reduce-scatters from the innermost level outwards, then all-gathers back in, each by its level's algorithm. A mesh or torus
//! goes dimension by dimension. A large buffer goes through in pieces, so that all levels work at once.

use collsim_base::Collective::{AllGather, AllReduce, ReduceScatter};
use collsim_base::{Bytes, Rank};

use super::Textbook;
use super::circuit::Circuit;
use super::level_choice::{algorithm_along, prime_factors, spans};
use super::nest::Nest;
use crate::schedule::{
    Chunks, CollectiveCall, Hierarchy, Lane, LevelAlgorithm, LevelAxis, Peer, Schedule, Stride, Stripe,
};

pub const HIERARCHICAL: Textbook = Textbook::new(
    "hierarchical",
    "Reduce-scatter level by level outwards and all-gather back, pipelined",
    &[AllReduce, AllGather, ReduceScatter],
    build,
);

/// Each piece pays every latency again, so none has blocks smaller than this.
const SMALLEST_BLOCK: Bytes = Bytes::mib(1);
const MOST_PIECES: u64 = 32;

/// A reduce-scatter or an all-gather along one axis, as one rank sees it.
#[derive(Clone, Copy)]
struct Pass {
    axis: LevelAxis,
    algorithm: LevelAlgorithm,
    rank: Rank,
    circuit: Circuit,
    reduces: bool,
}

impl Pass {
    fn write(self, lane: &mut Lane, stripe: u32, channel: u32) {
        match self.algorithm {
            LevelAlgorithm::Ring if self.reduces => self.circuit.reduce_scatter(lane, stripe, channel),
            LevelAlgorithm::Ring => self.circuit.all_gather(lane, stripe, channel),
            LevelAlgorithm::Direct => self.exchange(&[self.axis.width], lane, stripe, channel),
            LevelAlgorithm::HalvingDoubling => self.exchange(&prime_factors(self.axis.width), lane, stripe, channel),
        }
    }

    /// In a step for each of the `factors` of the axis's width, so many ranks divide their blocks among themselves, or unite them.
    fn exchange(self, factors: &[u32], lane: &mut Lane, stripe: u32, channel: u32) {
        let (Circuit { start, share, members, .. }, own) = (self.circuit, self.axis.position(self.rank));
        let mut steps = Vec::from_iter(spans(factors, members));
        if !self.reduces {
            steps.reverse();
        }
        lane.phase(if self.reduces { "reduce-scatter" } else { "all-gather" });
        for (factor, span) in steps {
            let blocks = |position: u32| {
                Chunks::run((start + (position - position % span) * share).into(), span * share).of_stripe(stripe)
            };
            let others = (1..factor).map(|ahead| own - own % (factor * span) + (own + ahead * span) % (factor * span));
            let peer = |position: u32| Peer::on(self.axis.at(self.rank, position), channel);
            lane.send_all(others.clone().map(|other| (peer(other), blocks(if self.reduces { other } else { own }))));
            for other in others.rev() {
                lane.receive_or_add(peer(other), blocks(if self.reduces { own } else { other }), self.reduces);
            }
        }
    }
}

fn build(call: CollectiveCall, layout: &Hierarchy) -> Schedule {
    let axes = layout.axes();
    let nest = Nest::new(layout, &axes);
    let has_levels = axes.windows(2).any(|pair| pair[0].level != pair[1].level);
    let worthwhile = call.size.0 / u64::from(call.ranks) / SMALLEST_BLOCK.0;
    let pieces = if has_levels { worthwhile.clamp(1, MOST_PIECES) } else { 1 };
    let (bytes, longer, owners) = (call.size.0 / pieces, call.size.0 % pieces, nest.owners());
    let copies = [(pieces - longer) as u32, longer as u32];
    let stripe = |(copies, bytes)| Stripe::new(Bytes(bytes), call.ranks).times(copies).owned_by(owners.clone());
    let algorithms = Vec::from_iter(axes.iter().map(|&axis| algorithm_along(layout, axis, Bytes(bytes))));
    Schedule::new(call, copies.into_iter().zip(bytes..).map(stripe).collect(), move |rank| {
        let pass = |((&axis, &algorithm), circuit)| Pass { axis, algorithm, rank, circuit, reduces: true };
        let outwards = Vec::from_iter(axes.iter().zip(&algorithms).zip(nest.circuits(rank, 1)).map(pass));
        let passes = there_and_back(call, &outwards);
        if pieces > 1 {
            return pipeline(&passes, rank, copies);
        }
        let mut lane = Lane::new();
        passes.iter().for_each(|pass| pass.write(&mut lane, 0, 0));
        vec![lane]
    })
}

fn there_and_back(call: CollectiveCall, outwards: &[Pass]) -> Vec<Pass> {
    let inwards =
        outwards.iter().rev().map(|&pass| Pass { reduces: false, ..pass }).filter(|_| call.collective != ReduceScatter);
    outwards.iter().copied().filter(|_| call.collective != AllGather).chain(inwards).collect()
}

/// A lane for each visit to a level, which tells the next when it is done with a piece.
fn pipeline(passes: &[Pass], rank: Rank, copies: [u32; 2]) -> Vec<Lane> {
    let stages: Vec<_> = passes.chunk_by(|a, b| a.axis.level == b.axis.level).collect();
    let lane = |(passes, stage): (&&[Pass], u32)| {
        let mut lane = Lane::new();
        for (copies, stripe) in copies.into_iter().zip(0..) {
            lane.repeat(copies, Stride::NEXT_COPY, |lane| {
                if stage > 0 {
                    lane.receive(Peer::on(rank, stage), Chunks::NONE);
                }
                passes.iter().for_each(|pass| pass.write(lane, stripe, stage));
                if stage + 1 < stages.len() as u32 {
                    lane.send(Peer::on(rank, stage + 1), Chunks::NONE);
                }
            });
        }
        lane
    };
    stages.iter().zip(0..).map(lane).collect()
}
