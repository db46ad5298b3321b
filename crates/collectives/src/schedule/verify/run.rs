//! Running all lanes on symbols until none can go on.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use collsim_base::Rank;
use rustc_hash::FxHashMap;

use super::sum::{BlockId, Contents};
use crate::schedule::cursor::LaneCursor;
use crate::schedule::{Buffer, Chunks, Lane, Peer, Schedule, Step, Stride};

/// Why a schedule is wrong, in words that name the ranks and blocks.
#[derive(Clone, Debug, PartialEq, Eq, strum::Display)]
pub enum Flaw {
    /// It names ranks, stripes or connections that cannot be.
    #[strum(to_string = "malformed: {0}")]
    Malformed(String),
    /// A send that is never received, or a receive that is never sent to.
    #[strum(to_string = "unmatched: {0}")]
    Unmatched(String),
    #[strum(to_string = "deadlock: {0}")]
    Deadlock(String),
    /// A missing, doubled or misplaced contribution.
    #[strum(to_string = "wrong result: {0}")]
    WrongResult(String),
}

/// Which of the lanes that can run goes first.
#[derive(Clone, Copy)]
pub(super) enum LaneOrder {
    Ascending,
    Descending,
}

/// From, to and channel.
type ConnectionName = (Rank, Rank, u32);

#[derive(Default)]
struct Connection {
    sender: Option<usize>,
    receiver: Option<usize>,
    messages: VecDeque<Vec<Contents>>,
}

pub(super) struct SymbolicRun<'a> {
    schedule: &'a Schedule,
    lanes: &'a [(Rank, Lane)],
    order: LaneOrder,
    cursors: Vec<LaneCursor>,
    connections: BTreeMap<ConnectionName, Connection>,
    /// Only what has been written.
    memory: FxHashMap<(Rank, Buffer, BlockId), Contents>,
    ready: BTreeSet<usize>,
    pub messages: u64,
}

/// The connection that `step` of `actor` uses, and whether it sends on it.
fn connection_of(actor: Rank, step: &Step) -> Option<(ConnectionName, bool)> {
    match step {
        Step::Start { to: Peer { rank, channel, .. }, .. } => Some(((actor, *rank, *channel), true)),
        Step::Receive { from: Peer { rank, channel, .. }, .. } => Some(((*rank, actor, *channel), false)),
        _ => None,
    }
}

fn describe((from, to, channel): ConnectionName) -> String {
    format!("from rank {from} to rank {to} on channel {channel}")
}

impl<'a> SymbolicRun<'a> {
    pub fn new(schedule: &'a Schedule, lanes: &'a [(Rank, Lane)], order: LaneOrder) -> Result<Self, Flaw> {
        let mut connections = BTreeMap::<_, Connection>::new();
        for (index, (actor, lane)) in lanes.iter().enumerate() {
            for (name, sends) in lane.steps().iter().filter_map(|step| connection_of(*actor, step)) {
                let last = name.0.max(name.1);
                if last >= schedule.actors() {
                    return Err(Flaw::Malformed(format!("rank {actor} names rank {last}, which does not exist")));
                }
                let connection = connections.entry(name).or_default();
                let end = if sends { &mut connection.sender } else { &mut connection.receiver };
                if *end.get_or_insert(index) != index {
                    let detail = format!("two lanes of rank {actor} use the connection {}", describe(name));
                    return Err(Flaw::Malformed(detail));
                }
            }
        }
        let (cursors, ready) = (lanes.iter().map(|_| LaneCursor::default()).collect(), (0..lanes.len()).collect());
        Ok(Self { schedule, lanes, order, cursors, connections, memory: FxHashMap::default(), ready, messages: 0 })
    }

    /// Runs on for some milliseconds. False once no lane can.
    pub fn advance(&mut self) -> Result<bool, Flaw> {
        let until = self.messages + 4096;
        while self.messages < until {
            let next =
                if matches!(self.order, LaneOrder::Ascending) { self.ready.pop_first() } else { self.ready.pop_last() };
            let Some(lane) = next else { return Ok(false) };
            while self.step(lane)? {}
        }
        Ok(true)
    }

    /// The count of messages, if all lanes have ended and left none.
    pub fn finish(&mut self) -> Result<u64, Flaw> {
        if let Some(lane) = (0..self.lanes.len()).find(|&lane| self.blocked_on(lane).is_some()) {
            return Err(self.explain_wait(lane));
        }
        match self.connections.iter().find(|(_, connection)| !connection.messages.is_empty()) {
            Some((&name, _)) => Err(Flaw::Unmatched(format!("a send {} is never received", describe(name)))),
            None => Ok(self.messages),
        }
    }

    pub fn read(&self, actor: Rank, buffer: Buffer, place: BlockId) -> Contents {
        match self.memory.get(&(actor, buffer, place)) {
            Some(value) => value.clone(),
            None if buffer == Buffer::Input && actor < self.schedule.call.ranks => Contents::input(place, actor),
            None => Contents::Garbage,
        }
    }

    /// False if the lane has ended or has to wait.
    fn step(&mut self, lane: usize) -> Result<bool, Flaw> {
        let (actor, steps) = (self.lanes[lane].0, self.lanes[lane].1.steps());
        let Some(step) = steps.get(self.cursors[lane].next) else { return Ok(false) };
        match step {
            Step::Start { to, chunks } => {
                let (values, slots) = (self.load(lane, chunks)?, self.schedule.slots);
                let connection = self.connections.entry((actor, to.rank, to.channel)).or_default();
                if slots.is_some_and(|slots| connection.messages.len() >= slots.get().into()) {
                    return Ok(false);
                }
                connection.messages.push_back(values);
                self.ready.extend(connection.receiver);
                self.messages += u64::from(to.rank != actor);
            }
            Step::Receive { from, into, add } => {
                let connection = self.connections.entry((from.rank, actor, from.channel)).or_default();
                let Some(values) = connection.messages.pop_front() else { return Ok(false) };
                self.ready.extend(connection.sender.filter(|_| self.schedule.slots.is_some()));
                self.store(lane, values, into, *add)?;
            }
            Step::Copy { from, into, add } => self.store(lane, self.load(lane, from)?, into, *add)?,
            Step::Flush | Step::Work(..) | Step::Phase(_) | Step::Repeat { .. } | Step::End => {}
        }
        self.cursors[lane].pass(step);
        Ok(true)
    }

    fn places(&self, lane: usize, chunks: &Chunks) -> Result<Vec<BlockId>, Flaw> {
        if chunks.count() == 0 {
            return Ok(Vec::new());
        }
        let Stride { copies: copy, blocks: shift } = self.cursors[lane].moved();
        let outside = || Flaw::Malformed(format!("rank {} names a block outside the buffer", self.lanes[lane].0));
        let stripe =
            self.schedule.stripes.get(chunks.stripe as usize).filter(|it| copy < it.copies).ok_or_else(outside)?;
        let exists = |block: u32| block < stripe.blocks || matches!(chunks.buffer, Buffer::Scratch(_));
        let place =
            |block: u32| exists(block).then_some(BlockId { stripe: chunks.stripe, copy, block }).ok_or_else(outside);
        chunks.numbers(stripe.blocks, shift).map(place).collect()
    }

    fn load(&self, lane: usize, chunks: &Chunks) -> Result<Vec<Contents>, Flaw> {
        let actor = self.lanes[lane].0;
        Ok(self.places(lane, chunks)?.into_iter().map(|place| self.read(actor, chunks.buffer, place)).collect())
    }

    fn store(&mut self, lane: usize, values: Vec<Contents>, into: &Chunks, add: bool) -> Result<(), Flaw> {
        let (actor, places) = (self.lanes[lane].0, self.places(lane, into)?);
        if places.len() != values.len() {
            let detail = format!("rank {actor} is handed {} blocks where it expects {}", values.len(), places.len());
            return Err(Flaw::Unmatched(detail));
        }
        for (place, value) in places.into_iter().zip(values) {
            let value = if add { self.read(actor, into.buffer, place).plus(&value) } else { value };
            self.memory.insert((actor, into.buffer, place), value);
        }
        Ok(())
    }

    fn blocked_on(&self, lane: usize) -> Option<(ConnectionName, bool)> {
        let (actor, steps) = (self.lanes[lane].0, self.lanes[lane].1.steps());
        connection_of(actor, steps.get(self.cursors[lane].next)?)
    }

    /// Follows who waits for whom from `lane`, to a lane that has ended or round a cycle.
    fn explain_wait(&self, mut lane: usize) -> Flaw {
        const SHOWN: usize = 8;
        let (mut waits, mut seen) = (Vec::new(), FxHashMap::default());
        while let Some((name, sends)) = self.blocked_on(lane).filter(|_| !seen.contains_key(&lane)) {
            seen.insert(lane, waits.len());
            let Connection { sender, receiver, .. } = self.connections[&name];
            let (other, wait, never) = match sends {
                true => (receiver, format!("rank {} waits for a free slot at rank {}", name.0, name.1), "received"),
                false => (sender, format!("rank {} waits for a message from rank {}", name.1, name.0), "sent"),
            };
            waits.push(format!("{wait} on channel {}", name.2));
            match other.filter(|&other| self.blocked_on(other).is_some()) {
                Some(other) => lane = other,
                None => return Flaw::Unmatched(format!("{wait} on channel {}, but nothing more is {never}", name.2)),
            }
        }
        let cycle = &waits[seen.get(&lane).copied().unwrap_or(0)..];
        let more = (cycle.len() > SHOWN).then(|| format!("; and {} more, back to the first", cycle.len() - SHOWN));
        Flaw::Deadlock(cycle[..cycle.len().min(SHOWN)].join("; ") + &more.unwrap_or_default())
    }
}
