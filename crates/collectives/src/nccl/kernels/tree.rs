//! The double binary tree (Sanders, Speck and Träff, 2009) between nodes, with a chain of GPUs inside each.

use std::sync::Arc;

use collsim_base::{Protocol, Result};

use super::passes::{Passes, Stripes, lane_of};
use super::{GpuSeat, NodePaths};
use crate::nccl::NcclCommunicator;
use crate::schedule::{Chunks, CollectiveCall, Growth, Lane, Peer, Schedule, Work};

pub(super) fn all_reduce(
    nccl: &NcclCommunicator,
    call: CollectiveCall,
    protocol: Protocol,
    channels: u32,
) -> Result<Schedule> {
    let stripes = Stripes::of_chunks(call, channels, 1, |bytes| nccl.tree_chunk(protocol, bytes))?;
    let (paths, nodes) = (Arc::new(NodePaths::of(nccl, channels, [0, 1])), nccl.machine.nodes);
    let (of_depths, has_second) = (paths.clone(), channels as usize > paths.orders.len());
    let mut schedule = stripes.schedule(move |rank, channel, passes, lanes| {
        let gpu = paths.gpu(rank);
        let place = paths.position(channel, gpu) - gpu.mates[0];
        let at = |node: u32, place: u32| paths.peer(channel, gpu, paths.span(node).0 + place);
        let node = TreeNode::in_tree(channel as usize / paths.orders.len() % 2 == 1, nodes, gpu.node);
        // The first child hangs on the chain's second GPU, so that no GPU serves all three neighbours.
        let hook = |node: u32, child: usize| u32::from(child == 0 && paths.span(node).1 > 1);
        let parent = match place {
            0 => node.parent.map(|(parent, child)| at(parent, hook(parent, child))),
            _ => Some(at(gpu.node, place - 1)),
        };
        let below = (place + 1 < paths.span(gpu.node).1).then(|| at(gpu.node, place + 1));
        let hooked = (0..2).filter(|&child| hook(gpu.node, child) == place).filter_map(|child| node.children[child]);
        let children: Vec<_> = below.into_iter().chain(hooked.map(|child| at(child, 0))).collect();
        Branch { gpu, parent, children, block: 0 }.add_lanes(passes, lanes);
    });
    schedule.hops_to_go = Some(Arc::new(move |rank| depth(has_second, nodes, of_depths.gpu(rank).node)));
    Ok(schedule.growing(Some(Growth::Tree)))
}

/// The hops from a node up to the root, in the tree that has it lower.
pub(super) fn depth(has_second: bool, nodes: u32, node: u32) -> u32 {
    let parent = |second: bool, node: u32| TreeNode::in_tree(second, nodes, node).parent.map(|(parent, _)| parent);
    let above = |second: bool| std::iter::successors(parent(second, node), |&node| parent(second, node)).count() as u32;
    above(false).max(above(has_second))
}

/// The hops from a node down to a leaf, in the tree that has it higher.
pub fn tree_height(nodes: u32, node: u32) -> u32 {
    let height = |node: u32| (node | nodes.next_power_of_two()).trailing_zeros();
    height(node).max(height(relabelled(nodes, node, nodes - 1)))
}

/// The second tree is the first mirrored or, for an odd count, shifted by one.
fn relabelled(nodes: u32, node: u32, shift: u32) -> u32 {
    if nodes.is_multiple_of(2) { nodes - 1 - node } else { (node + shift) % nodes }
}

/// A node's neighbours in one of the two trees.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct TreeNode {
    /// And which of its children this node is.
    pub parent: Option<(u32, usize)>,
    pub children: [Option<u32>; 2],
}

impl TreeNode {
    pub fn in_tree(second: bool, nodes: u32, node: u32) -> Self {
        let relabel = |node: u32, shift: u32| if second { relabelled(nodes, node, shift) } else { node };
        let Self { parent, children } = Self::in_first_tree(nodes, relabel(node, nodes - 1));
        Self {
            parent: parent.map(|(parent, child)| (relabel(parent, 1), child)),
            children: children.map(|child| child.map(|child| relabel(child, 1))),
        }
    }

    /// A node's height is its lowest set bit.
    fn in_first_tree(nodes: u32, node: u32) -> Self {
        let bit = if node == 0 { nodes.next_power_of_two() } else { 1 << node.trailing_zeros() };
        let parent = (node > 0).then(|| Some((node - bit) | (2 * bit)).filter(|&up| up < nodes).unwrap_or(node - bit));
        let mut lower_bits = (0..bit.ilog2()).rev().map(|power| 1 << power);
        let children = [
            (node > 0 && bit > 1).then(|| node - bit / 2),
            lower_bits.find(|low| node + low < nodes).map(|low| node + low),
        ];
        Self { parent: parent.map(|parent| (parent, usize::from(node > parent))), children }
    }
}

/// A GPU's neighbours in one channel's tree, and the block that it passes along.
pub(super) struct Branch {
    pub gpu: GpuSeat,
    pub parent: Option<Peer>,
    pub children: Vec<Peer>,
    pub block: u32,
}

impl Branch {
    /// One lane sums upwards and one hands the result down, so the two overlap. The root turns each chunk round.
    pub fn add_lanes(&self, passes: &[Passes], lanes: &mut Vec<Lane>) {
        let chunk = |stripe: u32| Chunks::block(self.block.into()).of_stripe(stripe);
        // Each lane has half of the threads, which serve its children in turn. The root's one lane has all.
        let turns = (self.children.len() as u32).div_ceil(if self.parent.is_some() { 1 } else { 2 });
        let further = Work::Peers(turns.saturating_sub(1));
        lanes.push(lane_of(passes, |lane, stripe| {
            lane.phase("reduce");
            for &child in &self.children {
                // A switch's sum has this GPU's share in it already.
                lane.receive_or_add(child, chunk(stripe), child.rank < self.gpu.all.ranks);
            }
            let onward = if self.parent.is_some() { self.parent.as_slice() } else { &self.children };
            self.gpu.forward(lane.work(further, chunk(stripe)), &chunk(stripe), onward);
        }));
        lanes.extend(self.parent.map(|parent| {
            lane_of(passes, |lane, stripe| {
                lane.phase("broadcast").receive(parent, chunk(stripe)).work(further, chunk(stripe));
                self.gpu.forward(lane, &chunk(stripe), &self.children);
            })
        }));
    }
}

#[cfg(test)]
mod tests {
    use super::TreeNode;

    /// Each parent with its children, in order of node number.
    fn edges(second: bool, nodes: u32) -> String {
        let name = |child: Option<u32>| child.map_or("-".into(), |child| child.to_string());
        let parents = (0..nodes).map(|node| (node, TreeNode::in_tree(second, nodes, node).children));
        let parents = parents.filter(|(_, children)| *children != [None, None]);
        parents.map(|(node, [a, b])| format!("{node}:{},{}", name(a), name(b))).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn trees_are_those_of_nccl() {
        assert_eq!(edges(false, 12), "0:-,8 2:1,3 4:2,6 6:5,7 8:4,10 10:9,11");
        assert_eq!(edges(true, 12), "1:2,0 3:7,1 5:6,4 7:9,5 9:10,8 11:-,3");
        assert_eq!(edges(false, 13), "0:-,8 2:1,3 4:2,6 6:5,7 8:4,12 10:9,11 12:10,-");
        assert_eq!(edges(true, 13), "0:11,- 1:-,9 3:2,4 5:3,7 7:6,8 9:5,0 11:10,12");
    }
}
