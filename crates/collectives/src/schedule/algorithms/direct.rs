//! Every rank sends straight to every other, all sends of a phase at once. All-reduce is the two-shot form.

use collsim_base::Collective::{
    self, AllGather, AllToAll, Broadcast, Gather, Reduce, ReduceScatter, Scatter, SendRecv,
};
use collsim_base::Rank;

use super::Textbook;
use crate::schedule::{Buffer, Chunks, CollectiveCall, Growth, Hierarchy, Lane, Schedule};

pub const DIRECT: Textbook = Textbook {
    is_straight: true,
    ..Textbook::new(
        "direct",
        "Each block goes straight to the rank that needs it, all at once",
        Collective::OF_BUFFERS,
        build,
    )
};

fn build(call: CollectiveCall, _: &Hierarchy) -> Schedule {
    let blocks = if matches!(call.collective, Broadcast | Reduce | SendRecv) { 1 } else { call.ranks };
    let growth = (!call.collective.has_root() && call.collective != SendRecv).then_some(Growth::Exchange);
    Schedule::single(call, blocks, move |lane, rank| write(lane, call, rank)).growing(growth)
}

fn write(lane: &mut Lane, CollectiveCall { collective, ranks, root, .. }: CollectiveCall, rank: Rank) {
    // Each rank starts with a different peer, so that they do not all hit one receiver.
    let ahead = (1..ranks).map(|offset| (rank + offset) % ranks);
    let behind = ahead.clone().rev();
    let block = |rank: Rank| Chunks::block(rank.into());
    let output = |rank: Rank| block(rank).in_buffer(Buffer::Output);
    let each_its_block = ahead.clone().map(|peer| (peer, block(peer)));
    match collective {
        AllToAll => {
            lane.send_all(each_its_block).copy(block(rank), output(rank));
            behind.for_each(|peer| _ = lane.receive(peer, output(peer)));
        }
        SendRecv => _ = lane.send((rank + 1) % ranks, block(0)).receive((rank + ranks - 1) % ranks, output(0)),
        Broadcast if rank == root => _ = lane.send_all(ahead.map(|peer| (peer, block(0)))),
        Broadcast => _ = lane.receive(root, block(0)),
        Reduce if rank == root => behind.for_each(|peer| _ = lane.receive_and_add(peer, block(0))),
        Reduce => _ = lane.send(root, block(0)),
        Gather if rank == root => {
            lane.copy(block(rank), output(rank));
            behind.for_each(|peer| _ = lane.receive(peer, output(peer)));
        }
        Gather => _ = lane.send(root, block(rank)),
        Scatter if rank == root => _ = lane.send_all(each_its_block).copy(block(rank), output(rank)),
        Scatter => _ = lane.receive(root, output(rank)),
        _ => {
            if collective != AllGather {
                lane.phase("reduce-scatter").send_all(each_its_block);
                behind.clone().for_each(|peer| _ = lane.receive_and_add(peer, block(rank)));
            }
            if collective != ReduceScatter {
                lane.phase("all-gather").send_all(ahead.map(|peer| (peer, block(rank))));
                behind.for_each(|peer| _ = lane.receive(peer, block(peer)));
            }
        }
    }
}
