//! Pairing the ranks' collectives: the k-th of a group on one rank is the k-th on the others.

use std::collections::BTreeSet;

use collsim_base::{Bytes, Collective, Error, MAX_SIZE, Matrix, OptionName, Rank, Result, counted};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;

use super::uneven::{self, Participant};
use crate::graph::{Communicator, CommunicatorId};
use crate::trace::recording::{NodeWork, RankGroup, RankPart, Recorded, TraceNode};
use crate::trace::{Recording, TraceFormat};

/// The collectives of one group.
pub(crate) struct Session {
    /// An index into the recording's.
    pub group: u32,
    pub communicator: CommunicatorId,
    /// In the recorded job.
    pub ranks: Vec<Rank>,
    /// Whether its like tile the job, so that any rank has one.
    pub is_tiled: bool,
    /// For each member that has a trace: its part, and its node in each call.
    pub members: Vec<(usize, Vec<u32>)>,
    /// With sizes as in nccl-tests.
    pub calls: Vec<(Collective, Bytes)>,
}

impl Session {
    /// Of call `at`, if that is an uneven all-to-all.
    pub fn matrix(&self, recording: &Recording, at: usize) -> Option<Matrix> {
        (self.calls[at].0 == Collective::AllToAll).then(|| uneven::matrix(&self.accounts(recording, at)))?
    }

    /// Whether one size describes call `at`. A scatter's ranks differ in any case, since only its root has an input.
    pub fn is_even(&self, recording: &Recording, at: usize) -> bool {
        self.calls[at].0 == Collective::Scatter || uneven::is_even(&self.accounts(recording, at))
    }

    /// What each rank says of call `at`.
    fn accounts<'a>(&self, recording: &'a Recording, at: usize) -> Vec<Option<Participant<'a>>> {
        let member = |(part, nodes): &(usize, Vec<u32>)| {
            let (part, node) = (&recording.parts[*part], nodes[at]);
            (part.rank, Participant { sent: part.nodes[node as usize].amount, splits: part.splits.get(&node) })
        };
        let members = FxHashMap::from_iter(self.members.iter().map(member));
        self.ranks.iter().map(|rank| members.get(rank).copied()).collect()
    }

    /// Of the member whose kernel was shortest in call `at`, and so waited least for the others.
    pub fn least_recorded(&self, recording: &Recording, at: usize) -> Option<Recorded> {
        let own = self.members.iter().filter_map(|(part, nodes)| recording.parts[*part].recorded.get(&nodes[at]));
        own.copied().filter(|it| !it.time.is_zero()).min_by_key(|it| it.time)
    }
}

#[derive(Default)]
pub(crate) struct Sessions {
    pub all: Vec<Session>,
    pub communicators: IndexSet<Communicator>,
    /// Those in which the ranks differ in size, and that are replayed as even ones.
    pub uneven: BTreeSet<Collective>,
}

impl Sessions {
    pub fn of(recording: &Recording, ranks: Rank, levels: &[u32]) -> Result<Self> {
        let mut found = IndexMap::<(u32, Rank), (Vec<Rank>, Vec<(usize, Vec<u32>)>)>::new();
        for (index, part) in recording.parts.iter().enumerate() {
            let mut own = IndexMap::<u32, Vec<u32>, rustc_hash::FxBuildHasher>::default();
            let collectives =
                part.nodes.iter().zip(0..).filter(|(node, _)| matches!(node.work, NodeWork::Collective(_)));
            collectives.for_each(|(node, at)| own.entry(node.with).or_default().push(at));
            for (group, nodes) in own {
                let members = members(recording, &recording.groups[group as usize], part.rank, ranks, levels)
                    .map_err(|error| error.about(recording.place(index, nodes[0])))?;
                found.entry((group, members[0])).or_insert((members, Vec::new())).1.push((index, nodes));
            }
        }
        let (mut sessions, mut tilings) = (Self::default(), FxHashMap::default());
        for ((id, _), (group, members)) in found {
            let calls = sessions.agreed(recording, &group, &members)?;
            let pattern = Vec::from_iter(group.iter().map(|rank| rank.wrapping_sub(group[0])));
            let communicators = &mut sessions.communicators;
            let mut add = |communicator| communicators.insert_full(communicator).0;
            let tiled = *tilings.entry(pattern).or_insert_with(|| Communicator::tiled(&group, ranks).map(&mut add));
            let tiled = tiled.filter(|&tiled| communicators[tiled].groups().any(|own| own == group));
            let alone = || communicators.insert_full(Communicator::new(group.len() as u32, group.iter().copied())).0;
            let communicator = tiled.unwrap_or_else(alone) as CommunicatorId;
            let is_tiled = tiled.is_some();
            sessions.all.push(Session { group: id, communicator, ranks: group, is_tiled, members, calls });
        }
        Ok(sessions)
    }

    /// Whether the groups of `communicator` can each have a matrix. A rank without a trace takes another's calls, which
    /// must be those of the rest of its group.
    pub fn keep_matrices(&self, communicator: CommunicatorId) -> bool {
        let size = self.communicators[communicator as usize].size() as usize;
        let own = Vec::from_iter(self.all.iter().filter(|session| session.communicator == communicator));
        own.iter().all(|session| session.ranks.len() == size && (own.len() == 1 || session.members.len() == size))
    }

    /// The calls of `group`, if all of it that have a trace make the same ones.
    fn agreed(
        &mut self,
        recording: &Recording,
        group: &[Rank],
        members: &[(usize, Vec<u32>)],
    ) -> Result<Vec<(Collective, Bytes)>> {
        let Some((longest, nodes)) = members.iter().rev().max_by_key(|(_, nodes)| nodes.len()) else {
            return Ok(Vec::new());
        };
        let made = FxHashMap::from_iter(members.iter().map(|(part, nodes)| (*part, nodes.len())));
        for part in group.iter().filter_map(|&rank| recording.part_of(rank)) {
            let (RankPart { rank, file, .. }, count) = (&recording.parts[part], made.get(&part).copied().unwrap_or(0));
            if let Some(&node) = nodes.get(count) {
                let problem = format!(
                    "this is collective {} of its group, and rank {rank} in {file} makes only {count}",
                    count + 1
                );
                return Err(Error::new(problem)
                    .about(recording.place(*longest, node))
                    .with_hint("is that file cut off, or of another run?"));
            }
        }
        let call = |part: usize, node: u32| {
            let TraceNode { work, amount, .. } = recording.parts[part].nodes[node as usize];
            let collective =
                if let NodeWork::Collective(collective) = work { collective } else { Collective::default() };
            let is_block = match collective {
                Collective::AllGather | Collective::Gather => recording.format != Some(TraceFormat::SimAi),
                Collective::Scatter => recording.format == Some(TraceFormat::Profile),
                _ => false,
            };
            (collective, Bytes(amount) * if is_block { group.len() as u64 } else { 1 })
        };
        let agreed = |(at, &first): (usize, &u32)| {
            let (agreed, mut largest, mut sum) = (call(*longest, first), Bytes::ZERO, 0u128);
            for (part, own) in members {
                let (collective, size) = call(*part, own[at]);
                if size > MAX_SIZE {
                    return Err(Error::too_large(format!("{size} is above the limit of {MAX_SIZE}"))
                        .about(recording.place(*part, own[at])));
                }
                if collective != agreed.0 || (size != agreed.1 && !collective.has_block_per_rank()) {
                    let problem = format!(
                        "the ranks disagree: this is {collective} of {size}, and {} is {} of {}",
                        recording.place(*longest, first),
                        agreed.0,
                        agreed.1
                    );
                    let hint = "if the files are of one run but incomplete, replay one of them alone";
                    return Err(Error::new(problem).about(recording.place(*part, own[at])).with_hint(hint));
                }
                let is_evened = size != agreed.1 && ![Collective::Scatter, Collective::AllToAll].contains(&collective);
                self.uneven.extend(is_evened.then_some(collective));
                (largest, sum) = (largest.max(size), sum + u128::from(size.0));
            }
            let size = match agreed.0 {
                // Only a scatter's root has the whole as its input.
                Collective::AllToAll | Collective::Scatter => largest,
                // A rank whose block has a size of its own counts the whole as if all blocks were like that.
                _ => Bytes((sum / members.len() as u128) as u64),
            };
            Ok((agreed.0, size))
        };
        nodes.iter().enumerate().map(agreed).collect()
    }
}

/// Of the `group` that `rank` is in, among `ranks`.
fn members(recording: &Recording, group: &RankGroup, rank: Rank, ranks: Rank, levels: &[u32]) -> Result<Vec<Rank>> {
    let members: Vec<Rank> = match group {
        RankGroup::Whole | RankGroup::Unstated => Vec::new(),
        RankGroup::Named(name) => recording.group_around(name, rank).map(Vec::from).ok_or_else(|| {
            Error::new(format!("no file lists the ranks of a group `{name}` that has rank {rank}"))
                .with_hint(format!("pass Chakra's file of groups with {}", OptionName::Groups))
        })?,
        &RankGroup::Strided { stride, size, stages } => {
            let size = size.unwrap_or(ranks / stages / stride);
            if size == 0
                || !ranks.is_multiple_of(stages.saturating_mul(stride))
                || !ranks.is_multiple_of(stride.saturating_mul(size))
            {
                return Err(Error::new(format!(
                    "its parallel groups do not divide {ranks}",
                    ranks = counted(ranks, "rank")
                ))
                .with_hint(format!("{} sets those", OptionName::Ranks)));
            }
            let first = rank - rank / stride % size * stride;
            (0..size).map(|member| first + member * stride).collect()
        }
        RankGroup::Along(is_involved) => {
            let fixed = |mut rank: Rank| {
                let along = levels.iter().enumerate().map(|(level, &members)| {
                    // The outermost level grows to hold the job.
                    let members = if level + 1 == levels.len() { Rank::MAX } else { members };
                    let member = rank % members;
                    rank /= members;
                    if is_involved.get(level) == Some(&false) { member } else { 0 }
                });
                Vec::from_iter(along)
            };
            let own = fixed(rank);
            (0..ranks).filter(|&other| fixed(other) == own).collect()
        }
    };
    let is_each_once = || IndexSet::<&Rank>::from_iter(&members).len() == members.len();
    match () {
        () if members.is_empty() => Ok((0..ranks).collect()),
        () if members.iter().all(|&member| member < ranks) && is_each_once() => Ok(members),
        () => Err(Error::new(format!("its group must list no rank twice, and none from {ranks} on"))),
    }
}
