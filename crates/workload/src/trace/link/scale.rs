//! A recorded job on another number of ranks. Only its data parallelism changes.
//!
//! The ranks are a grid, and one axis of it counts the replicas of the model. That axis gets a new length. A group that
//! lies along it grows or shrinks with it, and any other is copied for each replica.

use std::collections::BTreeSet;

use collsim_base::{Error, Rank, Result, counted};
use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::groups::{Session, Sessions};
use super::purpose::Purpose;
use crate::graph::Communicator;
use crate::trace::Recording;
use crate::trace::gap::Gap;
use crate::trace::recording::{RankGroup, USUAL_GPUS};

/// A group with a smaller share of the busiest one's bytes only keeps statistics, such as the loss.
const LEAST_SHARE: f64 = 0.01;

/// Of the grid: so many places, so many ranks apart.
#[derive(Clone, Copy)]
struct Axis {
    stride: u32,
    length: u32,
}

impl Axis {
    fn of(ranks: &[Rank]) -> Option<Self> {
        let stride = ranks.get(1).map_or(Some(1), |second| second.checked_sub(ranks[0]))?;
        let is_even = ranks.array_windows().all(|[a, b]| b.checked_sub(*a) == Some(stride));
        is_even.then_some(Self { stride, length: ranks.len() as u32 })
    }

    fn reach(self) -> u32 {
        self.stride.saturating_mul(self.length)
    }

    fn place(self, rank: Rank) -> u32 {
        rank / self.stride % self.length
    }

    /// The counterpart of `rank` at `place`, in a grid where the axis has this `length`.
    fn moved(self, rank: Rank, place: u32, length: u32) -> Rank {
        rank % self.stride + self.stride * (place + length * (rank / self.reach()))
    }

    fn is_spanned_by(self, group: &[Rank]) -> bool {
        let lines = FxHashSet::from_iter(group.iter().map(|&rank| self.moved(rank, 0, 1)));
        lines.len() * self.length as usize == group.len()
    }

    fn is_crossed_by(self, group: &[Rank]) -> bool {
        group.iter().any(|&rank| self.place(rank) != self.place(group[0]))
    }
}

pub(super) struct Replication {
    /// That of the recorded replicas, and how many there are to be.
    axis: Axis,
    replicas: u32,
}

impl Replication {
    /// Gives the `sessions` of a job of `recorded` ranks their communicators among `ranks`, and notes what that means.
    pub fn apply(recording: &mut Recording, sessions: &mut Sessions, recorded: Rank, ranks: Rank) -> Result<Self> {
        if ranks == recorded {
            return Ok(Self { axis: Axis { stride: ranks, length: 1 }, replicas: 1 });
        }
        let purposes = purposes(recording, sessions);
        let data = data_axis(recording, sessions, &purposes, recorded).map_err(|cause| {
            let problem = format!(
                "the job of {recorded} cannot be scaled to {ranks}, since {cause}",
                recorded = counted(recorded, "rank")
            );
            Error::new(problem).with_hint(
                "replay it on its own ranks, or record it with groups whose descriptions say what they are for, \
                 as those of Megatron and of a named device mesh do",
            )
        })?;
        let mut spans = FxHashMap::default();
        let grows = Vec::from_iter(sessions.all.iter().zip(&purposes).map(|(session, &purpose)| {
            let all_span = |axis: Axis| {
                sessions.communicators[session.communicator as usize].groups().all(|it| axis.is_spanned_by(it))
            };
            purpose != Purpose::Model
                && *spans.entry(session.communicator).or_insert_with(|| data.is_some_and(all_span))
        }));
        let kept = FxHashSet::from_iter(sessions.all.iter().zip(&grows).filter(|it| !it.1).map(|it| it.0.communicator));
        let pairs = recording.parts.iter().flat_map(|part| part.peers.iter().map(|&peer| [part.rank, peer]));
        let pairs = Communicator::new(2, pairs.flatten());
        let kept = Vec::from_iter(kept.into_iter().map(|id| &sessions.communicators[id as usize]).chain([&pairs]));
        let axis = replicas_within(data.unwrap_or(Axis { stride: 1, length: recorded }), &kept);

        let each = recorded / axis.length;
        if !ranks.is_multiple_of(each) {
            let problem =
                format!("one replica of the model has {each} ranks, and {ranks} ranks are no whole number of replicas");
            return Err(Error::new(problem)
                .with_hint(format!("only data parallelism is scaled, so ask for a multiple of {each}")));
        }
        let scale = Self { axis, replicas: ranks / each };
        let (mut scaled, mut known) = (IndexSet::new(), FxHashMap::default());
        for (session, grows) in sessions.all.iter_mut().zip(grows) {
            let own = &sessions.communicators[session.communicator as usize];
            let add = || scaled.insert_full(if grows { scale.grown(own) } else { scale.copied(own) }).0 as u32;
            session.communicator = *known.entry((session.communicator, grows)).or_insert_with(add);
        }
        sessions.communicators = scaled;
        recording.note(&scale.note(data, each, purposes.contains(&Purpose::Data)));
        Ok(scale)
    }

    fn note(&self, data: Option<Axis>, each: Rank, is_described: bool) -> String {
        let Self { axis, replicas } = *self;
        let Some(Axis { length, .. }) = data else {
            return format!(
                "the trace shows no data-parallel group, so the job becomes {replicas} × {each} ranks, in replicas \
                 that exchange nothing; to include the reduction of gradients, record two replicas or more"
            );
        };
        format!(
            "the size of the data-parallel groups{} goes from {length} to {}; other groups, whole tensors and each \
             rank's compute keep their size",
            if is_described { "" } else { ", as judged by their calls," },
            length / axis.length * replicas,
        )
    }

    /// The recorded rank whose work `rank` does.
    pub fn source(&self, rank: Rank) -> Rank {
        let scaled = Axis { length: self.replicas, ..self.axis };
        scaled.moved(rank, scaled.place(rank) % self.axis.length, self.axis.length)
    }

    /// The places of the replicas that copy the one with `rank`.
    fn copies(&self, rank: Rank) -> impl Iterator<Item = u32> {
        (self.axis.place(rank)..self.replicas).step_by(self.axis.length as usize)
    }

    /// With its groups in each replica.
    pub fn copied(&self, communicator: &Communicator) -> Communicator {
        let ranks = communicator.groups().flat_map(|group| {
            self.copies(group[0])
                .flat_map(move |place| group.iter().map(move |&rank| self.axis.moved(rank, place, self.replicas)))
        });
        Communicator::new(communicator.size(), ranks)
    }

    fn grown(&self, communicator: &Communicator) -> Communicator {
        let ranks = communicator.groups().flat_map(|group| {
            let copies = |&rank: &Rank| self.copies(rank).map(move |place| self.axis.moved(rank, place, self.replicas));
            BTreeSet::from_iter(group.iter().flat_map(copies))
        });
        Communicator::new(communicator.size() / self.axis.length * self.replicas, ranks)
    }
}

/// Of each session. Ranks that split a layer do so in all their groups.
fn purposes(recording: &Recording, sessions: &Sessions) -> Vec<Purpose> {
    let own = Vec::from_iter(sessions.all.iter().map(|session| (session, session.purpose(recording))));
    let splitting = own.iter().filter(|(session, purpose)| *purpose == Purpose::Model && !session.only_dispatches());
    let splitting = FxHashSet::from_iter(splitting.map(|(session, _)| session.communicator));
    let purpose = |(session, purpose): (&Session, Purpose)| match purpose {
        Purpose::Open if splitting.contains(&session.communicator) => Purpose::Model,
        _ => purpose,
    };
    own.into_iter().map(purpose).collect()
}

/// That of the outermost data-parallel group, if there is one; or why that cannot be told.
fn data_axis(
    recording: &Recording,
    sessions: &Sessions,
    purposes: &[Purpose],
    ranks: Rank,
) -> Result<Option<Axis>, &'static str> {
    let (all, parts) = (|| sessions.all.iter().zip(purposes.iter().copied()), || recording.parts.iter());
    let has_messages = parts().any(|part| !part.peers.is_empty());
    if sessions.all.is_empty() && (has_messages || parts().any(|part| !part.gaps.is_empty())) {
        return Err("the trace describes no collective that would show its data-parallel groups");
    }
    // Layers are seldom split across hosts, so this is more likely several groups than one.
    let is_mixed = |(session, purpose): (&Session, Purpose)| {
        purpose == Purpose::Model
            && recording.groups[session.group as usize] == RankGroup::Unstated
            && ranks > USUAL_GPUS
    };
    if all().any(is_mixed) || parts().any(|part| part.gaps.contains_key(&Gap::NoGroup)) {
        return Err("the trace does not say which ranks its groups have");
    }
    let open = || all().filter(|it| it.1 == Purpose::Open).map(|it| it.0);
    let least = LEAST_SHARE * open().map(Session::bytes).fold(0.0, f64::max);
    let axis = |session: &Session| Axis::of(&session.ranks).filter(|_| session.is_tiled);
    let candidate = |(session, purpose): (&Session, Purpose)| {
        let axis = axis(session).filter(|axis| axis.length > 1 || ranks == 1)?;
        let peers = &recording.parts[session.members[0].0].peers;
        let is_in_stage = !session.ranks.iter().any(|rank| peers.contains(rank));
        // Nothing but a pipeline lies outside data parallelism.
        let may_be = purpose == Purpose::Open && is_in_stage && (axis.reach() == ranks || has_messages);
        let is_described = purpose == Purpose::Data;
        let merit = (is_described, is_in_stage, is_described || session.bytes() >= least, axis.reach(), axis.stride);
        (is_described || may_be).then_some((merit, axis))
    };
    match all().filter_map(candidate).max_by_key(|(merit, _)| *merit) {
        None if open().any(|session| session.bytes() >= least && axis(session).is_none()) => {
            Err("its groups form no grid, so the data-parallel ones cannot be told")
        }
        best => Ok(best.map(|(_, axis)| axis)),
    }
}

/// The longest outer part of `data` that none of the groups which are `kept` crosses. Experts take up its inner part.
fn replicas_within(data: Axis, kept: &[&Communicator]) -> Axis {
    let lengths = (2..=data.length).rev().filter(|&length| data.length.is_multiple_of(length));
    let axis = |length: u32| Axis { stride: data.reach() / length, length };
    let is_free = |axis: &Axis| !kept.iter().flat_map(|it| it.groups()).any(|group| axis.is_crossed_by(group));
    lengths.map(axis).find(is_free).unwrap_or(axis(1))
}
