//! The order that a GPU keeps, which a trace that was converted from PyTorch leaves out.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use crate::graph::TimeKind;
use crate::trace::Recording;
use crate::trace::recording::{NodeWork, RankPart};

/// A collective that has only its launch to wait for follows the kernel that was launched before it.
pub(super) fn follow_kernels(part: &mut RankPart, recording: &Recording) {
    let computes = |node: u32| recording.kind(&part.nodes[node as usize]) == Some(TimeKind::Compute);
    let mut follows_device = vec![false; part.nodes.len()];
    part.dependencies.iter().for_each(|&[node, earlier]| follows_device[node as usize] |= computes(earlier));
    let (mut kernel, mut added) = (None, Vec::new());
    for node in 0..part.nodes.len() as u32 {
        match part.nodes[node as usize].work {
            _ if computes(node) => kernel = Some(node),
            NodeWork::Collective(_) if !follows_device[node as usize] => {
                added.extend(kernel.map(|kernel| [node, kernel]))
            }
            _ => {}
        }
    }
    part.dependencies.extend(added);
}

/// A stream runs its nodes in the order of their launches. That is the order of their ids, as far as their dependencies
/// allow, so no cycle comes of it.
pub(super) fn chain_streams(part: &mut RankPart) {
    let RankPart { nodes, dependencies, queues, .. } = part;
    let (mut unmet, mut latest, mut added) = (vec![0u32; nodes.len()], FxHashMap::default(), Vec::new());
    dependencies.iter().for_each(|&[node, _]| unmet[node as usize] += 1);
    dependencies.sort_unstable_by_key(|&[_, earlier]| earlier);
    let by_id = |node: u32| Reverse((nodes[node as usize].id, node));
    let mut ready = BinaryHeap::from_iter((0..nodes.len() as u32).filter(|&node| unmet[node as usize] == 0).map(by_id));
    while let Some(Reverse((_, node))) = ready.pop() {
        if let Some(stream) = queues[usize::from(nodes[node as usize].queue)].number {
            added.extend(latest.insert(stream, node).map(|earlier| [node, earlier]));
        }
        let followers = &dependencies[dependencies.partition_point(|&[_, earlier]| earlier < node)..];
        for &[follower, _] in followers.iter().take_while(|&&[_, earlier]| earlier == node) {
            unmet[follower as usize] -= 1;
            ready.extend((unmet[follower as usize] == 0).then(|| by_id(follower)));
        }
    }
    dependencies.extend(added);
}
