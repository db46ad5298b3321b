//! An order of each rank's nodes that cannot deadlock, and the send that each receive takes.
//!
//! A queue serves its nodes as they become ready, and a wildcard takes the first message that comes. Streams are fixed
//! before the engine runs, so both are settled here, by a rehearsal on a nominal network. None of its times is kept.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use collsim_base::{Bytes, Error, Lists, MAX_SIZE, Rank, Result};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::calls::LinkedCalls;
use super::groups::Sessions;
use crate::graph::{CallId, Exchange};
use crate::trace::recording::{ANY, NodeWork, RankPart, TraceNode};
use crate::trace::{Proceed, Recording};

/// In picoseconds: 5 us, and 25 GB/s.
const LATENCY: u64 = 5_000_000;
const PER_BYTE: u64 = 40;
pub(super) const NO_CALL: CallId = CallId::MAX;

/// Of one part.
pub(super) struct IssueOrder {
    pub nodes: Vec<u32>,
    /// For each node that communicates: its call and, for a receive, how many of that call's messages have come with it.
    pub calls: Vec<(CallId, u32)>,
}

/// A source, a tag, and a number that grows with time.
type Envelope = (Rank, u64, u64);

#[derive(Clone, Copy)]
struct Message {
    sender: (usize, u32),
    call: (CallId, u32),
    arrival: u64,
}

struct Progress {
    order: IssueOrder,
    /// Of each node.
    followers: Lists,
    /// For each node: its dependencies that have not ended, and when the others did.
    unmet: Vec<u32>,
    ready: Vec<u64>,
    /// When each queue is free.
    free: Vec<u64>,
    has_wildcards: bool,
    /// The messages that no receive has taken, under each pattern that would; and the receives that wait.
    unexpected: BTreeMap<Envelope, Message>,
    posted: BTreeMap<Envelope, u32>,
}

impl Progress {
    fn new(RankPart { nodes, dependencies, queues, .. }: &RankPart) -> Self {
        let followers =
            Lists::new(nodes.len(), |add| dependencies.iter().for_each(|&[node, earlier]| add(earlier, node)));
        let mut unmet = vec![0; nodes.len()];
        dependencies.iter().for_each(|&[node, _]| unmet[node as usize] += 1);
        let has_wildcards =
            nodes.iter().any(|it| it.work == NodeWork::Receive && (it.with == ANY as Rank || it.tag == ANY));
        let order = IssueOrder { nodes: Vec::with_capacity(nodes.len()), calls: vec![(NO_CALL, 0); nodes.len()] };
        let (ready, free, (unexpected, posted)) = (vec![0; nodes.len()], vec![0; queues.len()], Default::default());
        Self { order, followers, unmet, ready, free, has_wildcards, unexpected, posted }
    }

    /// Under which a message from `source` with `tag` is looked for.
    fn patterns(&self, source: Rank, tag: u64) -> impl Iterator<Item = (Rank, u64)> + use<> {
        let any = ANY as Rank;
        [(source, tag), (any, tag), (source, ANY), (any, ANY)].into_iter().take(if self.has_wildcards { 4 } else { 1 })
    }
}

fn first<T: Copy>(queue: &BTreeMap<Envelope, T>, (source, tag): (Rank, u64)) -> Option<(Envelope, T)> {
    queue.range((source, tag, 0)..=(source, tag, u64::MAX)).next().map(|(&envelope, &item)| (envelope, item))
}

struct Rehearsal<'a> {
    recording: &'a Recording,
    sessions: &'a Sessions,
    calls: &'a mut LinkedCalls,
    parts: Vec<Progress>,
    /// A time, a part and a node.
    due: BinaryHeap<Reverse<(u64, u32, u32)>>,
    /// For each call of each session, the members that have come.
    gathered: Vec<Vec<u32>>,
    /// By communicator, the queues that collectives were seen on, for each part.
    tracks: FxHashMap<(usize, u32), IndexSet<u16, FxBuildHasher>>,
    /// The messages so far: of each call, and in all.
    sent: Vec<u32>,
    clock: u64,
}

pub(super) fn of(
    recording: &Recording,
    sessions: &Sessions,
    calls: &mut LinkedCalls,
    proceed: Proceed,
) -> Result<Vec<IssueOrder>> {
    let mut parts = Vec::from_iter(recording.parts.iter().map(Progress::new));
    for (session, index) in sessions.all.iter().zip(0..) {
        for (part, nodes) in &session.members {
            nodes.iter().zip(0..).for_each(|(&node, call)| parts[*part].order.calls[node as usize] = (index, call));
        }
    }
    let roots = parts.iter().zip(0..).flat_map(|(part, index)| {
        part.unmet.iter().zip(0..).filter(|(unmet, _)| **unmet == 0).map(move |(_, node)| Reverse((0, index, node)))
    });
    let (due, gathered) = (roots.collect(), sessions.all.iter().map(|session| vec![0; session.calls.len()]).collect());
    let (tracks, sent, clock) = Default::default();
    let mut rehearsal = Rehearsal { recording, sessions, calls, parts, due, gathered, tracks, sent, clock };
    while let Some(Reverse((time, part, node))) = rehearsal.due.pop() {
        rehearsal.clock += 1;
        if rehearsal.clock.is_multiple_of(65_536) {
            proceed()?;
        }
        rehearsal.start(part as usize, node, time)?;
    }
    rehearsal.check()?;
    Ok(rehearsal.parts.into_iter().map(|part| part.order).collect())
}

impl Rehearsal<'_> {
    fn node(&self, part: usize, node: u32) -> TraceNode {
        self.recording.parts[part].nodes[node as usize]
    }

    fn start(&mut self, part: usize, index: u32, time: u64) -> Result<()> {
        let (node, recording) = (self.node(part, index), self.recording);
        let mut occupy = |duration: u64| {
            let free = &mut self.parts[part].free[usize::from(node.queue)];
            *free = time.max(*free).saturating_add(duration);
            *free
        };
        match node.work {
            NodeWork::Compute => {
                let end = occupy(node.amount);
                self.end(part, index, end);
            }
            NodeWork::Send => {
                let end = occupy(node.amount.saturating_mul(PER_BYTE));
                let receiver = recording.part_of(node.with);
                let problem = |words: String| Error::new(words).about(recording.place(part, index));
                let receiver = receiver.ok_or_else(|| {
                    problem(format!("this send is unmatched: there is no trace of rank {}", node.with))
                })?;
                if node.amount > MAX_SIZE.0 {
                    return Err(problem(format!("the size is above the limit of {MAX_SIZE}")));
                }
                let call = self.message(part, node)?;
                self.parts[part].order.calls[index as usize] = call;
                self.end(part, index, end);
                let arrival = end.saturating_add(LATENCY);
                self.deliver(receiver, node.tag, Message { sender: (part, index), call, arrival })?;
            }
            NodeWork::Receive => {
                let own = &mut self.parts[part];
                let Some(((.., number), message)) = first(&own.unexpected, (node.with, node.tag)) else {
                    own.posted.insert((node.with, node.tag, self.clock), index);
                    return Ok(());
                };
                let (sender, send) = (&recording.parts[message.sender.0], message.sender.1 as usize);
                own.patterns(sender.rank, sender.nodes[send].tag)
                    .for_each(|(source, tag)| _ = own.unexpected.remove(&(source, tag, number)));
                self.receive(part, index, message)?;
            }
            NodeWork::Collective(_) => self.gather(part, index, time)?,
        }
        Ok(())
    }

    /// The call of a send, and its number among that call's messages. One to the sender itself has none.
    fn message(&mut self, part: usize, node: TraceNode) -> Result<(CallId, u32)> {
        let pair = [self.recording.parts[part].rank, node.with];
        if pair[0] == pair[1] {
            return Ok((NO_CALL, 0));
        }
        let communicator = self.sessions.communicators.len() + self.calls.pairs.insert_full(pair).0;
        let call = self.calls.of(communicator as u32, Exchange::Message, Bytes(node.amount), node.queue)?;
        self.sent.resize(self.calls.all.len(), 0);
        self.sent[call as usize] += 1;
        Ok((call, self.sent[call as usize]))
    }

    fn deliver(&mut self, receiver: usize, tag: u64, message: Message) -> Result<()> {
        let own = &mut self.parts[receiver];
        let patterns = Vec::from_iter(own.patterns(self.recording.parts[message.sender.0].rank, tag));
        match patterns.iter().filter_map(|&pattern| first(&own.posted, pattern)).min_by_key(|((.., number), _)| *number)
        {
            Some((envelope, node)) => {
                own.posted.remove(&envelope);
                self.receive(receiver, node, message)
            }
            None => {
                own.unexpected.extend(patterns.into_iter().map(|(source, tag)| ((source, tag, self.clock), message)));
                Ok(())
            }
        }
    }

    fn receive(&mut self, part: usize, index: u32, Message { sender, call, arrival }: Message) -> Result<()> {
        let [room, size] = [self.node(part, index), self.node(sender.0, sender.1)].map(|node| node.amount);
        if room < size {
            let problem =
                format!("this receives {room} bytes, and {} sends {size}", self.recording.place(sender.0, sender.1));
            return Err(Error::new(problem).about(self.recording.place(part, index)));
        }
        let ends = [(part, index), sender]
            .into_iter()
            .filter_map(|(part, node)| self.recording.parts[part].recorded.get(&node));
        if let Some(least) = ends.map(|it| it.time).min().filter(|_| call.0 != NO_CALL) {
            self.calls.record(call.0, [2, 2], least);
        }
        self.parts[part].order.calls[index as usize] = if call.0 == NO_CALL { (NO_CALL, sender.1) } else { call };
        self.end(part, index, arrival.max(self.parts[part].ready[index as usize]));
        Ok(())
    }

    /// The last member to come starts the collective for all.
    fn gather(&mut self, part: usize, index: u32, time: u64) -> Result<()> {
        let (number, at) = self.parts[part].order.calls[index as usize];
        let (session, gathered) =
            (&self.sessions.all[number as usize], &mut self.gathered[number as usize][at as usize]);
        *gathered += 1;
        if (*gathered as usize) < session.members.len() {
            return Ok(());
        }
        let members = || session.members.iter().map(|(part, nodes)| (*part, nodes[at as usize]));
        let ((collective, size), (leader, nodes)) = (session.calls[at as usize], &session.members[0]);
        let queue = self.node(*leader, nodes[at as usize]).queue;
        let track = self.tracks.entry((*leader, session.communicator)).or_default().insert_full(queue).0;
        let call = match self.sessions.communicators[session.communicator as usize].size() {
            1 => NO_CALL,
            _ => match session.matrix(self.recording, at as usize) {
                Some(matrix) if self.sessions.keep_matrices(session.communicator) => {
                    let (size, exchange) = (matrix.size(), self.calls.costs.uneven(matrix.into()));
                    self.calls.of(session.communicator, exchange, size, track as u16)?
                }
                lost => {
                    self.calls.has_evened |= lost.is_some();
                    self.calls.of(session.communicator, Exchange::Collective(collective), size, track as u16)?
                }
            },
        };
        if let Some(least) = session.least_recorded(self.recording, at as usize).filter(|_| call != NO_CALL) {
            self.calls.record(call, [session.members.len(), session.ranks.len()], least.time);
        }
        let queue = |(part, node): (usize, u32)| usize::from(self.recording.parts[part].nodes[node as usize].queue);
        let start = members().map(|member| self.parts[member.0].free[queue(member)]).fold(time, u64::max);
        let end = start.saturating_add(LATENCY).saturating_add(size.0.saturating_mul(PER_BYTE));
        for (part, node) in members() {
            let queue = usize::from(self.node(part, node).queue);
            (self.parts[part].free[queue], self.parts[part].order.calls[node as usize]) = (end, (call, 0));
            self.end(part, node, end);
        }
        Ok(())
    }

    fn end(&mut self, part: usize, node: u32, time: u64) {
        let Progress { order, followers, unmet, ready, .. } = &mut self.parts[part];
        order.nodes.push(node);
        for &follower in followers.of(node) {
            let (unmet, ready) = (&mut unmet[follower as usize], &mut ready[follower as usize]);
            (*unmet, *ready) = (*unmet - 1, time.max(*ready));
            if *unmet == 0 {
                self.due.push(Reverse((*ready, part as u32, follower)));
            }
        }
    }

    /// Names the likeliest cause, if a node never ran or a message was never taken.
    fn check(&self) -> Result<()> {
        let (recording, parts) = (self.recording, || self.parts.iter().enumerate());
        let stuck = || parts().filter(|(part, own)| own.order.nodes.len() < recording.parts[*part].nodes.len());
        let cycle = stuck().find_map(|(part, _)| {
            Some((part, on_cycle(&recording.parts[part])?, "this node is on a cycle of dependencies".into()))
        });
        let untaken = || {
            let (receiver, message) = parts().find_map(|(part, own)| Some((part, *own.unexpected.values().next()?)))?;
            let is_stuck = stuck().any(|(part, own)| part == receiver && own.posted.is_empty());
            let (rank, tag) = (recording.parts[receiver].rank, self.node(message.sender.0, message.sender.1).tag);
            let problem = format!("this send is unmatched: rank {rank} receives nothing with tag {tag} from it");
            (!is_stuck).then_some((message.sender.0, message.sender.1, problem))
        };
        let unanswered = || {
            let (part, (&(source, ..), &node)) =
                parts().find_map(|(part, own)| Some((part, own.posted.iter().next()?)))?;
            let source = if source == ANY as Rank { "any rank".into() } else { format!("rank {source}") };
            let problem =
                format!("this receive is unmatched: {source} has no such send, or waits in a cycle before it");
            Some((part, node, problem))
        };
        let waiting = || {
            let (part, own) = stuck().next()?;
            let mut has_run = vec![false; own.unmet.len()];
            own.order.nodes.iter().for_each(|&node| has_run[node as usize] = true);
            let node = (0..has_run.len()).find(|&node| !has_run[node] && own.unmet[node] == 0)?;
            Some((part, node as u32, "this collective never starts: the ranks wait for each other in a cycle".into()))
        };
        let found: Option<(usize, u32, String)> = cycle.or_else(untaken).or_else(unanswered).or_else(waiting);
        found.map_or(Ok(()), |(part, node, problem)| Err(Error::new(problem).about(recording.place(part, node))))
    }
}

/// A node on a cycle within `part`, if there is one.
fn on_cycle(part: &RankPart) -> Option<u32> {
    let Progress { followers, mut unmet, .. } = Progress::new(part);
    let mut ready = Vec::from_iter((0..unmet.len()).filter(|&node| unmet[node] == 0));
    while let Some(node) = ready.pop() {
        for &follower in followers.of(node as u32) {
            unmet[follower as usize] -= 1;
            ready.extend((unmet[follower as usize] == 0).then_some(follower as usize));
        }
    }
    // What is left is on a cycle or after one, so going back far enough ends on one.
    let back = FxHashMap::from_iter(
        part.dependencies.iter().filter(|[_, earlier]| unmet[*earlier as usize] > 0).map(|&[a, b]| (a, b)),
    );
    std::iter::successors(back.keys().min().copied(), |node| back.get(node).copied()).nth(back.len())
}
