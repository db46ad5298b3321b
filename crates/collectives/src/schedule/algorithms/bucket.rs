//! The multi-port bucket algorithm: ring reduce-scatters along one dimension after another, then all-gathers back.
//! A part of the buffer starts along each dimension in each direction, so that all links of a torus are busy.
//! Its size is in proportion to that dimension's rate.

use collsim_base::Collective::{AllGather, AllReduce, ReduceScatter};
use collsim_base::{Bytes, Rank};

use super::Textbook;
use super::circuit::Circuit;
use super::nest::Nest;
use crate::schedule::{Chunks, CollectiveCall, Hierarchy, Join, Lane, LevelAxis, Peer, Schedule, Stripe, even_parts};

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

/// The part along the fastest axis has so many shares.
const MOST_SHARES: u32 = 12;

/// Of each of the `parts`, in the lowest terms. One that would start along a far slower axis than the others gets none.
fn shares(layout: &Hierarchy, parts: &[(Vec<LevelAxis>, i64)]) -> Vec<u32> {
    let rate = |(axes, _): &(Vec<LevelAxis>, i64)| {
        let (join, rate, _) = layout.links_along(*axes.first()?)?;
        // There the rings of both directions share their links.
        Some(rate.gb_s() / if join == Join::Switch || axes[0].has_ends || axes[0].width == 2 { 2.0 } else { 1.0 })
    };
    let rates = parts.iter().map(rate).collect::<Option<Vec<_>>>().unwrap_or_else(|| vec![1.0; parts.len()]);
    let fastest = rates.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let shares = Vec::from_iter(rates.iter().map(|rate| (f64::from(MOST_SHARES) * rate / fastest).round() as u32));
    let common = (1..=MOST_SHARES).rfind(|&it| shares.iter().all(|share| share.is_multiple_of(it))).unwrap_or(1);
    shares.into_iter().map(|share| share / common).collect()
}

fn build(call: CollectiveCall, layout: &Hierarchy) -> Schedule {
    let all = parts(layout);
    let parts = all.iter().zip(shares(layout, &all)).filter(|&(_, shares)| shares > 0);
    let parts = Vec::from_iter(parts.map(|((axes, direction), shares)| (Nest::new(layout, axes), *direction, shares)));
    let (count, mut sizes) = (parts.len() as u32, even_parts(call.size, parts.iter().map(|part| part.2).sum()));
    let stripes = parts.iter().map(|(nest, _, shares)| {
        let bytes = Bytes(sizes.by_ref().take(*shares as usize).map(|it| it.0).sum());
        Stripe::new(bytes, call.ranks * shares).owned_by(nest.owners())
    });
    let are_alike = parts.windows(2).all(|pair| pair[0].0.widths().eq(pair[1].0.widths()) && pair[0].2 == pair[1].2);
    Schedule::new(call, stripes.collect(), move |rank| {
        let lane = |((nest, direction, shares), part): (&(Nest, i64, u32), u32)| {
            let widened = |it: Circuit| Circuit { start: it.start * shares, share: it.share * shares, ..it };
            let (circuits, mut lane) = (Vec::from_iter(nest.circuits(rank, *direction).map(widened)), Lane::new());
            // The parts change dimension together, or they would meet on the links of the slowest.
            let wait = |lane: &mut Lane| (!are_alike).then(|| meet(lane, rank, part, count));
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
