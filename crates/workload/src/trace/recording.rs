//! What the readers make of a job's files.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{Hash, Hasher};

use collsim_base::{Collective, Dtype, Error, MAX_RANKS, Rank, Result, Time, counted};
use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHasher};
use serde::Serialize;

use crate::graph::{Label, TimeKind};
use crate::trace::gap::{CallTally, Gap};

pub(crate) const MOST_NODES: usize = 20_000_000;
pub(crate) const MOST_DEPENDENCIES: usize = 100_000_000;

/// Of a host.
pub(crate) const USUAL_GPUS: Rank = 8;

/// Further kinds of work go by the name of their kind.
const MOST_NAMES: usize = 10_000;
/// As a source or a tag.
pub(crate) const ANY: u64 = u64::MAX;

/// The kinds of file that a trace comes in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TraceFormat {
    Chakra,
    /// Chakra's file of communicator groups.
    Groups,
    Goal,
    /// PyTorch's.
    Profile,
    SimAi,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum NodeWork {
    Compute,
    /// Its amount is one rank's input; in a profile's scatter its output, and in SimAI's workloads the whole buffer.
    Collective(Collective),
    Send,
    Receive,
}

/// What runs nodes one after the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Queue {
    pub name: &'static str,
    pub number: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct TraceNode {
    pub work: NodeWork,
    /// An index into its rank's.
    pub queue: u16,
    /// A peer, or an index into the groups.
    pub with: u32,
    /// Picoseconds, or bytes.
    pub amount: u64,
    pub tag: u64,
    /// What its file calls it: a number or, in GOAL, the start of its label.
    pub id: u64,
    /// In GOAL, its line.
    pub label: Label,
}

impl TraceNode {
    pub fn compute(id: u64, queue: u16, label: Label, time: Time) -> Self {
        Self { work: NodeWork::Compute, queue, with: 0, amount: time.ps(), tag: 0, id, label }
    }
}

/// The ranks of a collective.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum RankGroup {
    /// All ranks: the job's default group.
    Whole,
    /// The trace does not say, so all ranks are assumed.
    Unstated,
    /// Some file lists its ranks under this name.
    Named(String),
    /// Those around the rank that lie `stride` apart: so many, or all within one of so many `stages`.
    Strided { stride: u32, size: Option<u32>, stages: u32 },
    /// Those that differ from the rank only on these levels of the machine.
    Along(Vec<bool>),
}

/// What the files say of the groups of one name.
#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct Listing {
    /// Groups that were split from one parent can share their name. An empty one has all ranks.
    pub siblings: Vec<Vec<Rank>>,
    /// What the job says that they are for, such as `mesh_tp`.
    pub description: String,
}

/// How a call went in the recorded run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Recorded {
    /// That its kernel took, which includes waiting for peers.
    pub time: Time,
    /// How many calls that kernel ran at once.
    pub sharers: u32,
    /// In microseconds, on the rank's clock.
    pub end: f64,
    pub dtype: Option<Dtype>,
}

/// What a rank says of an all-to-all beyond the size of its input.
#[derive(Clone, Debug, PartialEq, Hash)]
pub(crate) struct Splits {
    /// The bytes of its output.
    pub received: u64,
    /// How its input and its output are shared among its peers, in any unit. Empty if that is not known.
    pub shares: [Vec<u64>; 2],
}

/// One rank's part of a trace.
#[derive(Clone, Debug, Default)]
pub(crate) struct RankPart {
    pub file: String,
    pub rank: Rank,
    pub nodes: Vec<TraceNode>,
    /// A node, and one whose end it waits for.
    pub dependencies: Vec<[u32; 2]>,
    pub queues: IndexSet<Queue>,
    /// Those that it sends to or receives from.
    pub peers: BTreeSet<Rank>,
    /// By node.
    pub recorded: BTreeMap<u32, Recorded>,
    /// By node, of all-to-alls.
    pub splits: BTreeMap<u32, Splits>,
    /// Its communication that is not simulated.
    pub gaps: BTreeMap<Gap, CallTally>,
    pub measured: Option<Measured>,
}

/// Of one rank.
#[derive(Clone, Debug)]
pub(crate) struct Measured {
    /// When its host began the first step. Times are in microseconds, on its own clock.
    pub start: f64,
    /// How much later its GPU was done with earlier steps, and how long host and GPU took from then on.
    pub lag: f64,
    pub length: f64,
    pub steps: u32,
    pub first_step: Option<u64>,
    pub host: Option<String>,
    pub gpu: Option<String>,
    /// How many it sees.
    pub gpus: u32,
}

impl RankPart {
    pub fn new(file: &str, rank: Rank) -> Self {
        Self { file: file.into(), rank, ..Self::default() }
    }

    pub fn queue(&mut self, name: &'static str, number: Option<u32>) -> Result<u16> {
        let index = self.queues.insert_full(Queue { name, number }).0;
        let too_many = |_| Error::too_large(format!("a rank has more than the limit of {} streams", u16::MAX));
        index.try_into().map_err(too_many)
    }

    pub fn add(&mut self, node: TraceNode, after: impl IntoIterator<Item = u32>) -> u32 {
        let index = self.nodes.len() as u32;
        self.nodes.push(node);
        self.dependencies.extend(after.into_iter().map(|earlier| [index, earlier]));
        index
    }

    /// Has each node wait only for its forerunner, which takes over its dependencies.
    pub fn put_before(&mut self, forerunners: FxHashMap<u32, u32>) {
        self.dependencies.iter_mut().for_each(|[later, _]| *later = forerunners.get(later).copied().unwrap_or(*later));
        self.dependencies.extend(forerunners.into_iter().map(<[u32; 2]>::from));
    }
}

/// What a file holds, as it counts it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct TraceCensus {
    pub file: String,
    pub rank: Option<Rank>,
    /// Nodes, statements or events, by type.
    pub counts: BTreeMap<String, u64>,
    pub collectives: BTreeMap<String, u64>,
    pub collective_bytes: u64,
    pub send_bytes: u64,
}

impl TraceCensus {
    pub(crate) fn count(&mut self, kind: &str) {
        count(&mut self.counts, kind);
    }

    pub(crate) fn collective(&mut self, name: &str, bytes: u64) {
        count(&mut self.collectives, name);
        self.collective_bytes = self.collective_bytes.saturating_add(bytes);
    }

    pub(crate) fn send(&mut self, bytes: u64) {
        self.send_bytes = self.send_bytes.saturating_add(bytes);
    }
}

fn count(counts: &mut BTreeMap<String, u64>, kind: &str) {
    let has_room = counts.len() < MOST_NAMES;
    match counts.get_mut(kind) {
        Some(count) => *count += 1,
        None if has_room => _ = counts.insert(kind.into(), 1),
        None => {}
    }
}

#[derive(Clone, Debug, Default)]
pub struct Recording {
    pub format: Option<TraceFormat>,
    /// Of the job, where its files say.
    pub ranks: Option<Rank>,
    /// Of each file.
    pub censuses: Vec<TraceCensus>,
    /// What was assumed.
    pub notes: IndexSet<String>,
    /// In order of rank.
    pub(crate) parts: Vec<RankPart>,
    pub(crate) groups: IndexSet<RankGroup>,
    pub(crate) listed: BTreeMap<String, Listing>,
    pub(crate) labels: IndexSet<(String, TimeKind)>,
    /// Of an exported training step: the share of their speed that its calls keep.
    pub(crate) efficiency: Option<f64>,
    /// Nodes that count their operations and give no duration.
    pub(crate) untimed_compute: u64,
    /// Nodes and dependencies, of the parts so far.
    size: [usize; 2],
}

impl Recording {
    pub(crate) fn label(&mut self, name: &str, kind: TimeKind) -> Label {
        let name = if self.labels.len() < MOST_NAMES {
            name.chars().take(120).collect()
        } else {
            format!("{kind:?}").to_lowercase()
        };
        self.labels.insert_full((name, kind)).0 as Label
    }

    pub(crate) fn group(&mut self, group: RankGroup) -> u32 {
        self.groups.insert_full(group).0 as u32
    }

    /// Adds to what is known of the groups called `name`.
    pub(crate) fn list(&mut self, name: &str, ranks: Option<Vec<Rank>>, description: Option<&str>) {
        let listing = self.listed.entry(name.into()).or_default();
        listing.siblings.retain(|known| Some(known) != ranks.as_ref());
        listing.siblings.extend(ranks);
        description.into_iter().for_each(|text| text.clone_into(&mut listing.description));
    }

    /// The ranks of the group called `name` that `rank` is in, as last listed.
    pub(crate) fn group_around(&self, name: &str, rank: Rank) -> Option<&[Rank]> {
        let siblings = &self.listed.get(name)?.siblings;
        siblings.iter().rev().find(|ranks| ranks.is_empty() || ranks.contains(&rank)).map(Vec::as_slice)
    }

    /// What a node's time counts as. GOAL's nodes have no labels.
    pub(crate) fn kind(&self, node: &TraceNode) -> Option<TimeKind> {
        self.labels.get_index(node.label as usize).map(|label| label.1)
    }

    pub(crate) fn note(&mut self, text: &str) {
        self.notes.insert(text.into());
    }

    /// Whether there is room for a part of so many nodes and dependencies.
    pub(crate) fn admit(&self, nodes: usize, dependencies: usize) -> Result<()> {
        if self.size[0] + nodes <= MOST_NODES && self.size[1] + dependencies <= MOST_DEPENDENCIES {
            return Ok(());
        }
        let message =
            format!("the trace has more than the limit of {MOST_NODES} operations or {MOST_DEPENDENCIES} dependencies");
        Err(Error::too_large(message).with_hint("record fewer steps, or give one rank's trace to stand for all"))
    }

    pub(crate) fn add(&mut self, mut part: RankPart) -> Result<()> {
        self.admit(part.nodes.len(), part.dependencies.len())?;
        self.size = [self.size[0] + part.nodes.len(), self.size[1] + part.dependencies.len()];
        let messages = part.nodes.iter().filter(|node| matches!(node.work, NodeWork::Send | NodeWork::Receive));
        part.peers.extend(messages.map(|node| node.with).filter(|&peer| peer < MAX_RANKS));
        part.nodes.shrink_to_fit();
        part.dependencies.shrink_to_fit();
        self.parts.push(part);
        Ok(())
    }

    pub(crate) fn set_ranks(&mut self, file: &str, ranks: u64) -> Result<Rank> {
        let within = Rank::try_from(ranks).ok().filter(|ranks| (1..=MAX_RANKS).contains(ranks));
        let ranks = within.ok_or_else(|| Error::new(format!("a job has 1 to {MAX_RANKS} ranks, not {ranks}")))?;
        match self.ranks.replace(ranks) {
            Some(other) if other != ranks => Err(Error::new(format!(
                "{file} is of a job of {ranks}, and another file of {other}",
                ranks = counted(ranks, "rank")
            ))),
            _ => Ok(ranks),
        }
    }

    pub(crate) fn part_of(&self, rank: Rank) -> Option<usize> {
        self.parts.binary_search_by_key(&rank, |part| part.rank).ok()
    }

    /// Tells it from another in a few words.
    pub fn digest(&self) -> String {
        let mut hasher = FxHasher::default();
        (self.format, self.ranks, self.groups.as_slice(), &self.listed).hash(&mut hasher);
        self.efficiency.map(f64::to_bits).hash(&mut hasher);
        for RankPart { rank, nodes, dependencies, splits, .. } in &self.parts {
            (rank, dependencies, splits).hash(&mut hasher);
            nodes.iter().for_each(|node| (node.work, node.queue, node.with, node.amount, node.tag).hash(&mut hasher));
        }
        format!("a trace of {} operations, with the digest {:016x}\n", self.size[0], hasher.finish())
    }

    /// The file, rank and node, for an error.
    pub(crate) fn place(&self, part: usize, node: u32) -> String {
        let (RankPart { file, rank, nodes, .. }, node) = (&self.parts[part], node as usize);
        let TraceNode { id, label, .. } = nodes[node];
        match self.format {
            Some(TraceFormat::Goal) if id == 0 => format!("{file}:{label}: rank {rank}"),
            Some(TraceFormat::Goal) => {
                let name = id.to_le_bytes();
                format!("{file}:{label}: rank {rank}, node `{}`", String::from_utf8_lossy(&name).trim_end_matches('\0'))
            }
            _ => {
                let name = &self.labels[label as usize].0;
                format!("{file}: rank {rank}, node {id} (`{}`)", name.split_once('(').map_or(&**name, |it| it.0))
            }
        }
    }
}
