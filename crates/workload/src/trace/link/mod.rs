//! From the ranks' nodes to one graph.

mod calls;
mod clock;
mod groups;
mod order;
mod purpose;
mod scale;
mod stand_ins;
mod streams;
mod uneven;

use calls::LinkedCalls;
pub use calls::RecordedCall;
pub use clock::elapsed;
use collsim_base::{Error, MAX_RANKS, Rank, Result, Time, counted};
pub(crate) use groups::Sessions;
use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use scale::Replication;

use crate::graph::{Call, Communicator, Exchange, Graph, TimeKind};
use crate::trace::{Proceed, Recording, TraceCoverage, TraceFormat};

/// With no more calls than this, each is run at its very size.
const FEW_CALLS: usize = 4;

/// What a trace may leave to the machine that it is replayed on.
pub struct ReplayTarget {
    /// Those that are asked for.
    pub ranks: Option<Rank>,
    /// The members of each level, innermost first.
    pub levels: Vec<u32>,
}

/// A trace as a graph, with what its files say of its time.
#[derive(Clone, Debug)]
pub struct Replayable {
    pub graph: Graph,
    /// When the time of each rank begins to count.
    pub starts: Vec<Time>,
    /// How many the trace marks.
    pub steps: Option<u32>,
    /// The mean step or, without marks, from the first start to the last end.
    pub measured: Option<Time>,
    /// Whether it has other ranks than were recorded, so that its times do not compare with those.
    pub is_scaled: bool,
    pub recorded_calls: Vec<RecordedCall>,
    pub coverage: TraceCoverage,
    pub notes: Vec<String>,
}

impl Recording {
    pub fn link(mut self, machine: &ReplayTarget, proceed: Proceed) -> Result<Replayable> {
        let (recorded, mut graph, mut calls) =
            (self.recorded_ranks(machine)?, Graph::default(), LinkedCalls::default());
        let ranks = machine.ranks.unwrap_or(recorded);
        if ranks != recorded && self.format == Some(TraceFormat::Goal) {
            return Err(Error::new(format!(
                "the trace is of {recorded}, and {ranks} are asked for",
                recorded = counted(recorded, "rank")
            ))
            .with_hint("GOAL has no groups, so a job in it cannot be scaled"));
        }
        let is_assumed = self.ranks.is_none() && self.says_nothing_of_ranks() && machine.ranks.is_some();
        self.ranks = Some(recorded);
        let mut sessions = Sessions::of(&self, recorded, &machine.levels)?;
        let clock = clock::align(&mut self, &sessions);
        let parts = match self.format {
            // A rank without a block does nothing.
            Some(TraceFormat::Goal) => Vec::from_iter((0..recorded).map(|rank| self.part_of(rank))),
            _ => stand_ins::of(&self, &sessions, recorded)?.into_iter().map(Some).collect(),
        };
        self.note_assumptions(&sessions, ranks, is_assumed);
        let scale = Replication::apply(&mut self, &mut sessions, recorded, ranks)?;
        let orders = order::of(&self, &sessions, &mut calls, proceed)?;
        if calls.has_evened {
            self.note("an uneven all-to-all whose group is scaled, or only partly traced, is replayed as an even one");
        }
        graph.costs = std::mem::take(&mut calls.costs);
        graph.costs.efficiencies.extend(self.efficiency);
        let recorded_calls = calls.recorded(self.parts.len());
        let (coverage, gaps) = self.coverage(|is_timed| match is_timed {
            true => "is not simulated, and takes its recorded time on any system",
            false => "is not simulated, and takes no time",
        });

        let is_named = self.format != Some(TraceFormat::Goal);
        graph.labels.extend(std::mem::take(&mut self.labels));
        let [plain, waiting] =
            [("calc", TimeKind::Compute), ("waiting", TimeKind::Idle)].map(|(name, kind)| graph.label(name, kind));
        let (mut roles, mut kernels, mut own_roles) = (IndexSet::new(), IndexSet::new(), Vec::new());
        for (part, order) in std::mem::take(&mut self.parts).into_iter().zip(orders) {
            let mut kernel = |label, time| kernels.insert_full((if is_named { label } else { plain }, time)).0 as u32;
            own_roles.push(roles.insert_full(streams::of(&part, &order, &calls, waiting, &mut kernel)).0 as u32);
            proceed()?;
        }
        let parts = (0..ranks).map(|rank| parts[scale.source(rank) as usize]);
        let role =
            |part: Option<usize>| part.map_or_else(|| roles.insert_full(Vec::new()).0 as u32, |it| own_roles[it]);
        graph.role_of = parts.clone().map(role).collect();
        let starts = parts.map(|part| part.and_then(|it| clock.starts.get(it)).copied().unwrap_or_default()).collect();
        graph.roles.extend(roles);
        kernels.into_iter().for_each(|(label, time)| _ = graph.costs.kernel(label, time));
        let is_few = calls.all.len() <= FEW_CALLS;
        let mut labels = FxHashMap::default();
        for mut call in calls.all {
            let name = if call.exchange == Exchange::Message { "message" } else { call.exchange.collective().name() };
            (call.label, call.is_sized_exactly) =
                (*labels.entry(name).or_insert_with(|| graph.label(name, TimeKind::Communication)), is_few);
            graph.costs.call(Call { efficiency: self.efficiency.map(|_| 0), ..call });
        }
        let pairs = calls.pairs.into_iter().map(|pair| scale.copied(&Communicator::new(2, pair)));
        graph.communicators = sessions.communicators.into_iter().chain(pairs).collect();
        Ok(Replayable {
            graph,
            starts,
            steps: clock.steps,
            measured: clock.measured,
            is_scaled: ranks != recorded,
            recorded_calls,
            coverage,
            notes: self.notes.into_iter().chain(gaps).collect(),
        })
    }

    /// `is_assumed` if the recorded job is only taken to have had so many `ranks`.
    fn note_assumptions(&mut self, sessions: &Sessions, ranks: Rank, is_assumed: bool) {
        let (traces, is_of_ranks) =
            (self.parts.len() as Rank, matches!(self.format, Some(TraceFormat::Profile | TraceFormat::Chakra)));
        if is_of_ranks && self.ranks > Some(traces) && ranks > traces {
            let subject = match traces {
                1 => format!("the trace of rank {} stands", self.parts[0].rank),
                _ => format!("the traces of {traces} ranks stand"),
            };
            let is_compared = self.ranks == Some(ranks) && self.parts.iter().any(|part| !part.recorded.is_empty());
            let caveat = if is_compared { "; the recorded times of calls may include waiting for those" } else { "" };
            self.note(&format!("{subject} for the {} of {ranks} ranks that have none{caveat}", ranks - traces));
        }
        if is_of_ranks && is_assumed {
            self.note(&format!(
                "the trace does not say how many ranks its job had, so it is not scaled but taken as recorded on \
                 {ranks}: each collective spans them all, and an all-gather collects this rank's input from each"
            ));
        }
        for &collective in &sessions.uneven {
            self.note(&format!(
                "where the ranks of one {collective} differ in size, it is replayed as an even one of the same total"
            ));
        }
    }

    fn says_nothing_of_ranks(&self) -> bool {
        let mut listed = self.listed.values().flat_map(|listing| &listing.siblings);
        matches!(&self.parts[..], [part] if part.peers.is_empty()) && listed.all(Vec::is_empty)
    }

    /// Of the recorded job: those that its files state, or else name. A workload of SimAI, and a lone file that says
    /// nothing, has those that are asked for, or else the machine's.
    pub(crate) fn recorded_ranks(&self, machine: &ReplayTarget) -> Result<Rank> {
        let last = self.parts.last().map_or(0, |part| part.rank);
        let groups = self.listed.values().flat_map(|listing| &listing.siblings);
        // The group 0, 2, 4, 6 has a like that ends at 7.
        let beyond = |group: &Vec<Rank>| {
            let end = group.iter().copied().max().filter(|&end| end > last)?.saturating_add(1);
            end.checked_next_multiple_of(group.last_chunk().map_or(1, |[a, b]: &[Rank; 2]| a.abs_diff(*b).max(1)))
        };
        let named = self.parts.iter().filter_map(|part| part.peers.last()).chain([&last]).map(|rank| rank + 1);
        let least = named.chain(groups.filter_map(beyond)).max().unwrap_or(1);
        let whole = machine.levels.iter().copied().fold(1, u32::saturating_mul);
        let ranks = match self.ranks {
            Some(own) if self.format != Some(TraceFormat::SimAi) => own,
            own if self.says_nothing_of_ranks() => machine.ranks.or(own).unwrap_or(whole.max(least)),
            _ => least,
        };
        match ranks.max(machine.ranks.unwrap_or(0)) {
            most if most > MAX_RANKS => {
                Err(Error::too_large(format!("a job has at most {MAX_RANKS} ranks, not {most}")))
            }
            _ if last >= ranks => Err(Error::new(format!(
                "the trace has a rank {last}, and the job {ranks}",
                ranks = counted(ranks, "rank")
            ))),
            _ => Ok(ranks),
        }
    }
}
