//! NVLS: the NVSwitch sums what a node's GPUs send it, and multicasts. Each *head* GPU looks after one block of a
//! pass; across nodes it first takes its block through a double tree of the same heads, or to a network that sums.

use std::sync::Arc;

use collsim_base::Collective::{AllGather, AllReduce, ReduceScatter};
use collsim_base::{NcclAlgorithm, Rank, Result};

use super::passes::{Passes, Stripes, lane_of};
use super::reducers::ReductionTree;
use super::tree::{Branch, TreeNode, depth};
use super::{GpuSeat, GpuSeats};
use crate::nccl::NcclCommunicator;
use crate::schedule::{Buffer, Chunks, CollectiveCall, Growth, Lane, Peer, ReducingSwitch, Schedule, Stripe, Work};

pub(super) fn through_switch(
    nccl: &NcclCommunicator,
    call: CollectiveCall,
    algorithm: NcclAlgorithm,
    channels: u32,
) -> Result<Schedule> {
    let (nodes, per_node, heads) = (nccl.machine.nodes, nccl.machine.gpus, nccl.machine.heads());
    let gpus = GpuSeats { node_switches: nodes, ..GpuSeats::of(nccl, channels) };
    let blocks = heads.len() as u32;
    // Where each rank has a block of its own, a head looks after those of its rail, which so lie side by side.
    let width = if call.collective == AllReduce { 1 } else { nodes };
    let owners = (width > 1).then(|| (0..call.ranks).map(|block| block % nodes * per_node + block / nodes).collect());
    let stripe = |_, pass| [Stripe { owners: owners.clone(), ..Stripe::new(pass, blocks * width) }];
    let stripes = Stripes::cut(call, channels, |bytes| Ok(nccl.nvls_chunk(blocks, bytes) * blocks.into()), stripe)?;
    let network = (algorithm == NcclAlgorithm::Nvls && nodes > 1).then(|| ReductionTree::of(&nccl.machine, gpus));
    let of_nodes = (0..nodes).map(|node| ReducingSwitch { level: 0, over: node * per_node });
    let switches = of_nodes.chain(network.iter().flat_map(|tree| tree.switches.iter().copied())).collect();

    let mut schedule = stripes.schedule(move |actor, number, passes, lanes| {
        let channel = Channel { call, number, passes, heads: &heads, width, per_node, network: network.as_ref() };
        match (actor.checked_sub(call.ranks), &network) {
            (Some(switch), Some(tree)) if switch >= nodes => {
                for (&head, block) in heads.iter().zip(0..) {
                    let (switch, rail) = (switch - nodes, (head, channel.of_block(block)));
                    match call.collective {
                        AllReduce => tree.add_lanes(switch, rail, block, passes, lanes),
                        other => tree.add_lanes_by_node(switch, rail, (other, block * width), passes, lanes),
                    }
                }
            }
            (Some(node), _) => channel.switch_lanes(node, lanes),
            (None, _) => channel.gpu_lanes(gpus.at(actor), lanes),
        }
    });
    schedule.switches = switches;
    if algorithm == NcclAlgorithm::NvlsTree {
        schedule.growth = Some(Growth::Tree);
        schedule.hops_to_go = Some(Arc::new(move |rank| depth(channels > 1, nodes, rank / per_node)));
    }
    Ok(schedule)
}

struct Channel<'a> {
    call: CollectiveCall,
    number: u32,
    passes: &'a [Passes],
    heads: &'a [Rank],
    /// The blocks that each head looks after.
    width: u32,
    per_node: u32,
    network: Option<&'a ReductionTree>,
}

impl Channel<'_> {
    /// The connection that carries all blocks of a pass.
    fn bulk(&self, actor: Rank) -> Peer {
        Peer::on(actor, 2 * self.number)
    }

    /// The connection that carries one head's block.
    fn own(&self, actor: Rank) -> Peer {
        Peer::on(actor, 2 * self.number + 1)
    }

    /// The connection that carries one head's block between the network's switches.
    fn of_block(&self, block: u32) -> u32 {
        self.number * self.heads.len() as u32 + block
    }

    fn all(&self, stripe: u32) -> Chunks {
        Chunks::run(0, self.heads.len() as u32 * self.width).of_stripe(stripe)
    }

    fn of_head(&self, head: u32, stripe: u32) -> Chunks {
        Chunks::run((head * self.width).into(), self.width).of_stripe(stripe)
    }

    fn gpu_lanes(&self, gpu: GpuSeat, lanes: &mut Vec<Lane>) {
        let (collective, switch) = (self.call.collective, self.call.ranks + gpu.node);
        // A GPU copies to and from a buffer of each head in turn, with half the threads if others serve the network.
        let further = Work::Peers((self.heads.len() as u32 - 1) * gpu.all.nodes().min(2));
        if collective != AllGather {
            lanes.push(lane_of(self.passes, |lane, it| {
                gpu.forward(lane.phase("reduce").work(further, Chunks::NONE), &self.all(it), &[self.bulk(switch)])
            }));
        }
        if collective != ReduceScatter {
            lanes.push(lane_of(self.passes, |lane, stripe| {
                lane.phase("broadcast").receive(self.bulk(switch), self.all(stripe)).work(further, Chunks::NONE);
                gpu.forward(lane, &self.all(stripe), &[]);
            }));
        }
        let local = gpu.local();
        let Ok(block) = self.heads.binary_search(&local) else { return };
        if let Some(tree) = self.network {
            let (parent, children) = (tree.above(gpu.node, local, self.of_block(block as u32)), vec![self.own(switch)]);
            if collective == AllReduce {
                return Branch { gpu, parent: Some(parent), children, block: block as u32 }
                    .add_lanes(self.passes, lanes);
            }
            // The head passes its rail's blocks between the two switches, and has only its own with the network's.
            let own = |stripe| Chunks::block((block as u32 * self.width + gpu.node).into()).of_stripe(stripe);
            let [from, to] =
                if collective == AllGather { [parent, self.own(switch)] } else { [self.own(switch), parent] };
            lanes.push(lane_of(self.passes, |lane, stripe| {
                let rail = self.of_head(block as u32, stripe);
                gpu.forward(lane.receive(from, rail.clone()), &rail, &[to]);
            }));
            return lanes.push(lane_of(self.passes, |lane, stripe| match collective {
                AllGather => gpu.forward(lane, &own(stripe), &[parent]),
                _ => gpu.forward(lane.receive(parent, own(stripe)), &own(stripe), &[]),
            }));
        }
        if collective == AllReduce {
            let node = TreeNode::in_tree(self.number % 2 == 1, gpu.all.nodes(), gpu.node);
            let head_of = |node: u32| self.own(node * self.per_node + local);
            let children =
                [self.own(switch)].into_iter().chain(node.children.into_iter().flatten().map(head_of)).collect();
            let parent = node.parent.map(|(parent, _)| head_of(parent));
            return Branch { gpu, parent, children, block: block as u32 }.add_lanes(self.passes, lanes);
        }
        lanes.push(lane_of(self.passes, |lane, stripe| {
            let own = Chunks::block(block as i64).of_stripe(stripe);
            match collective {
                AllGather => gpu.forward(lane, &own, &[self.own(switch)]),
                _ => gpu.forward(lane.receive(self.own(switch), own.clone()), &own, &[]),
            }
        }));
    }

    fn switch_lanes(&self, node: u32, lanes: &mut Vec<Lane>) {
        let first = node * self.per_node;
        let heads = |stripe: u32| {
            let head = move |(head, &gpu): (u32, &Rank)| (self.own(first + gpu), self.of_head(head, stripe));
            (0..).zip(self.heads).map(head)
        };
        if self.call.collective != AllGather {
            lanes.push(lane_of(self.passes, |lane, stripe| {
                lane.phase("reduce").receive(self.bulk(first), self.all(stripe));
                (1..self.per_node).for_each(|gpu| _ = lane.receive_and_add(self.bulk(first + gpu), self.all(stripe)));
                lane.send_all(heads(stripe));
            }));
        }
        if self.call.collective != ReduceScatter {
            lanes.push(lane_of(self.passes, |lane, stripe| {
                lane.phase("broadcast");
                heads(stripe).for_each(|(head, block)| _ = lane.receive(head, block.in_buffer(Buffer::Output)));
                let result = self.all(stripe).in_buffer(Buffer::Output);
                lane.send_all((0..self.per_node).map(|gpu| (self.bulk(first + gpu), result.clone())));
            }));
        }
    }
}
