//! Which rank's trace stands for each rank that has none.

use std::collections::BTreeSet;

use collsim_base::{Error, Rank, Result};

use super::groups::Sessions;
use crate::trace::Recording;
use crate::trace::recording::NodeWork;

/// For each of `ranks`, the part whose work it does. A rank without a trace follows a member of its narrowest group,
/// so that one trace of each stage of a pipeline stands for that stage.
pub(super) fn of(recording: &Recording, sessions: &Sessions, ranks: Rank) -> Result<Vec<usize>> {
    let mut parts = Vec::from_iter((0..ranks).map(|rank| recording.part_of(rank)));
    let mut groups = Vec::from_iter(sessions.communicators.iter().flat_map(|it| it.groups()));
    groups.sort_by_key(|group| group[0].abs_diff(group[group.len() - 1]));
    for group in groups {
        if let Some(known) = group.iter().find_map(|&rank| parts[rank as usize]) {
            group.iter().for_each(|&rank| _ = parts[rank as usize].get_or_insert(known));
        }
    }
    let parts = Vec::from_iter(parts.into_iter().map(Option::unwrap_or_default));
    let standing = parts.iter().zip(0..).filter(|&(&part, rank)| recording.parts[part].rank != rank);
    BTreeSet::from_iter(standing.map(|(&part, _)| part))
        .into_iter()
        .try_for_each(|part| check(recording, sessions, part))?;
    Ok(parts)
}

fn check(recording: &Recording, sessions: &Sessions, part: usize) -> Result<()> {
    let untiled = sessions.all.iter().filter(|session| !session.is_tiled).flat_map(|session| &session.members);
    let untiled =
        untiled.filter(|(own, _)| *own == part).map(|(_, nodes)| (nodes[0], "its group has no like for other ranks"));
    let nodes = recording.parts[part].nodes.iter().zip(0..);
    let messages = nodes.filter(|(node, _)| matches!(node.work, NodeWork::Send | NodeWork::Receive));
    untiled.chain(messages.map(|(_, node)| (node, "it names one peer"))).next().map_or(Ok(()), |(node, cause)| {
        Err(Error::new(format!("this cannot stand for the ranks that have no trace: {cause}"))
            .about(recording.place(part, node))
            .with_hint("give the traces of all ranks"))
    })
}
