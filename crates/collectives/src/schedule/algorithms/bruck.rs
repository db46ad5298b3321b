//! Bruck et al. (1997): ⌈log2 p⌉ steps for any p, over distances 1, 2, 4, ….

use collsim_base::Collective::{AllGather, AllToAll};
use collsim_base::Rank;

use super::Textbook;
use crate::schedule::{Buffer, Chunks, CollectiveCall, Hierarchy, Lane, Schedule};

pub const BRUCK: Textbook =
    Textbook::new("bruck", "Blocks travel in bundles, in a logarithmic number of steps", &[AllToAll, AllGather], build);

fn build(call: CollectiveCall, _: &Hierarchy) -> Schedule {
    let write = if call.collective == AllToAll { all_to_all } else { all_gather };
    Schedule::single(call, call.ranks, move |lane, rank| write(lane, rank, call.ranks))
}

fn distances(ranks: Rank) -> impl Iterator<Item = u32> {
    (0..ranks.next_power_of_two().ilog2()).map(|step| 1 << step)
}

/// Slot j holds the block that has j ranks to travel, and moves in the steps whose bit is set in j.
fn all_to_all(lane: &mut Lane, rank: Rank, ranks: Rank) {
    let slots = Buffer::Scratch(0);
    lane.copy(Chunks::run(rank.into(), ranks), Chunks::run(0, ranks).in_buffer(slots));
    for bit in distances(ranks) {
        let count = ranks / (2 * bit) * bit + (ranks % (2 * bit)).saturating_sub(bit);
        let moving = Chunks::computed(count, move |index| index / bit * 2 * bit + bit + index % bit).in_buffer(slots);
        lane.send((rank + bit) % ranks, moving.clone()).receive((rank + ranks - bit) % ranks, moving);
    }
    let senders = Chunks::computed(ranks, move |slot| (rank + ranks - slot) % ranks);
    lane.copy(Chunks::run(0, ranks).in_buffer(slots), senders.in_buffer(Buffer::Output));
}

/// A rank holds the blocks from its own onwards, and doubles them each step.
fn all_gather(lane: &mut Lane, rank: Rank, ranks: Rank) {
    for held in distances(ranks) {
        let (count, ahead) = (held.min(ranks - held), (rank + held) % ranks);
        lane.send((rank + ranks - held) % ranks, Chunks::run(rank.into(), count))
            .receive(ahead, Chunks::run(ahead.into(), count));
    }
}
