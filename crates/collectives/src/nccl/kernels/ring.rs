//! Rings. Each channel has its own, which enters a node by a NIC, visits all its GPUs and leaves for the next.

use std::num::NonZeroU16;
use std::ops::Range;
use std::sync::Arc;

use collsim_base::Collective::{AllGather, AllReduce, Broadcast};
use collsim_base::{Bytes, Protocol, Rank, Result};

use super::passes::{Stripes, lane_of};
use super::{GpuSeat, NodePaths};
use crate::nccl::NcclCommunicator;
use crate::nccl::protocol::SLOTS;
use crate::schedule::{Chunks, CollectiveCall, Growth, Lane, Peer, Schedule, Stride, Stripe};

/// All-reduce, all-gather and reduce-scatter. A pass takes one chunk for each rank round the ring.
pub(super) fn circulate(
    nccl: &NcclCommunicator,
    call: CollectiveCall,
    protocol: Protocol,
    channels: u32,
) -> Result<Schedule> {
    let (paths, ranks, slot) =
        (NodePaths::of(nccl, channels, [0, nccl.machine.gpus - 1]), u64::from(call.ranks), nccl.slot(protocol)?);
    // Simple moves a chunk of four slots as two slices; a short chunk may leave the second empty.
    let (slices, slots_per_slice) = if protocol == Protocol::Simple { (2, 2) } else { (1, 1) };
    let least_slice = Bytes(slot.0 / 16) * ranks;

    let first_gpu = paths.gpu(0);
    let in_ring_order = |channel| (0..call.ranks).map(|at| paths.peer(channel, first_gpu, at).rank).collect();
    let owners = Vec::from_iter((0..channels).map(|it| (call.collective != AllReduce).then(|| in_ring_order(it))));
    let slice = |channel: usize, bytes| Stripe { owners: owners[channel].clone(), ..Stripe::new(bytes, call.ranks) };
    let split = |channel, pass: Bytes| {
        let first = Bytes(pass.0.div_ceil(slices.into())).max(least_slice).min(pass);
        [first, pass - first].into_iter().take(slices.into()).map(move |bytes| slice(channel, bytes))
    };
    let stripes = Stripes::cut(call, channels, |_| Ok(slot * (ranks * u64::from(slices * slots_per_slice))), split)?;
    let mut schedule = stripes.schedule(move |rank, channel, passes, lanes| {
        let link = Link::new(&paths, channel, rank);
        lanes.push(lane_of(passes, |lane, stripe| link.pass(lane, call, stripe..stripe + u32::from(slices))));
    });
    schedule.slots = NonZeroU16::new(SLOTS / slots_per_slice);
    Ok(schedule.growing(Some(Growth::Ring)))
}

/// Broadcast and reduce: chunks follow each other along the ring, from the root or to it.
pub(super) fn pipeline(
    nccl: &NcclCommunicator,
    call: CollectiveCall,
    protocol: Protocol,
    channels: u32,
) -> Result<Schedule> {
    let stripes = Stripes::of_chunks(call, channels, 1, |_| nccl.slot(protocol))?;
    let paths = Arc::new(NodePaths::of(nccl, channels, [0, nccl.machine.gpus - 1]));
    let (ring, nodes) = (paths.clone(), nccl.machine.nodes);
    let hops_to_go = move |rank: Rank, channel: u32| {
        let (gpu, root) = (ring.gpu(rank), ring.gpu(call.root));
        let before_root = if call.collective == Broadcast { call.ranks - 1 } else { 0 };
        let last = ring.gpu(ring.peer(channel, root, ring.position(channel, root) + before_root).rank);
        let wraps = ring.position(channel, gpu) > ring.position(channel, last);
        last.node + if wraps { nodes } else { 0 } - gpu.node
    };
    let mut schedule = stripes.schedule(move |rank, channel, passes, lanes| {
        let Link { gpu, next, previous, .. } = Link::new(&paths, channel, rank);
        let (first, last) = match call.collective {
            Broadcast => (rank == call.root, next.rank == call.root),
            _ => (previous.rank == call.root, rank == call.root),
        };
        lanes.push(lane_of(passes, |lane, stripe| {
            let chunk = Chunks::block(0).of_stripe(stripe);
            if !first {
                lane.receive_or_add(previous, chunk.clone(), call.collective != Broadcast);
            }
            gpu.forward(lane, &chunk, (!last).then_some(next).as_slice());
        }));
    });
    schedule.hops_to_go = Some(Arc::new(move |rank| (0..channels).map(|it| hops_to_go(rank, it)).max().unwrap_or(0)));
    Ok(schedule.growing(Some(Growth::Chain)))
}

/// A GPU's place in one channel's ring.
struct Link {
    gpu: GpuSeat,
    position: i64,
    next: Peer,
    previous: Peer,
}

impl Link {
    fn new(paths: &NodePaths, channel: u32, rank: Rank) -> Self {
        let gpu = paths.gpu(rank);
        let position = paths.position(channel, gpu);
        let (next, previous) = (paths.next(channel, gpu), paths.peer(channel, gpu, position + paths.gpus.ranks - 1));
        Self { gpu, position: position.into(), next, previous }
    }

    fn pass(&self, lane: &mut Lane, CollectiveCall { collective, ranks, .. }: CollectiveCall, slices: Range<u32>) {
        // A step receives a chunk (unless `add` is `None`) and passes it on, slice by slice.
        let step = |lane: &mut Lane, block: i64, add: Option<bool>, to: &[Peer]| {
            for slice in slices.clone().map(|stripe| Chunks::block(block).of_stripe(stripe)) {
                if let Some(add) = add {
                    lane.receive_or_add(self.previous, slice.clone(), add);
                }
                self.gpu.forward(lane, &slice, to);
            }
        };
        let (own, next, back) = (self.position, [self.next], Stride::blocks(-1));
        if collective == AllGather {
            step(lane.phase("all-gather"), own, None, &next);
        } else {
            step(lane.phase("reduce-scatter"), own - 1, None, &next);
            lane.repeat(ranks - 2, back, |lane| step(lane, own - 2, Some(true), &next));
            step(lane, own, Some(true), if collective == AllReduce { &next } else { &[] });
        }
        if collective == AllGather || collective == AllReduce {
            lane.phase("all-gather").repeat(ranks - 2, back, |lane| step(lane, own - 1, Some(false), &next));
            step(lane, own + 1, Some(false), &[]);
        }
    }
}
