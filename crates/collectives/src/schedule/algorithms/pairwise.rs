//! Pairwise exchange: in step s a rank sends one block to the rank s ahead, and gets one from the rank s behind.

use collsim_base::Collective::{AllGather, AllToAll, ReduceScatter};
use collsim_base::Rank;

use super::Textbook;
use crate::schedule::{Buffer, Chunks, CollectiveCall, Growth, Hierarchy, Schedule};

pub const PAIRWISE: Textbook = Textbook {
    is_straight: true,
    ..Textbook::new(
        "pairwise",
        "Each block goes straight to the rank that needs it, one peer at a time",
        &[AllToAll, AllGather, ReduceScatter],
        build,
    )
};

fn build(call: CollectiveCall, _: &Hierarchy) -> Schedule {
    let block = |rank: Rank| Chunks::block(rank.into());
    let output = move |rank: Rank| block(rank).in_buffer(Buffer::Output);
    Schedule::single(call, call.ranks, move |lane, rank| {
        if call.collective == AllToAll {
            lane.copy(block(rank), output(rank));
        }
        for step in 1..call.ranks {
            let (ahead, behind) = ((rank + step) % call.ranks, (rank + call.ranks - step) % call.ranks);
            match call.collective {
                AllGather => lane.send(ahead, block(rank)).receive(behind, block(behind)),
                ReduceScatter => lane.send(ahead, block(ahead)).receive_and_add(behind, block(rank)),
                _ => lane.send(ahead, block(ahead)).receive(behind, output(behind)),
            };
        }
    })
    .growing(Some(Growth::Exchange))
}
