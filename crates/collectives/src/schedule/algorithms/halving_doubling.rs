//! Halving-doubling (Rabenseifner, 2004): reduce-scatter swaps half of what is left with the rank that differs in one
//! bit, and all-gather retraces the steps.

use collsim_base::Collective::{AllGather, AllReduce, ReduceScatter};
use collsim_base::Rank;

use super::Textbook;
use super::survivors::Survivors;
use crate::schedule::{Chunks, CollectiveCall, Hierarchy, Lane, Schedule};

pub const HALVING_DOUBLING: Textbook = Textbook::new(
    "halving-doubling",
    "Reduce-scatter by recursive halving, all-gather by recursive doubling",
    &[AllReduce, AllGather, ReduceScatter],
    build,
);

pub(super) fn build(call: CollectiveCall, _: &Hierarchy) -> Schedule {
    let survivors = Survivors::among(call.ranks);
    let blocks = if call.collective == AllReduce { survivors.count() } else { call.ranks };
    Schedule::single(call, blocks, move |lane, rank| {
        // What the rank that sits out hands over, and gets back.
        let idle = i64::from(rank & !1);
        let (given, result) = match call.collective {
            AllGather => (Chunks::block(idle), Chunks::run(idle + 1, blocks - 1)),
            ReduceScatter => (Chunks::run(0, blocks), Chunks::block(idle)),
            _ => (Chunks::run(0, blocks), Chunks::run(0, blocks)),
        };
        let Some(number) = survivors.number(rank) else {
            lane.phase("pair up").send(rank + 1, given).phase("hand back").receive(rank + 1, result);
            return;
        };
        let partner = survivors.partner(rank);
        partner.map(|partner| lane.phase("pair up").receive_or_add(partner, given, call.collective != AllGather));
        halve_and_double(lane, call, survivors, number);
        partner.map(|partner| lane.phase("hand back").send(partner, result));
    })
}

fn halve_and_double(lane: &mut Lane, call: CollectiveCall, survivors: Survivors, number: u32) {
    // All-reduce may leave a sum on any rank, so it sends its largest halves to the nearest ones.
    let any_owner = call.collective == AllReduce;
    let owned = if any_owner { number.reverse_bits().unbounded_shr(32 - survivors.steps) } else { number };
    let first_block = |share: u32| if any_owner { share } else { survivors.first_member(share) };
    let blocks = |share: u32, count: u32| {
        let first = first_block(share - share % count);
        Chunks::run(first.into(), first_block(share - share % count + count) - first)
    };
    let steps = (0..survivors.steps).map(|step| {
        let half = survivors.count() >> (step + 1);
        let peer: Rank = survivors.member(number ^ if any_owner { 1 << step } else { half });
        (peer, blocks(owned, half), blocks(owned ^ half, half))
    });
    if call.collective != AllGather {
        lane.phase("reduce-scatter");
        steps.clone().for_each(|(peer, mine, theirs)| _ = lane.send(peer, theirs).receive_and_add(peer, mine));
    }
    if call.collective != ReduceScatter {
        lane.phase("all-gather");
        steps.rev().for_each(|(peer, mine, theirs)| _ = lane.send(peer, mine).receive(peer, theirs));
    }
}
