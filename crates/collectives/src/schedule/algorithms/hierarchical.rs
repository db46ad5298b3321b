//! Ring reduce-scatters from the innermost level outwards, then ring all-gathers back in; a mesh or torus goes
//! dimension by dimension. A large buffer goes through in pieces, so that all levels work at once.

use collsim_base::Collective::{AllGather, AllReduce, ReduceScatter};
use collsim_base::{Bytes, Rank};

use super::Textbook;
use super::circuit::Circuit;
use super::nest::Nest;
use crate::schedule::{Chunks, CollectiveCall, Hierarchy, Lane, LevelAxis, Peer, Schedule, Stride, Stripe};

pub const HIERARCHICAL: Textbook = Textbook::new(
    "hierarchical",
    "Reduce-scatter level by level outwards and all-gather back, pipelined",
    &[AllReduce, AllGather, ReduceScatter],
    build,
);

/// Each piece pays every latency again, so none has blocks smaller than this.
const SMALLEST_BLOCK: Bytes = Bytes::mib(1);
const MOST_PIECES: u64 = 32;

/// One ring's reduce-scatter or all-gather.
struct Pass {
    level: usize,
    circuit: Circuit,
    write: fn(Circuit, &mut Lane, u32, u32),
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
    Schedule::new(call, copies.into_iter().zip(bytes..).map(stripe).collect(), move |rank| {
        let passes = passes(call, &axes, &Vec::from_iter(nest.circuits(rank, 1)));
        if pieces > 1 {
            return pipeline(&passes, rank, copies);
        }
        let mut lane = Lane::new();
        passes.iter().for_each(|pass| (pass.write)(pass.circuit, &mut lane, 0, 0));
        vec![lane]
    })
}

fn passes(call: CollectiveCall, axes: &[LevelAxis], circuits: &[Circuit]) -> Vec<Pass> {
    let all = |write| axes.iter().zip(circuits).map(move |(axis, &circuit)| Pass { level: axis.level, circuit, write });
    let outwards = all(Circuit::reduce_scatter).filter(|_| call.collective != AllGather);
    outwards.chain(all(Circuit::all_gather).rev().filter(|_| call.collective != ReduceScatter)).collect()
}

/// A lane for each visit to a level, which tells the next when it is done with a piece.
fn pipeline(passes: &[Pass], rank: Rank, copies: [u32; 2]) -> Vec<Lane> {
    let stages: Vec<_> = passes.chunk_by(|a, b| a.level == b.level).collect();
    let lane = |(passes, stage): (&&[Pass], u32)| {
        let mut lane = Lane::new();
        for (copies, stripe) in copies.into_iter().zip(0..) {
            lane.repeat(copies, Stride::NEXT_COPY, |lane| {
                if stage > 0 {
                    lane.receive(Peer::on(rank, stage), Chunks::NONE);
                }
                passes.iter().for_each(|pass| (pass.write)(pass.circuit, lane, stripe, stage));
                if stage + 1 < stages.len() as u32 {
                    lane.send(Peer::on(rank, stage + 1), Chunks::NONE);
                }
            });
        }
        lane
    };
    stages.iter().zip(0..).map(lane).collect()
}
