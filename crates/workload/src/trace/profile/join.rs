//! Making one job of the ranks' profiles.

use std::collections::BTreeSet;

use collsim_base::{Bytes, Rank};
use rustc_hash::FxHashMap;

use crate::graph::Communicator;
use crate::trace::Recording;
use crate::trace::gap::Gap;
use crate::trace::recording::{NodeWork, RankGroup, RankPart, TraceNode};

/// NCCL's buffer for one peer. A larger message cannot leave before its receiver has come.
const BUFFER: Bytes = Bytes::mib(4);
/// In a tag: the message says that its sender is ready to receive.
const READY: u64 = 1 << 32;

/// Of a recording whose parts are in order of rank.
pub(crate) fn join(recording: &mut Recording) {
    // Without `distributedInfo` all files have rank 0, and nothing says that they are of one rank.
    if recording.ranks.is_some() {
        keep_last_cycle(recording);
    }
    let listed = recording.listed.values().flat_map(|it| &it.siblings).flatten().copied();
    let last = listed.chain(recording.parts.iter().map(|part| part.rank)).max().unwrap_or(0);
    let ranks = *recording.ranks.get_or_insert(last.saturating_add(1));
    for (part, node, gap) in gaps(recording, ranks) {
        recording.parts[part].keep_as_recorded(node, gap);
    }
    recording.parts.iter_mut().for_each(add_handshakes);
}

/// Puts an empty message the other way before each large one.
fn add_handshakes(part: &mut RankPart) {
    let mut handshakes = FxHashMap::default();
    for index in 0..part.nodes.len() as u32 {
        let node = part.nodes[index as usize];
        let work = match node.work {
            NodeWork::Send if node.amount > BUFFER.0 => NodeWork::Receive,
            NodeWork::Receive if node.amount > BUFFER.0 => NodeWork::Send,
            _ => continue,
        };
        handshakes.insert(index, part.add(TraceNode { work, amount: 0, tag: node.tag | READY, ..node }, []));
    }
    part.put_before(handshakes);
}

/// A profiler whose schedule repeats writes a file for each rank and cycle. The last cycle that all ranks have is kept.
fn keep_last_cycle(recording: &mut Recording) {
    let cycle = |part: &RankPart| part.measured.as_ref().and_then(|it| it.first_step);
    let start = |part: &RankPart| part.measured.as_ref().map_or(0.0, |it| it.start);
    let (parts, files) = (&mut recording.parts, recording.censuses.len());
    let cycles = parts.chunk_by(|a, b| a.rank == b.rank).map(|own| BTreeSet::from_iter(own.iter().map(cycle)));
    let common = cycles.reduce(|a, b| &a & &b).unwrap_or_default();
    parts.retain(|part| common.is_empty() || common.contains(&cycle(part)));
    // Of two that began at once, the later file comes first.
    parts.reverse();
    parts.sort_by(|a, b| a.rank.cmp(&b.rank).then(start(b).total_cmp(&start(a))).then(cycle(b).cmp(&cycle(a))));
    parts.dedup_by_key(|part| part.rank);
    if let Some(RankPart { file, .. }) = parts.first().filter(|_| parts.len() < files) {
        let note = format!("the files hold several recordings of a rank, so only the last is used, that of {file}");
        recording.note(&note);
    }
}

/// The calls whose other ranks are unknown: a part, a node and the cause.
fn gaps(recording: &Recording, ranks: Rank) -> Vec<(usize, u32, Gap)> {
    let is_whole = recording.parts.len() == ranks as usize;
    let route = |part: &RankPart, node: &TraceNode| match node.work {
        NodeWork::Send => Some(((part.rank, node.with, node.tag, node.amount), 1)),
        NodeWork::Receive => Some(((node.with, part.rank, node.tag, node.amount), -1)),
        _ => None,
    };
    let mut unreceived = FxHashMap::<_, i64>::default();
    for part in &recording.parts {
        let messages = part.nodes.iter().filter_map(|node| route(part, node));
        messages.for_each(|(route, count)| *unreceived.entry(route).or_default() += count);
    }
    let mut gaps = Vec::new();
    for (index, part) in recording.parts.iter().enumerate() {
        let of_group = |group: u32| match &recording.groups[group as usize] {
            RankGroup::Named(name) => match recording.group_around(name, part.rank) {
                None => Some(Gap::NoGroup),
                // The ranks without a profile need groups like it.
                Some(own) => (!is_whole && !own.is_empty() && Communicator::tiled(own, ranks).is_none())
                    .then_some(Gap::NoPartner),
            },
            RankGroup::Unstated if ranks == 1 => Some(Gap::NoGroup),
            _ => None,
        };
        let mut of_groups = FxHashMap::default();
        for (node, at) in part.nodes.iter().zip(0..).filter(|(node, _)| node.work != NodeWork::Compute) {
            let gap = match route(part, node) {
                Some((route, _)) => (!is_whole || unreceived[&route] != 0).then_some(Gap::NoPartner),
                None => *of_groups.entry(node.with).or_insert_with(|| of_group(node.with)),
            };
            gaps.extend(gap.map(|gap| (index, at, gap)));
        }
    }
    gaps
}
