//! From the ranks' nodes to one graph.

mod calls;
mod groups;
mod order;
mod streams;

use collsim_graph::{Communicator, Exchange, Graph, Kind};
use collsim_terms::{Error, MAX_RANKS, Rank, Result};
use collsim_units::Time;
use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use crate::recording::{Part, Work};
use crate::{Format, Proceed, Recording};
use calls::Calls;
pub(crate) use groups::Sessions;

/// With no more calls than this, each is run at its very size.
const FEW_CALLS: usize = 4;

/// What a trace may leave to the machine that it is replayed on.
pub struct Machine {
    /// Those that are asked for.
    pub ranks: Option<Rank>,
    /// The members of each level, innermost first.
    pub levels: Vec<u32>,
}

/// A trace as a graph, with what its files say of its time.
#[derive(Clone, Debug)]
pub struct Replayable {
    pub graph: Graph,
    /// When each rank's recording began.
    pub starts: Vec<Time>,
    /// How many the trace marks.
    pub steps: Option<u32>,
    /// The mean step or, without marks, from the first start to the last end.
    pub measured: Option<Time>,
    pub notes: Vec<String>,
}

impl Recording {
    pub fn link(mut self, machine: &Machine, proceed: Proceed) -> Result<Replayable> {
        let (ranks, mut graph, mut calls) = (self.ranks_on(machine)?, Graph::default(), Calls::default());
        let sessions = Sessions::of(&self, ranks, &machine.levels)?;
        let clock = crate::profile::align(&mut self, &sessions);
        let orders = order::of(&self, ranks, &sessions, &mut calls, proceed)?;
        let missing = ranks as usize - self.parts.len();
        // In GOAL a rank without a block does nothing.
        let model = (self.format != Some(Format::Goal)).then_some(0);
        if missing > 0 && model.is_some() {
            sessions.check_stand_ins(&self)?;
            if self.format != Some(Format::SimAi) {
                self.note(&format!(
                    "the trace of rank {} stands for the {missing} of {ranks} ranks that have none",
                    self.parts[0].rank
                ));
            }
        }
        if sessions.has_uneven_exchange {
            self.note("an all-to-all whose ranks differ in size is replayed as an even one of the largest");
        }

        let is_named = self.format != Some(Format::Goal);
        graph.labels.extend(std::mem::take(&mut self.labels));
        let [plain, waiting] =
            [("calc", Kind::Compute), ("waiting", Kind::Idle)].map(|(name, kind)| graph.label(name, kind));
        let (mut roles, mut kernels, mut own_roles) = (IndexSet::new(), IndexSet::new(), Vec::new());
        for (part, order) in std::mem::take(&mut self.parts).into_iter().zip(orders) {
            let mut kernel = |label, time| kernels.insert_full((if is_named { label } else { plain }, time)).0 as u32;
            own_roles.push((
                part.rank,
                roles.insert_full(streams::of(&part, &order, &calls, waiting, &mut kernel)).0 as u32,
            ));
            proceed()?;
        }
        let others = model.map_or_else(|| roles.insert_full(Vec::new()).0 as u32, |model: usize| own_roles[model].1);
        let mut starts = vec![clock.starts.first().copied().unwrap_or_default(); ranks as usize];
        graph.role_of = vec![others; ranks as usize];
        for (index, (rank, role)) in own_roles.into_iter().enumerate() {
            (graph.role_of[rank as usize], starts[rank as usize]) =
                (role, clock.starts.get(index).copied().unwrap_or_default());
        }
        graph.roles.extend(roles);
        kernels.into_iter().for_each(|(label, time)| _ = graph.costs.kernel(label, time));
        let is_few = calls.all.len() <= FEW_CALLS;
        let mut labels = FxHashMap::default();
        for mut call in calls.all {
            let name = if call.exchange == Exchange::Message { "message" } else { call.exchange.collective().name() };
            (call.label, call.is_sized_exactly) =
                (*labels.entry(name).or_insert_with(|| graph.label(name, Kind::Communication)), is_few);
            graph.costs.call(call);
        }
        graph.communicators = sessions
            .communicators
            .into_iter()
            .chain(calls.pairs.into_iter().map(|pair| Communicator::new(2, pair)))
            .collect();
        Ok(Replayable {
            graph,
            starts,
            steps: clock.steps,
            measured: clock.measured,
            notes: self.notes.into_iter().collect(),
        })
    }

    /// Those that the files state; else those that are asked for or that the files name, or for a lone file the machine's.
    pub(crate) fn ranks_on(&self, machine: &Machine) -> Result<Rank> {
        let peers = self
            .parts
            .iter()
            .flat_map(|part| &part.nodes)
            .filter(|node| matches!(node.work, Work::Send | Work::Receive));
        let named =
            peers.map(|node| node.with).filter(|&peer| peer < MAX_RANKS).chain(self.listed.values().flatten().copied());
        let last = self.parts.last().map_or(0, |part: &Part| part.rank);
        let least = named.chain([last]).max().unwrap_or(0).saturating_add(1);
        let whole = machine.levels.iter().copied().fold(1, u32::saturating_mul);
        let usual = if self.parts.len() == 1 && self.listed.is_empty() { whole.max(least) } else { least };
        let ranks = match (self.ranks, machine.ranks) {
            (Some(own), Some(asked))
                if own != asked && (self.parts.len() > 1 || self.format != Some(Format::Profile)) =>
            {
                return Err(Error::new(format!("the trace is of {own} ranks, and {asked} are asked for"))
                    .with_hint("only one rank's profile or Chakra trace can stand for any number"));
            }
            (own, asked) => asked.or(own).unwrap_or(usual),
        };
        match last < ranks && ranks <= MAX_RANKS {
            true => Ok(ranks),
            false => {
                Err(Error::new(format!("the trace has a rank {}, and the job {ranks} ranks", last.max(ranks - 1))))
            }
        }
    }
}
