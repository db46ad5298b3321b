//! The switches of a network that sums (SHARP), as a tree over the nodes.

use std::collections::BTreeMap;

use collsim_base::Rank;

use super::GpuSeats;
use super::passes::{Passes, lane_of};
use crate::nccl::NcclMachine;
use crate::schedule::{Buffer, Chunks, Lane, Peer, ReducingSwitch};

pub(super) struct ReductionTree {
    gpus: GpuSeats,
    pub switches: Vec<ReducingSwitch>,
    /// Of each node and then each switch, by the same numbering. The last switch has none.
    parents: Vec<u32>,
    /// Of each switch.
    children: Vec<Vec<u32>>,
}

impl ReductionTree {
    pub fn of(machine: &NcclMachine, gpus: GpuSeats) -> Self {
        let mut tree = Self { gpus, switches: Vec::new(), parents: Vec::new(), children: Vec::new() };
        // For each that has no parent yet, a node under it.
        let mut orphans: Vec<u32> = (0..machine.nodes).collect();
        for reducers in &machine.reducers {
            let mut known = BTreeMap::new();
            for node in std::mem::take(&mut orphans) {
                let switch = *known.entry(reducers.groups[node as usize]).or_insert_with(|| {
                    orphans.push(node);
                    tree.children.push(Vec::new());
                    tree.switches.push(ReducingSwitch { level: reducers.level, over: node * machine.gpus });
                    tree.switches.len() - 1
                });
                tree.children[switch].push(tree.parents.len() as u32);
                tree.parents.push(machine.nodes + switch as u32);
            }
        }
        tree
    }

    /// A switch or, for a node, its GPU `head`, on the rail of that GPU.
    fn peer(&self, number: u32, head: Rank, channel: u32) -> Peer {
        let actor = match number.checked_sub(self.gpus.nodes()) {
            Some(switch) => self.gpus.ranks + self.gpus.node_switches + switch,
            None => number * self.gpus.per_node + head,
        };
        Peer::on(actor, channel).by_rail(head)
    }

    /// The switch that the GPU `head` of `node` sends to.
    pub fn above(&self, node: u32, head: Rank, channel: u32) -> Peer {
        self.peer(self.parents[node as usize], head, channel)
    }

    /// The lanes with which `switch` sums one block of each pass for the GPUs `head`, and hands the sum back.
    pub fn add_lanes(
        &self,
        switch: u32,
        (head, channel): (Rank, u32),
        block: u32,
        passes: &[Passes],
        lanes: &mut Vec<Lane>,
    ) {
        let children = || self.children[switch as usize].iter().map(|&child| self.peer(child, head, channel));
        let parent = self.parents.get((self.gpus.nodes() + switch) as usize).map(|&it| self.peer(it, head, channel));
        let chunk = |stripe: u32| Chunks::block(block.into()).of_stripe(stripe);
        let spread = |lane: &mut Lane, sum: Chunks| {
            lane.phase("broadcast").send_all(children().map(|child| (child, sum.clone())));
        };
        lanes.push(lane_of(passes, |lane, stripe| {
            lane.phase("reduce");
            children().enumerate().for_each(|(at, child)| _ = lane.receive_or_add(child, chunk(stripe), at > 0));
            match parent {
                Some(parent) => _ = lane.send(parent, chunk(stripe)),
                None => spread(lane, chunk(stripe)),
            }
        }));
        lanes.extend(parent.map(|parent| {
            lane_of(passes, |lane, stripe| {
                let sum = chunk(stripe).in_buffer(Buffer::Output);
                spread(lane.receive(parent, sum.clone()), sum);
            })
        }));
    }
}
