//! Pairing the ranks' collectives: the k-th of a group on one rank is the k-th on the others.

use collsim_graph::{Communicator, CommunicatorId};
use collsim_terms::{Collective, Error, MAX_SIZE, Rank, Result};
use collsim_units::Bytes;
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;

use crate::recording::{Group, Node, Work};
use crate::{Format, Recording};

/// The collectives of one group.
pub(crate) struct Session {
    pub communicator: CommunicatorId,
    pub ranks: Vec<Rank>,
    /// Whether its like tile the job, so that any rank has one.
    is_regular: bool,
    /// For each member that has a trace: its part, and its node in each call.
    pub members: Vec<(usize, Vec<u32>)>,
    /// With sizes as in nccl-tests.
    pub calls: Vec<(Collective, Bytes)>,
}

#[derive(Default)]
pub(crate) struct Sessions {
    pub all: Vec<Session>,
    pub communicators: IndexSet<Communicator>,
    pub has_uneven_exchange: bool,
}

impl Sessions {
    pub fn of(recording: &Recording, ranks: Rank, levels: &[u32]) -> Result<Self> {
        let mut found = IndexMap::<(u32, Rank), (Vec<Rank>, Vec<(usize, Vec<u32>)>)>::new();
        for (index, part) in recording.parts.iter().enumerate() {
            let mut own = IndexMap::<u32, Vec<u32>, rustc_hash::FxBuildHasher>::default();
            let collectives = part.nodes.iter().zip(0..).filter(|(node, _)| matches!(node.work, Work::Collective(_)));
            collectives.for_each(|(node, at)| own.entry(node.with).or_default().push(at));
            for (group, nodes) in own {
                let members = members(recording, &recording.groups[group as usize], part.rank, ranks, levels)
                    .map_err(|error| error.about(recording.place(index, nodes[0])))?;
                found.entry((group, members[0])).or_insert((members, Vec::new())).1.push((index, nodes));
            }
        }
        let (mut sessions, mut tilings) = (Self::default(), FxHashMap::default());
        for (group, members) in found.into_values() {
            let calls = sessions.agreed(recording, &group, &members)?;
            let (stride, size) = (group.get(1).map_or(1, |second| second.wrapping_sub(group[0])), group.len() as u32);
            let is_regular = group.array_windows().all(|[a, b]| b.checked_sub(*a) == Some(stride))
                && ranks.is_multiple_of(stride.saturating_mul(size))
                && (group[0] / stride).is_multiple_of(size);
            let mut add = |communicator| sessions.communicators.insert_full(communicator).0 as CommunicatorId;
            let communicator = match is_regular {
                true => {
                    *tilings.entry((stride, size)).or_insert_with(|| add(Communicator::strided(ranks, stride, size)))
                }
                false => add(Communicator::new(size, group.iter().copied())),
            };
            sessions.all.push(Session { communicator, ranks: group, is_regular, members, calls });
        }
        Ok(sessions)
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
        for part in group.iter().filter_map(|rank| recording.parts.binary_search_by_key(rank, |part| part.rank).ok()) {
            if let Some(&node) = nodes.get(made.get(&part).copied().unwrap_or(0)) {
                let (other, count) = (&recording.parts[part], made.get(&part).copied().unwrap_or(0));
                let problem = format!(
                    "this is collective {} of its group, and rank {} in {} makes only {count}",
                    count + 1,
                    other.rank,
                    other.file
                );
                return Err(Error::new(problem)
                    .about(recording.place(*longest, node))
                    .with_hint("is that file cut off, or of another run?"));
            }
        }
        let call = |part: usize, node: u32| {
            let Node { work, amount, .. } = recording.parts[part].nodes[node as usize];
            let collective = if let Work::Collective(collective) = work { collective } else { Collective::default() };
            let is_part = collective == Collective::AllGather && recording.format != Some(Format::SimAi);
            (collective, Bytes(amount) * if is_part { group.len() as u64 } else { 1 })
        };
        let mut calls = Vec::from_iter(nodes.iter().map(|&node| call(*longest, node)));
        for (part, own) in members {
            for ((&node, agreed), &first) in own.iter().zip(&mut calls).zip(nodes) {
                let (collective, size) = call(*part, node);
                if size > MAX_SIZE {
                    return Err(Error::too_large(format!("{size} is above the limit of {MAX_SIZE}"))
                        .about(recording.place(*part, node)));
                }
                if collective != agreed.0 || (size != agreed.1 && collective != Collective::AllToAll) {
                    let problem = format!(
                        "the ranks disagree: this is {collective} of {size}, and {} is {} of {}",
                        recording.place(*longest, first),
                        agreed.0,
                        agreed.1
                    );
                    let hint = "if the files are of one run but incomplete, replay one of them alone";
                    return Err(Error::new(problem).about(recording.place(*part, node)).with_hint(hint));
                }
                self.has_uneven_exchange |= size != agreed.1;
                agreed.1 = agreed.1.max(size);
            }
        }
        Ok(calls)
    }

    /// Whether the first part can stand for ranks that have no trace.
    pub fn check_stand_ins(&self, recording: &Recording) -> Result<()> {
        let own = self.all.iter().filter(|session| !session.is_regular).flat_map(|session| &session.members);
        let irregular =
            own.filter(|(part, _)| *part == 0).map(|(_, nodes)| (nodes[0], "its group has no like for other ranks"));
        let messages = recording.parts[0]
            .nodes
            .iter()
            .zip(0..)
            .filter(|(node, _)| matches!(node.work, Work::Send | Work::Receive));
        match irregular.chain(messages.map(|(_, node)| (node, "it names one peer"))).next() {
            Some((node, cause)) => {
                Err(Error::new(format!("this cannot stand for the ranks that have no trace: {cause}"))
                    .about(recording.place(0, node))
                    .with_hint("give the traces of all ranks"))
            }
            None => Ok(()),
        }
    }
}

/// Of the `group` that `rank` is in, among `ranks`.
fn members(recording: &Recording, group: &Group, rank: Rank, ranks: Rank, levels: &[u32]) -> Result<Vec<Rank>> {
    let members: Vec<Rank> = match group {
        Group::Whole(_) => Vec::new(),
        Group::Named(name, own) => own.as_ref().or(recording.listed.get(name)).cloned().ok_or_else(|| {
            Error::new(format!("no file lists the ranks of group `{name}`"))
                .with_hint("pass Chakra's file of groups with --groups")
        })?,
        &Group::Strided { stride, size, stages } => {
            let size = size.unwrap_or(ranks / stages / stride);
            if size == 0
                || !ranks.is_multiple_of(stages.saturating_mul(stride))
                || !ranks.is_multiple_of(stride.saturating_mul(size))
            {
                return Err(Error::new(format!("its parallel groups do not divide {ranks} ranks"))
                    .with_hint("--ranks sets those"));
            }
            let first = rank - rank / stride % size * stride;
            (0..size).map(|member| first + member * stride).collect()
        }
        Group::Along(is_involved) => {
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
        () if members.contains(&rank) && members.iter().all(|&member| member < ranks) && is_each_once() => Ok(members),
        () => Err(Error::new(format!("its group must list rank {rank}, no rank twice, and none from {ranks} on"))),
    }
}
