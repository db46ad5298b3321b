//! LRAB: local reduce to each package's root, all-reduce between the roots, broadcast. Every message carries the
//! whole buffer, and a rank forwards only after it has received and added.

use collsim_base::Collective::AllReduce;
use collsim_base::Rank;

use super::Textbook;
use super::circuit::Circuit;
use super::nest::Nest;
use crate::schedule::{Buffer, Chunks, CollectiveCall, Hierarchy, Lane, LevelAxis, Schedule, Stride};

pub const LRAB: Textbook = Textbook {
    follows_wiring: true,
    ..Textbook::new(
        "lrab",
        "Reduce inside each package to its port, all-reduce between the ports, broadcast",
        &[AllReduce],
        build,
    )
};

const ALL: Chunks = Chunks::block(0);

fn build(call: CollectiveCall, layout: &Hierarchy) -> Schedule {
    let (inside, between): (Vec<LevelAxis>, Vec<LevelAxis>) =
        layout.axes().into_iter().partition(|axis| axis.level == 0);
    let centre = inside.iter().map(|axis| axis.width / 2 * axis.stride).sum();
    let root = layout.tiers.get(1).map_or(centre, |above| above.port);
    let nest = Nest::new(layout, &between);
    Schedule::single(call, 1, move |lane, rank| {
        // A rank drops out at the first dimension in which it is off the root's line.
        let on_line = inside.iter().take_while(|axis| axis.position(rank) == axis.position(root)).count();
        let chains = inside.iter().take(on_line + 1).map(|&axis| Chain::new(axis, rank, axis.position(root)));
        lane.phase("local reduce");
        chains.clone().for_each(|chain| chain.reduce(lane));
        if on_line == inside.len() {
            lane.phase("all-reduce");
            between.iter().zip(nest.circuits(rank, 1)).for_each(|(&axis, ring)| exchange(lane, axis, ring, rank));
        }
        lane.phase("broadcast");
        chains.rev().for_each(|chain| chain.broadcast(lane));
    })
}

/// All-reduce among the roots of one line: to one end and back on a mesh, otherwise round a ring.
fn exchange(lane: &mut Lane, axis: LevelAxis, ring: Circuit, rank: Rank) {
    if axis.has_ends {
        let chain = Chain::new(axis, rank, axis.width - 1);
        chain.reduce(lane);
        return chain.broadcast(lane);
    }
    let passing = || ALL.in_buffer(Buffer::Scratch(0));
    lane.copy(ALL, passing()).repeat(ring.members - 1, Stride::NONE, |lane| {
        lane.send(ring.next, passing()).receive(ring.previous, passing()).add(passing(), ALL);
    });
}

/// A rank's neighbours on a line whose two ends lead to one position.
struct Chain {
    inward: Option<Rank>,
    /// The shorter side first, since its sum arrives first.
    outward: Vec<Rank>,
}

impl Chain {
    fn new(axis: LevelAxis, rank: Rank, goal: u32) -> Self {
        let at = axis.position(rank);
        let below = (at > 0 && at <= goal).then(|| axis.shifted(rank, -1));
        let above = (at + 1 < axis.width && at >= goal).then(|| axis.shifted(rank, 1));
        let sides = if 2 * goal < axis.width { [below, above] } else { [above, below] };
        let inward = (at != goal).then(|| axis.shifted(rank, if at < goal { 1 } else { -1 }));
        Self { inward, outward: sides.into_iter().flatten().collect() }
    }

    fn reduce(&self, lane: &mut Lane) {
        self.outward.iter().for_each(|&peer| _ = lane.receive_and_add(peer, ALL));
        self.inward.map(|peer| lane.send(peer, ALL));
    }

    /// The sends run beside those along the next dimension, which use other links.
    fn broadcast(&self, lane: &mut Lane) {
        self.inward.map(|peer| lane.receive(peer, ALL));
        self.outward.iter().for_each(|&peer| _ = lane.start(peer, ALL));
    }
}
