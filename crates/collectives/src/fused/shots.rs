//! All-reduce in one round of whole buffers, or in two rounds of slices.

use collsim_base::{Bytes, Rank};

use crate::schedule::{Chunks, CollectiveCall, Lane, Schedule, Work};

pub fn shots(call @ CollectiveCall { ranks, size, .. }: CollectiveCall, is_one_shot: bool) -> Schedule {
    let blocks = if is_one_shot { 1 } else { ranks };
    let sent = Bytes(size.0.div_ceil(blocks.into())) * (ranks - 1).into();
    Schedule::single(call, blocks, move |lane, rank| {
        let peers = (1..ranks).map(|offset| (rank + offset) % ranks);
        let block = |owner: Rank| Chunks::block((owner % blocks).into());
        // Each peer gets the block of `sent_for`, and brings that of `received_for`.
        let round = |lane: &mut Lane, adds: bool| {
            let [sent_for, received_for] = [adds, !adds].map(|is_peers| move |peer| if is_peers { peer } else { rank });
            lane.work(Work::Peers(ranks - 1), Chunks::NONE);
            peers.clone().for_each(|peer| _ = lane.start(peer, block(sent_for(peer))));
            lane.work(Work::Drive(sent), Chunks::NONE).flush();
            peers.clone().rev().for_each(|peer| _ = lane.receive_or_add(peer, block(received_for(peer)), adds));
        };
        if is_one_shot {
            round(lane, true);
        } else {
            round(lane.phase("reduce-scatter"), true);
            round(lane.phase("all-gather"), false);
        }
    })
}
