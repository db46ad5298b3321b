//! The ring (Patarasuk and Yuan, 2009): p-1 steps of n/p bytes for each of reduce-scatter and all-gather.

use collsim_terms::Collective::{AllGather, AllReduce, ReduceScatter};
use collsim_terms::Result;

use super::Algorithm;
use crate::{Call, Chunks, Lane, Layout, RingOrder, Schedule, Stride, Stripe};

pub const RING: Algorithm = Algorithm::new(
    "ring",
    "Blocks travel once round a ring to be summed, and once to be shared",
    &[AllReduce, AllGather, ReduceScatter],
    build,
);

fn build(call: Call, layout: &Layout) -> Result<Schedule> {
    let (ring, rounds) = (RingOrder::of(layout), call.ranks - 1);
    let stripe = Stripe::new(call.size, call.ranks).owned_by(ring.ranks());
    Ok(Schedule::new(call, vec![stripe], move |rank| {
        let (at, mut lane) = (ring.position(rank), Lane::new());
        let (next, previous) = (ring.at(at + 1), ring.at(at - 1));
        // Each round passes on the block received in the round before.
        if call.collective != AllGather {
            lane.phase("reduce-scatter").repeat(rounds, Stride::blocks(-1), |lane| {
                lane.send(next, Chunks::block(at - 1)).receive_and_add(previous, Chunks::block(at - 2));
            });
        }
        if call.collective != ReduceScatter {
            lane.phase("all-gather").repeat(rounds, Stride::blocks(-1), |lane| {
                lane.send(next, Chunks::block(at)).receive(previous, Chunks::block(at - 1));
            });
        }
        vec![lane]
    }))
}
