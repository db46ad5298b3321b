//! When each op of a run began and ended, and for whom it waited.

use std::ops::Range;
use std::sync::Arc;

use collsim_base::{Micros, Rank, Slice, Time};
use collsim_sim::{Done, Ranks, Readings};
use collsim_workload::graph::{CallId, CommunicatorId, Graph, StreamOp, TimeKind};
use rustc_hash::FxHashMap;

use crate::replay::Job;

#[derive(Clone, Copy)]
struct Joined {
    stream: usize,
    op: StreamOp,
    start: Time,
    end: Time,
    /// Of a call: when its last rank came, if that was later, and which.
    last: Option<(Time, Rank)>,
}

pub(crate) struct Account<'a> {
    pub graph: &'a Graph,
    pub ranks: &'a Ranks,
    /// Of each class of ranks.
    done: Vec<Vec<Joined>>,
    /// By communicator and rank: its group or, for messages, the pair in which it receives.
    groups: FxHashMap<(CommunicatorId, Rank), &'a [Rank]>,
}

/// In order of precedence, where several hold at once.
pub(crate) const COMPUTES: usize = 0;
pub(crate) const COMMUNICATES: usize = 1;
pub(crate) const WAITS: usize = 2;
pub(crate) const IDLE: usize = 3;

impl<'a> Account<'a> {
    /// Of `ranks` with logs.
    pub fn of(graph: &'a Graph, ranks: &'a Ranks) -> Self {
        let of_class = |readings: &Readings| {
            readings
                .log
                .iter()
                .map(|&Done { stream, op, start, end }| Joined { stream, op, start, end, last: None })
                .collect()
        };
        let mut groups = FxHashMap::default();
        for (communicator, id) in graph.communicators.iter().zip(0..) {
            groups.extend(communicator.groups().flat_map(|group| group.iter().map(move |&rank| ((id, rank), group))));
            groups.extend(communicator.groups().filter(|group| group.len() == 2).map(|pair| ((id, pair[1]), pair)));
        }
        let mut account = Self { graph, ranks, done: ranks.classes.iter().map(of_class).collect(), groups };
        account.find_late_ranks();
        account
    }

    fn find_late_ranks(&mut self) {
        let (graph, class_of) = (self.graph, &self.ranks.class_of);
        let mut comings = FxHashMap::<(u32, CallId), Vec<Time>>::default();
        for (done, class) in self.done.iter().zip(0..) {
            for done in done {
                if let StreamOp::Collective(call) | StreamOp::Send(call) = done.op {
                    comings.entry((class, call)).or_default().push(done.start);
                }
            }
        }
        let mut lasts = FxHashMap::default();
        for (done, readings) in self.done.iter_mut().zip(&self.ranks.classes) {
            let mut counts = FxHashMap::<CallId, usize>::default();
            for done in done {
                let (StreamOp::Collective(call) | StreamOp::Receive(call)) = done.op else { continue };
                let group = self.groups[&(graph.costs.calls[call as usize].communicator, readings.rank)];
                let (count, awaited) = (
                    counts.entry(call).or_default(),
                    if done.op == StreamOp::Receive(call) { &group[..1] } else { group },
                );
                let came = |&rank: &Rank| Some((*comings.get(&(class_of[rank as usize], call))?.get(*count)?, rank));
                let last =
                    *lasts.entry((call, group[0], *count)).or_insert_with(|| awaited.iter().filter_map(came).max());
                done.last = last.filter(|&(time, _)| time > done.start).map(|(time, rank)| (time.min(done.end), rank));
                *count += 1;
            }
        }
    }

    /// The mean time of each call. As in a recording, that of one run is the least over its ranks.
    pub fn call_times(&self) -> FxHashMap<CallId, Micros> {
        let mut least = FxHashMap::<(CallId, Rank, u32), Time>::default();
        for (done, readings) in self.done.iter().zip(&self.ranks.classes) {
            let mut counts = FxHashMap::<CallId, u32>::default();
            for done in done {
                let (StreamOp::Collective(call) | StreamOp::Send(call)) = done.op else { continue };
                let group = self.groups[&(self.graph.costs.calls[call as usize].communicator, readings.rank)];
                let (count, time) = (counts.entry(call).or_default(), done.end - done.start);
                least.entry((call, group[0], *count)).and_modify(|least| *least = time.min(*least)).or_insert(time);
                *count += 1;
            }
        }
        let mut sums = FxHashMap::<CallId, (Time, u32)>::default();
        for ((call, ..), time) in least {
            let sum = sums.entry(call).or_default();
            *sum = (sum.0 + time, sum.1 + 1);
        }
        sums.into_iter().map(|(call, (time, runs))| (call, Micros(time.us() / f64::from(runs)))).collect()
    }

    fn kind(&self, op: StreamOp) -> TimeKind {
        let StreamOp::Compute(kernel) = op else { return TimeKind::Communication };
        self.graph.labels[self.graph.costs.kernels[kernel as usize].label as usize].1
    }

    /// Each as its start, its end, what holds meanwhile, and for whom it waits.
    fn stretches(
        &self,
        &Joined { op, start, end, last, .. }: &Joined,
    ) -> impl Iterator<Item = (Time, Time, usize, Option<Rank>)> {
        let state = match self.kind(op) {
            TimeKind::Compute => COMPUTES,
            TimeKind::Communication => COMMUNICATES,
            TimeKind::Host | TimeKind::Idle => IDLE,
        };
        let waiting = last.map(|(time, rank)| (start, time, WAITS, Some(rank)));
        waiting.into_iter().chain([(last.map_or(start, |(time, _)| time), end, state, None)]).filter(|it| it.0 < it.1)
    }

    /// The time of a class in each state, from when it `begins`, and for whom it waited.
    pub fn states(&self, class: usize, begins: Time) -> ([Time; IDLE + 1], FxHashMap<Rank, Time>) {
        let stretches = self.done[class].iter().flat_map(|done| self.stretches(done));
        let mut edges = Vec::from_iter(
            stretches.flat_map(|(start, end, state, rank)| [(start, 1, state, rank), (end, -1, state, None)]),
        );
        edges.sort_unstable();
        let (mut times, mut open, mut blamed) = ([Time::ZERO; IDLE + 1], [0; IDLE + 1], FxHashMap::default());
        let (mut now, mut awaited) = (begins, 0);
        for (time, change, state, rank) in edges {
            let (time, holds) = (time.max(begins), open.iter().position(|&count| count > 0).unwrap_or(IDLE));
            times[holds] += time - now;
            if holds == WAITS {
                *blamed.entry(awaited).or_default() += time - now;
            }
            (now, open[state], awaited) = (time, open[state] + change, rank.unwrap_or(awaited));
        }
        // With no host to wait for, a rank that does nothing waits for others.
        if !self.done[class].iter().any(|done| self.kind(done.op) == TimeKind::Host) {
            (times[WAITS], times[IDLE]) = (times[WAITS] + times[IDLE], Time::ZERO);
        }
        (times, blamed)
    }

    /// Of the first of each class of the job's `ranks`.
    pub fn events(&self, job: &Job, ranks: Range<Rank>) -> Vec<Slice> {
        let (graph, mut events) = (self.graph, Vec::new());
        let names = Vec::from_iter(graph.labels.iter().map(|(name, _)| Arc::<str>::from(name.as_str())));
        for (done, readings) in self.done.iter().zip(&self.ranks.classes).filter(|(_, it)| ranks.contains(&it.rank)) {
            let process: Arc<str> = format!("{}: rank {}", job.name, readings.rank - ranks.start).into();
            let streams = Vec::from_iter(
                graph.roles[graph.role_of[readings.rank as usize] as usize].iter().map(|it| Arc::from(it.to_string())),
            );
            for done in done.iter().filter(|done| self.kind(done.op) != TimeKind::Idle) {
                let call = call_of(done.op).map(|call| graph.costs.calls[call as usize]);
                let label = graph.costs.label_of(done.op).unwrap_or_default();
                events.extend(self.stretches(done).map(|(start, end, state, awaited)| Slice {
                    process: process.clone(),
                    thread: Arc::clone(&streams[done.stream]),
                    name: awaited.map_or(names[label as usize].clone(), |rank| {
                        format!("waiting for rank {}", rank - ranks.start).into()
                    }),
                    category: ["compute", "communication", "waiting", "host"][state].into(),
                    start,
                    end,
                    bytes: call.filter(|_| awaited.is_none()).map(|call| call.size),
                }));
            }
        }
        events
    }
}

pub(crate) fn is_call(op: StreamOp) -> bool {
    call_of(op).is_some()
}

fn call_of(op: StreamOp) -> Option<CallId> {
    if let StreamOp::Collective(call) | StreamOp::Send(call) | StreamOp::Receive(call) = op { Some(call) } else { None }
}
