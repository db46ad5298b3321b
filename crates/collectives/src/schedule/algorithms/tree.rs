//! The binomial tree: in step s of a broadcast, each of the first 2^s ranks from the root sends to the one 2^s on.

use collsim_base::Collective::{AllReduce, Broadcast, Reduce};

use super::Textbook;
use crate::schedule::{Chunks, CollectiveCall, Hierarchy, Schedule};

pub const TREE: Textbook = Textbook {
    is_rooted: true,
    ..Textbook::new("tree", "The whole buffer goes up and down a binomial tree", &[AllReduce, Broadcast, Reduce], build)
};

fn build(call: CollectiveCall, _: &Hierarchy) -> Schedule {
    let CollectiveCall { ranks, root, collective, .. } = call;
    Schedule::single(call, 1, move |lane, rank| {
        let (place, all) = ((rank + ranks - root) % ranks, || Chunks::block(0));
        let rank_at = |place: u32| (place + root) % ranks;
        let parent = place.checked_ilog2().map(|step| rank_at(place - (1 << step)));
        let distances = (0..31).map(|step| 1 << step).filter(|&distance| distance > place && place + distance < ranks);
        let children = distances.map(|distance| rank_at(place + distance));
        if collective != Broadcast {
            lane.phase("reduce");
            children.clone().rev().for_each(|child| _ = lane.receive_and_add(child, all()));
            parent.map(|parent| lane.send(parent, all()));
        }
        if collective != Reduce {
            lane.phase("broadcast");
            parent.map(|parent| lane.receive(parent, all()));
            children.for_each(|child| _ = lane.send(child, all()));
        }
    })
}
