//! Recursive doubling: in step s a rank swaps all that it has with the rank that differs in bit s.

use collsim_base::Collective::{AllGather, AllReduce};

use super::survivors::swap_and_add;
use super::{Textbook, halving_doubling};
use crate::schedule::{CollectiveCall, Hierarchy, LevelAxis, Schedule};

pub const RECURSIVE_DOUBLING: Textbook = Textbook::new(
    "recursive-doubling",
    "Ranks swap all they have with a rank twice as far at each step",
    &[AllReduce, AllGather],
    build,
);

fn build(call: CollectiveCall, layout: &Hierarchy) -> Schedule {
    if call.collective == AllGather {
        return halving_doubling::build(call, layout);
    }
    let all = [LevelAxis { level: 0, dimension: 0, has_ends: false, width: call.ranks, stride: 1 }];
    Schedule::single(call, 1, move |lane, rank| swap_and_add(lane, rank, &all, 0, |at, step, _| at ^ (1 << step)))
}
