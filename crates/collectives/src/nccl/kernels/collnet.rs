//! CollNet: each node sums for itself, sends its sums to the network's switches, and receives the result once.

use collsim_base::NcclAlgorithm::{CollnetChain, CollnetDirect};
use collsim_base::{Rank, Result};

use super::passes::{Passes, Stripes, lane_of};
use super::reducers::ReductionTree;
use super::tree::Branch;
use super::{GpuSeat, GpuSeats, NodePaths};
use crate::nccl::NcclCommunicator;
use crate::schedule::{Chunks, CollectiveCall, Lane, Peer, Schedule, Work};

/// Each channel has a chain of a node's GPUs, which ends at its NIC.
pub(super) fn chain(nccl: &NcclCommunicator, call: CollectiveCall, channels: u32) -> Result<Schedule> {
    let stripes = Stripes::of_chunks(call, channels, 1, |bytes| nccl.collnet_chunk(CollnetChain, 1, bytes))?;
    let paths = NodePaths::of(nccl, channels, [0, 0]);
    let tree = ReductionTree::of(&nccl.machine, paths.gpus);
    let switches = tree.switches.as_slice().into();
    let mut schedule = stripes.schedule(move |actor, channel, passes, lanes| {
        let head = paths.head(channel);
        if let Some(switch) = actor.checked_sub(call.ranks) {
            return tree.add_lanes(switch, (head, channel), 0, passes, lanes);
        }
        let (gpu, position) = (paths.gpu(actor), paths.position(channel, paths.gpu(actor)));
        let place = position % gpu.all.per_node;
        let parent =
            if place == 0 { tree.above(gpu.node, head, channel) } else { paths.peer(channel, gpu, position - 1) };
        let children =
            (place + 1 < gpu.all.per_node).then(|| paths.peer(channel, gpu, position + 1)).into_iter().collect();
        Branch { gpu, parent: Some(parent), children, block: 0 }.add_lanes(passes, lanes);
    });
    schedule.switches = switches;
    Ok(schedule)
}

/// Every GPU scatters each pass to the heads, and gathers the result from them.
pub(super) fn direct(nccl: &NcclCommunicator, call: CollectiveCall, channels: u32) -> Result<Schedule> {
    let (heads, gpus) = (nccl.machine.heads(), GpuSeats::of(nccl, channels));
    let blocks = heads.len() as u32;
    let stripes = Stripes::of_chunks(call, channels, blocks, |bytes| nccl.collnet_chunk(CollnetDirect, blocks, bytes))?;
    let tree = ReductionTree::of(&nccl.machine, gpus);
    let switches = tree.switches.as_slice().into();
    let mut schedule = stripes.schedule(move |actor, number, passes, lanes| {
        let channel = Direct { number, passes, heads: &heads, tree: &tree };
        match actor.checked_sub(call.ranks) {
            Some(switch) => channel.switch_lanes(switch, lanes),
            None => channel.gpu_lanes(gpus.at(actor), lanes),
        }
    });
    schedule.switches = switches;
    Ok(schedule)
}

struct Direct<'a> {
    number: u32,
    passes: &'a [Passes],
    heads: &'a [Rank],
    tree: &'a ReductionTree,
}

impl Direct<'_> {
    /// The connections that take a head's block towards the network, and those that bring it back.
    fn channels(&self, block: u32) -> [u32; 2] {
        [0, 1].map(|way| 2 * (self.number * self.heads.len() as u32 + block) + way)
    }

    fn switch_lanes(&self, switch: u32, lanes: &mut Vec<Lane>) {
        for (&head, block) in self.heads.iter().zip(0..) {
            self.tree.add_lanes(switch, (head, self.channels(block)[0]), block, self.passes, lanes);
        }
    }

    fn gpu_lanes(&self, gpu: GpuSeat, lanes: &mut Vec<Lane>) {
        let chunk = |block: u32, stripe: u32| Chunks::block(block.into()).of_stripe(stripe);
        // Each starts after itself, so that they do not all turn to the same one.
        let others = || (1..gpu.all.per_node).map(|step| gpu.beside(gpu.local() + step));
        let block_of = |rank: Rank| Some(self.heads.binary_search(&(rank % gpu.all.per_node)).ok()? as u32);
        let heads = || others().filter_map(|rank| Some((rank, block_of(rank)?)));
        if heads().next().is_some() {
            lanes.push(lane_of(self.passes, |lane, stripe| {
                lane.phase("reduce").work(Work::Signal, Chunks::NONE);
                heads().for_each(|(head, it)| _ = lane.send(Peer::on(head, self.channels(it)[0]), chunk(it, stripe)));
            }));
            lanes.push(lane_of(self.passes, |lane, stripe| {
                lane.phase("broadcast").work(Work::Signal, Chunks::NONE);
                for (head, it) in heads() {
                    lane.receive(Peer::on(head, self.channels(it)[1]), chunk(it, stripe))
                        .work(Work::Copy, chunk(it, stripe));
                }
            }));
        }
        let Some(block) = block_of(gpu.rank) else { return };
        let [up, down] = self.channels(block);
        let (switch, gatherers): (_, Vec<_>) =
            (self.tree.above(gpu.node, gpu.local(), up), others().map(|rank| Peer::on(rank, down)).collect());
        lanes.push(lane_of(self.passes, |lane, stripe| {
            lane.phase("reduce");
            others().for_each(|rank| _ = lane.receive_and_add(Peer::on(rank, up), chunk(block, stripe)));
            gpu.forward(lane, &chunk(block, stripe), &[switch]);
        }));
        lanes.push(lane_of(self.passes, |lane, stripe| {
            lane.phase("broadcast").receive(switch, chunk(block, stripe));
            gpu.forward(lane, &chunk(block, stripe), &gatherers);
        }));
    }
}
