//! Swing (De Sensi et al., 2024): peers lie 1, -1, 3, -5, 11, … away, nearer than recursive doubling's. The
//! dimensions take turns, and a part of the buffer starts along each in each direction.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use collsim_base::Collective::{AllGather, AllReduce, ReduceScatter};
use collsim_base::Rank;

use super::Textbook;
use super::bucket::parts;
use super::survivors::{interleaved, swap_and_add};
use crate::schedule::{Chunks, CollectiveCall, Hierarchy, Lane, LevelAxis, Peer, Schedule, Stripe, even_parts};

pub const SWING: Textbook = Textbook::new(
    "swing",
    "Halving and doubling with peers on alternating sides, on all ports at once",
    &[AllReduce, AllGather, ReduceScatter],
    by_blocks,
);

pub const SWING_LATENCY: Textbook =
    Textbook::new("swing-latency", "Swing in half the steps, swapping whole parts", &[AllReduce], whole);

/// Even positions swing in `direction`, and odd ones against it.
fn sign(at: u32, direction: i64) -> i64 {
    if at.is_multiple_of(2) { direction } else { -direction }
}

fn peer(at: u32, step: u32, width: u32, direction: i64) -> u32 {
    let distance = (1 - (-2i64).pow(step + 1)) / 3;
    (i64::from(at) + sign(at, direction) * distance).rem_euclid(width.into()) as u32
}

fn whole(call: CollectiveCall, layout: &Hierarchy) -> Schedule {
    let parts = parts(layout);
    let stripes = even_parts(call.size, parts.len() as u32).map(|bytes| Stripe::new(bytes, 1));
    Schedule::new(call, stripes.collect(), move |rank| {
        let lane = |((axes, direction), part): (&(Vec<LevelAxis>, i64), u32)| {
            let mut lane = Lane::new();
            swap_and_add(&mut lane, rank, axes, part, |at, step, width| peer(at, step, width, *direction));
            lane
        };
        parts.iter().zip(0..).map(lane).collect()
    })
}

fn by_blocks(call: CollectiveCall, layout: &Hierarchy) -> Schedule {
    let parts = parts(layout);
    let stripes = even_parts(call.size, parts.len() as u32).map(|bytes| Stripe::new(bytes, call.ranks));
    let lines: Vec<Vec<_>> =
        parts.iter().map(|(axes, direction)| axes.iter().map(|&axis| Line::new(axis, *direction)).collect()).collect();
    Schedule::new(call, stripes.collect(), move |rank| {
        let lane = |(lines, part): (&Vec<Line>, u32)| {
            let (steps, mut lane) = (exchanges(lines, rank, part), Lane::new());
            for step in steps.iter().filter(|_| call.collective != AllGather) {
                lane.phase("reduce-scatter").send_all(step.iter().map(|it| (it.peer, it.given.clone())));
                step.iter().for_each(|it| _ = lane.receive_and_add(it.peer, it.taken.clone()));
            }
            for step in steps.iter().rev().filter(|_| call.collective != ReduceScatter) {
                lane.phase("all-gather").send_all(step.iter().map(|it| (it.peer, it.taken.clone())));
                step.iter().for_each(|it| _ = lane.receive(it.peer, it.given.clone()));
            }
            lane
        };
        lines.iter().zip(0..).map(lane).collect()
    })
}

/// What a rank gives a peer and takes from it in the reduce-scatter. The all-gather does the reverse.
struct Exchange {
    peer: Peer,
    given: Chunks,
    taken: Chunks,
}

fn exchanges(lines: &[Line], rank: Rank, part: u32) -> Vec<Vec<Exchange>> {
    let axes: Vec<_> = lines.iter().map(|line| line.axis).collect();
    let mut held: Vec<_> = lines.iter().map(|line| line.held(line.axis.position(rank), 0)).collect();
    let turn = |(index, step): (usize, u32)| {
        let (line, at) = (&lines[index], axes[index].position(rank));
        let blocks = |from: u32, to: u32| {
            let mut sets = held.clone();
            sets[index] = line.given(from, to, step);
            product(sets).of_stripe(part)
        };
        let with = |other| Exchange {
            peer: Peer::on(line.axis.at(rank, other), part),
            given: blocks(at, other),
            taken: blocks(other, at),
        };
        let exchanges = line.peers(at, step).into_iter().map(with).collect();
        held[index] = line.held(at, step + 1);
        exchanges
    };
    interleaved(&axes, |axis| steps(axis.width)).into_iter().map(turn).collect()
}

fn steps(width: u32) -> u32 {
    (width & !1).next_power_of_two().ilog2()
}

/// Swing along one axis. An odd last position stands aside, and trades blocks with a share of the others each step.
struct Line {
    axis: LevelAxis,
    direction: i64,
    /// The positions that swing.
    even: u32,
    /// For position 0: the blocks that it still has to pass on or keep before each step, and those it sends in it.
    held: Vec<Arc<[u32]>>,
    given: Vec<Arc<[u32]>>,
}

impl Line {
    fn new(axis: LevelAxis, direction: i64) -> Self {
        let even = axis.width & !1;
        let (mut reached, mut held, mut given) = (BTreeSet::from([0]), vec![Arc::from([0])], Vec::new());
        for step in (0..steps(axis.width)).rev() {
            // A peer sees the mirror image. Where the two overlap, a block waits for its last chance to go.
            let mirrored = reached.iter().map(|offset| (peer(0, step, even, 1) + even - offset) % even);
            let fresh: Arc<[u32]> = mirrored.filter(|block| !reached.contains(block)).collect();
            reached.extend(fresh.iter());
            held.insert(0, reached.iter().copied().collect());
            given.insert(0, fresh);
        }
        Self { axis, direction, even, held, given }
    }

    /// How many positions have traded with the odd one before `step`.
    fn traded(&self, step: u32) -> u32 {
        if step < steps(self.axis.width) { self.even - (self.even >> step) } else { self.even }
    }

    fn peers(&self, at: u32, step: u32) -> Vec<u32> {
        let trading = self.traded(step)..self.traded(step + 1);
        if at == self.even {
            return trading.collect();
        }
        let odd = (self.even..self.axis.width).filter(|_| trading.contains(&at));
        odd.chain([peer(at, step, self.even, self.direction)]).collect()
    }

    fn held(&self, at: u32, step: u32) -> Positions {
        match at {
            _ if at == self.even => self.positions(at, None, self.traded(step)..self.axis.width),
            _ if at < self.traded(step) => self.positions(at, self.held.get(step as usize), 0..0),
            _ => self.positions(at, self.held.get(step as usize), self.even..self.axis.width),
        }
    }

    fn given(&self, from: u32, to: u32, step: u32) -> Positions {
        match from.max(to) == self.even {
            true => self.positions(from, None, to..to + 1),
            false => self.positions(from, self.given.get(step as usize), 0..0),
        }
    }

    fn positions(&self, origin: u32, offsets: Option<&Arc<[u32]>>, plain: Range<u32>) -> Positions {
        let (offsets, sign) = (offsets.cloned().unwrap_or_default(), sign(origin, self.direction));
        Positions { offsets, origin, sign, even: self.even, plain, stride: self.axis.stride }
    }
}

/// Positions along an axis: `offsets` as seen from `origin`, and then `plain`.
#[derive(Clone)]
struct Positions {
    offsets: Arc<[u32]>,
    origin: u32,
    sign: i64,
    even: u32,
    plain: Range<u32>,
    stride: u32,
}

impl Positions {
    fn count(&self) -> u32 {
        (self.offsets.len() + self.plain.len()) as u32
    }

    fn at(&self, index: u32) -> u32 {
        match self.offsets.get(index as usize) {
            Some(&offset) => {
                (i64::from(self.origin) + self.sign * i64::from(offset)).rem_euclid(self.even.into()) as u32
            }
            None => self.plain.start + index - self.offsets.len() as u32,
        }
    }
}

/// The blocks of the ranks that lie in all of `sets`, one for each axis.
fn product(sets: Vec<Positions>) -> Chunks {
    Chunks::computed(sets.iter().map(Positions::count).product(), move |index| {
        let add = |(rank, rest), set: &Positions| (rank + set.at(rest % set.count()) * set.stride, rest / set.count());
        sets.iter().fold((0, index), add).0
    })
}
