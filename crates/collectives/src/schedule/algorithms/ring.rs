//! The ring (Patarasuk and Yuan, 2009): p-1 steps of n/p bytes for each of reduce-scatter and all-gather.
//! Broadcast and reduce stream p blocks along the ring, from the root or to it.

use collsim_base::Collective::{self, AllGather, AllReduce, Broadcast, Reduce, ReduceScatter};

use super::Textbook;
use super::circuit::Circuit;
use crate::schedule::{
    Chunks, CollectiveCall, Growth, Hierarchy, Lane, Peer, RingOrder, Schedule, Stride, Stripe, even_parts,
};

const FORMS: &[Collective] = &[AllReduce, AllGather, ReduceScatter, Broadcast, Reduce];

pub const RING: Textbook = Textbook::new(
    "ring",
    "Blocks travel once round a ring to be summed, and once to be shared",
    FORMS,
    |call, layout| build(call, layout, &[1]),
);

pub const BIDIRECTIONAL_RING: Textbook =
    Textbook::new("bidirectional-ring", "Half the buffer goes each way round a ring", FORMS, |call, layout| {
        build(call, layout, &[1, -1])
    });

fn build(call: CollectiveCall, layout: &Hierarchy, directions: &'static [i64]) -> Schedule {
    let ring = RingOrder::of(layout);
    let stripes = even_parts(call.size, directions.len() as u32)
        .map(|bytes| Stripe::new(bytes, call.ranks).owned_by(ring.ranks()));
    Schedule::new(call, stripes.collect(), move |rank| {
        let position = ring.position(rank);
        let lane = |(&direction, part): (&i64, u32)| {
            let (next, previous) = (ring.at(position + direction), ring.at(position - direction));
            let circuit = Circuit { next, previous, position, members: call.ranks, direction, start: 0, share: 1 };
            let (mut lane, root) = (Lane::new(), call.root);
            match call.collective {
                Broadcast => stream(&mut lane, circuit, part, Broadcast, rank == root, next == root),
                Reduce => stream(&mut lane, circuit, part, Reduce, previous == root, rank == root),
                AllGather => circuit.all_gather(&mut lane, part, part),
                ReduceScatter => circuit.reduce_scatter(&mut lane, part, part),
                _ => {
                    circuit.reduce_scatter(&mut lane, part, part);
                    circuit.all_gather(&mut lane, part, part);
                }
            }
            lane
        };
        directions.iter().zip(0..).map(lane).collect()
    })
    .growing((!call.collective.has_root()).then_some(Growth::Ring))
}

fn stream(lane: &mut Lane, circuit: Circuit, part: u32, collective: Collective, is_first: bool, is_last: bool) {
    let (block, previous) = (|| Chunks::block(0).of_stripe(part), Peer::on(circuit.previous, part));
    lane.phase(collective.name()).repeat(circuit.members, Stride::blocks(1), |lane| {
        if !is_first {
            lane.receive_or_add(previous, block(), collective == Reduce);
        }
        if !is_last {
            lane.send(Peer::on(circuit.next, part), block());
        }
    });
}
