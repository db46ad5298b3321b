//! The multi-port bucket algorithm: ring reduce-scatters along one dimension after another, then all-gathers back.
//! A part of the buffer starts along each dimension in each direction, so that all links of a torus are busy.

use collsim_base::Collective::{AllGather, AllReduce, ReduceScatter};
use collsim_base::Rank;

use super::Textbook;
use super::nest::Nest;
use crate::schedule::{Chunks, CollectiveCall, Hierarchy, Lane, LevelAxis, Peer, Schedule, Stripe, even_parts};

pub const BUCKET: Textbook = Textbook::new(
    "bucket",
    "Rings along one dimension after another, on all ports at once",
    &[AllReduce, AllGather, ReduceScatter],
    build,
);

/// Each part's order of dimensions and its direction.
pub(super) fn parts(layout: &Hierarchy) -> Vec<(Vec<LevelAxis>, i64)> {
    let axes = layout.axes();
    let from = |first: usize| [&axes[first..], &axes[..first]].concat();
    (0..axes.len().max(1)).flat_map(|first| [(from(first), 1), (from(first), -1)]).collect()
}

fn build(call: CollectiveCall, layout: &Hierarchy) -> Schedule {
    let parts =
        Vec::from_iter(parts(layout).into_iter().map(|(axes, direction)| (Nest::new(layout, &axes), direction)));
    let count = parts.len() as u32;
    let stripes = even_parts(call.size, count).zip(&parts);
    let stripes = stripes.map(|(bytes, (nest, _))| Stripe::new(bytes, call.ranks).owned_by(nest.owners()));
    let is_square = parts.windows(2).all(|pair| pair[0].0.widths().eq(pair[1].0.widths()));
    Schedule::new(call, stripes.collect(), move |rank| {
        let lane = |((nest, direction), part): (&(Nest, i64), u32)| {
            let (circuits, mut lane) = (Vec::from_iter(nest.circuits(rank, *direction)), Lane::new());
            // The parts change dimension together, or they would meet on the links of the longest.
            let wait = |lane: &mut Lane| (!is_square).then(|| meet(lane, rank, part, count));
            for circuit in circuits.iter().filter(|_| call.collective != AllGather) {
                circuit.reduce_scatter(&mut lane, part, part);
                wait(&mut lane);
            }
            for circuit in circuits.iter().rev().filter(|_| call.collective != ReduceScatter) {
                circuit.all_gather(&mut lane, part, part);
                wait(&mut lane);
            }
            lane
        };
        parts.iter().zip(0..).map(lane).collect()
    })
}

/// Waits for the other lanes of the rank.
fn meet(lane: &mut Lane, rank: Rank, part: u32, parts: u32) {
    let others = (0..parts).filter(|&other| other != part);
    others.clone().for_each(|other| _ = lane.send(Peer::on(rank, part * parts + other), Chunks::NONE));
    others.for_each(|other| _ = lane.receive(Peer::on(rank, other * parts + part), Chunks::NONE));
}
