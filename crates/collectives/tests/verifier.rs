//! The verifier must catch what is wrong, and pass what is right.
#![allow(clippy::unwrap_used)]

use std::num::NonZeroU16;

use collsim_base::{Bytes, Collective};
use collsim_collectives::schedule::*;

const ALL: Chunks = Chunks::block(0);

/// An all-reduce of one block on two ranks.
fn pair(write: fn(&mut Lane, u32) -> &mut Lane) -> Schedule {
    Schedule::single(CollectiveCall::new(Collective::AllReduce, 2, Bytes(8), 0), 1, move |lane, rank| {
        _ = write(lane, 1 - rank)
    })
}

fn flaw(schedule: &Schedule) -> String {
    match verify(schedule).unwrap() {
        Correctness::Wrong(flaw) => flaw.to_string(),
        correct => panic!("{correct:?}"),
    }
}

#[test]
fn a_swap_is_an_all_reduce() {
    let swap = pair(|lane, peer| lane.send(peer, ALL).receive_and_add(peer, ALL));
    assert_eq!(verify(&swap), Ok(Correctness::Correct { messages: 2 }));
}

#[test]
fn a_dropped_step_is_caught() {
    let no_receive = pair(|lane, peer| lane.send(peer, ALL));
    assert_eq!(flaw(&no_receive), "unmatched: a send from rank 0 to rank 1 on channel 0 is never received");
    let no_send = pair(|lane, peer| if peer == 0 { lane.receive(peer, ALL) } else { lane });
    assert!(flaw(&no_send).starts_with("unmatched: rank 1 waits for a message from rank 0"));
    let one_way = pair(|lane, peer| if peer == 0 { lane.send(peer, ALL) } else { lane.receive_and_add(peer, ALL) });
    assert_eq!(flaw(&one_way), "wrong result: on rank 1, block 0 is missing the contribution of rank 0");
}

#[test]
fn a_doubled_step_is_caught() {
    let twice =
        pair(|lane, peer| lane.repeat(60, Stride::NONE, |it| _ = it.send(peer, ALL).receive_and_add(peer, ALL)));
    assert_eq!(flaw(&twice), "wrong result: on rank 0, block 0 counts the contribution of rank 0 twice");
}

#[test]
fn a_deadlock_is_shown_as_its_cycle() {
    let polite = pair(|lane, peer| lane.receive_and_add(peer, ALL).send(peer, ALL));
    let cycle =
        "rank 0 waits for a message from rank 1 on channel 0; rank 1 waits for a message from rank 0 on channel 0";
    assert_eq!(flaw(&polite), format!("deadlock: {cycle}"));
    let mut crowded = pair(|lane, peer| lane.send(peer, ALL).send(peer, ALL).receive_and_add(peer, ALL));
    crowded.slots = NonZeroU16::new(1);
    assert!(flaw(&crowded).starts_with("deadlock: rank 0 waits for a free slot"));
}

#[test]
fn blocks_in_the_wrong_place_are_caught() {
    let crossed = Schedule::single(CollectiveCall::new(Collective::AllReduce, 2, Bytes(8), 0), 2, |lane, rank| {
        lane.send(1 - rank, Chunks::run(0, 2)).receive_and_add(1 - rank, Chunks::run(1, 2));
    });
    assert!(flaw(&crossed).contains("a sum of different blocks"));
}

#[test]
fn every_algorithm_is_right_on_awkward_layouts() {
    let grids = [[2, 2], [1, 8], [2, 4], [3, 3], [5, 3], [4, 3], [6, 5], [7, 4]]
        .into_iter()
        .flat_map(|shape| [true, false].map(|has_ends| HierarchyLevel::new(has_ends, shape.into(), 1)));
    let layouts = (1..=33).map(Hierarchy::flat).chain(grids.flat_map(|grid| {
        let inner = HierarchyLevel::new(true, if grid.members() < 10 { vec![3, 2] } else { vec![2] }, 0);
        [Hierarchy::new(vec![grid.clone()]), Hierarchy::new(vec![inner, grid])]
    }));
    for layout in layouts {
        for algorithm in algorithms::ALL {
            for &collective in algorithm.collectives {
                let call = CollectiveCall::new(collective, layout.ranks(), Bytes(1001), layout.ranks() / 3);
                let verdict = verify(&algorithm.schedule(call, &layout).unwrap()).unwrap();
                assert!(
                    matches!(verdict, Correctness::Correct { .. }),
                    "{} {call:?} {layout:?}: {verdict:?}",
                    algorithm.name
                );
            }
        }
    }
}
