//! The switches of a network that sums (SHARP), as a tree over the nodes.

use std::collections::BTreeMap;

use collsim_base::{Collective, Rank};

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

    /// The lanes with which `switch` gathers or reduces and scatters a block for each node, from the block `first` on.
    pub fn add_lanes_by_node(
        &self,
        switch: u32,
        (head, channel): (Rank, u32),
        (collective, first): (Collective, u32),
        passes: &[Passes],
        lanes: &mut Vec<Lane>,
    ) {
        let (nodes, peer) = (self.gpus.nodes(), |number: u32| self.peer(number, head, channel));
        let (own, parent) = (nodes + switch, self.parents.get((nodes + switch) as usize).copied().map(peer));
        let children = || self.children[switch as usize].iter().copied().map(peer);
        // Each node under this switch, and the child that leads to it.
        let leads_to = |node: u32| {
            let mut way = std::iter::successors(Some(node), |&it| self.parents.get(it as usize).copied());
            way.find(|&it| self.parents.get(it as usize) == Some(&own))
        };
        let below =
            Vec::from_iter((0..nodes).filter_map(|node| Some((i64::from(first + node), peer(leads_to(node)?)))));
        let all = |stripe: u32| Chunks::run(first.into(), nodes).of_stripe(stripe);
        let hand_down = |lane: &mut Lane, stripe: u32, buffer: Buffer| match collective {
            Collective::AllGather => {
                parent.inspect(|&parent| _ = lane.receive(parent, all(stripe).in_buffer(buffer)));
                lane.send_all(children().map(|child| (child, all(stripe).in_buffer(buffer))));
            }
            _ => {
                let blocks = below
                    .iter()
                    .map(|&(block, child)| (child, Chunks::block(block).of_stripe(stripe).in_buffer(buffer)));
                parent.inspect(|&parent| blocks.clone().for_each(|(_, block)| _ = lane.receive(parent, block)));
                lane.send_all(blocks);
            }
        };
        lanes.push(lane_of(passes, |lane, stripe| {
            lane.phase("reduce");
            let blocks = below.iter().map(|&(block, child)| (child, Chunks::block(block).of_stripe(stripe)));
            if collective == Collective::AllGather {
                for (child, block) in blocks {
                    lane.receive(child, block.clone());
                    parent.inspect(|&parent| _ = lane.send(parent, block));
                }
            } else {
                children().enumerate().for_each(|(at, child)| _ = lane.receive_or_add(child, all(stripe), at > 0));
                parent.inspect(|&parent| _ = lane.send(parent, all(stripe)));
            }
            if parent.is_none() {
                hand_down(lane.phase("broadcast"), stripe, all(stripe).buffer);
            }
        }));
        lanes.extend(
            parent.map(|_| lane_of(passes, |lane, stripe| hand_down(lane.phase("broadcast"), stripe, Buffer::Output))),
        );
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
