//! RCCL's all-reduce for small sizes on one node: a direct reduce-scatter, then a direct all-gather.

use super::GpuSeats;
use crate::nccl::NcclCommunicator;
use crate::schedule::{Chunks, CollectiveCall, Lane, Peer, Schedule, Stripe, Work, even_parts};

pub(super) fn all_reduce(nccl: &NcclCommunicator, call: CollectiveCall, channels: u32) -> Schedule {
    let gpus = GpuSeats::of(nccl, channels);
    let stripes = even_parts(call.size, channels).map(|bytes| Stripe::new(bytes, call.ranks)).collect();
    Schedule::new(call, stripes, move |rank| {
        let lane = |channel: u32| {
            let block = |owner: u32| Chunks::block(owner.into()).of_stripe(channel);
            let peers: Vec<_> = (1..call.ranks).map(|step| Peer::on((rank + step) % call.ranks, channel)).collect();
            let mut lane = Lane::new();
            lane.phase("reduce-scatter").work(Work::Signal, block(rank));
            lane.send_all(peers.iter().map(|&peer| (peer, block(peer.rank))));
            for &peer in &peers {
                lane.receive_and_add(peer, block(rank));
            }
            gpus.at(rank).forward(lane.work(Work::Copy, block(rank)).phase("all-gather"), &block(rank), &peers);
            for &peer in &peers {
                lane.receive(peer, block(peer.rank));
            }
            gpus.at(rank).forward(&mut lane, &block(rank), &[]);
            lane
        };
        (0..channels).map(lane).collect()
    })
}
