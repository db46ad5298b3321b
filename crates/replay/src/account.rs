//! Where the ranks' time went, from when each of their ops began and ended.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use collsim_graph::{CallId, Graph, Kind, Label, Op};
use collsim_sim::{GraphRun, Readings};
use collsim_terms::Rank;
use collsim_units::{Bytes, Micros, Time};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::Job;

/// What takes most of a job's critical path, when it runs alone.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Limit {
    pub limited_by: &'static str,
    pub limit_pct: f64,
}

/// Means over the ranks, for one step.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Split {
    pub compute_us: Micros,
    pub exposed_communication_us: Micros,
    pub waiting_for_rank_us: Micros,
    pub waiting_for_host_us: Micros,
    /// The one that is waited for longest, and its share of that waiting.
    pub late_rank: Option<Rank>,
    pub late_rank_pct: Option<f64>,
    #[serde(flatten)]
    pub limit: Limit,
}

#[derive(Clone, Debug)]
pub struct Event {
    pub process: Arc<str>,
    pub stream: Arc<str>,
    pub name: Arc<str>,
    pub category: &'static str,
    pub start: Time,
    pub end: Time,
    pub bytes: Option<Bytes>,
}

/// One for each stream.
pub(crate) fn meters(stream: usize, op: Op, _: Label) -> [Option<u32>; 2] {
    [(!matches!(op, Op::Wait(..))).then_some(stream as u32), None]
}

impl Limit {
    pub(crate) fn of(graph: &Graph, run: &GraphRun) -> Self {
        let time = |kind: Kind| {
            let kernels = graph.costs.kernels.iter().zip(&run.in_kernels);
            kernels
                .filter(|(kernel, _)| graph.labels[kernel.label as usize].1 == kind)
                .map(|(_, &time)| time)
                .sum::<Time>()
        };
        let [compute, host, idle] = [Kind::Compute, Kind::Host, Kind::Idle].map(time);
        let parts = [(compute, "compute"), (host, "host"), (run.time - compute - host - idle, "communication")];
        let (most, limited_by) =
            parts.into_iter().fold(parts[0], |most, part| if part.0 > most.0 { part } else { most });
        Self { limited_by, limit_pct: 100.0 * most.us() / (run.time - idle).us().max(f64::MIN_POSITIVE) }
    }
}

#[derive(Clone, Copy)]
struct Done {
    stream: usize,
    op: Op,
    start: Time,
    end: Time,
    /// Of a call: when its last rank came, if that was later, and which.
    last: Option<(Time, Rank)>,
}

pub(crate) struct Account<'a> {
    pub graph: &'a Graph,
    run: &'a GraphRun,
    /// Of each class of ranks.
    done: Vec<Vec<Done>>,
}

/// In order of precedence, where several hold at once.
const COMPUTES: usize = 0;
const COMMUNICATES: usize = 1;
const WAITS: usize = 2;
const NOT_BEGUN: usize = 3;
const IDLE: usize = 4;

impl<'a> Account<'a> {
    pub fn of(graph: &'a Graph, run: &'a GraphRun) -> Self {
        let takes_time = |op: &Op| match *op {
            Op::Compute(kernel) => !graph.costs.kernels[kernel as usize].time.is_zero(),
            op => call_of(op).is_some(),
        };
        let of_class = |readings: &Readings| {
            let streams = &graph.roles[graph.role_of[readings.rank as usize] as usize];
            let mut ops = Vec::from_iter(streams.iter().map(|stream| stream.unrolled().filter(takes_time)));
            let done = |&(meter, start, end): &(u32, Time, Time)| {
                Some(Done { stream: meter as usize, op: ops[meter as usize].next()?, start, end, last: None })
            };
            readings.intervals.iter().filter_map(done).collect()
        };
        let mut account = Self { graph, run, done: run.readings.iter().map(of_class).collect() };
        account.find_late_ranks();
        account
    }

    fn find_late_ranks(&mut self) {
        let (graph, class_of) = (self.graph, &self.run.class_of);
        let mut comings = FxHashMap::<(u32, CallId), Vec<Time>>::default();
        for (done, class) in self.done.iter().zip(0..) {
            for done in done {
                if let Op::Collective(call) | Op::Send(call) = done.op {
                    comings.entry((class, call)).or_default().push(done.start);
                }
            }
        }
        // By communicator and rank: its group or, for messages, the pair in which it receives.
        let mut groups = FxHashMap::default();
        for (communicator, id) in graph.communicators.iter().zip(0..) {
            groups.extend(communicator.groups().flat_map(|group| group.iter().map(move |&rank| ((id, rank), group))));
            groups.extend(communicator.groups().filter(|group| group.len() == 2).map(|pair| ((id, pair[1]), pair)));
        }
        let mut lasts = FxHashMap::default();
        for (done, readings) in self.done.iter_mut().zip(&self.run.readings) {
            let mut counts = FxHashMap::<CallId, usize>::default();
            for done in done {
                let (Op::Collective(call) | Op::Receive(call)) = done.op else { continue };
                let group = groups[&(graph.costs.calls[call as usize].communicator, readings.rank)];
                let (count, awaited) =
                    (counts.entry(call).or_default(), if done.op == Op::Receive(call) { &group[..1] } else { group });
                let came = |&rank: &Rank| Some((*comings.get(&(class_of[rank as usize], call))?.get(*count)?, rank));
                let last =
                    *lasts.entry((call, group[0], *count)).or_insert_with(|| awaited.iter().filter_map(came).max());
                done.last = last.filter(|&(time, _)| time > done.start).map(|(time, rank)| (time.min(done.end), rank));
                *count += 1;
            }
        }
    }

    /// Each as its start, its end, what holds meanwhile, and for whom it waits.
    fn stretches(
        &self,
        &Done { op, start, end, last, .. }: &Done,
    ) -> impl Iterator<Item = (Time, Time, usize, Option<Rank>)> {
        let state = match op {
            Op::Compute(kernel) => {
                match self.graph.labels[self.graph.costs.kernels[kernel as usize].label as usize].1 {
                    Kind::Compute => COMPUTES,
                    Kind::Communication => COMMUNICATES,
                    Kind::Idle => NOT_BEGUN,
                    Kind::Host => IDLE,
                }
            }
            _ => COMMUNICATES,
        };
        let waiting = last.map(|(time, rank)| (start, time, WAITS, Some(rank)));
        waiting.into_iter().chain([(last.map_or(start, |(time, _)| time), end, state, None)]).filter(|it| it.0 < it.1)
    }

    /// The time of a class in each state, and for whom it waited.
    fn states(&self, class: usize) -> ([Time; IDLE + 1], FxHashMap<Rank, Time>) {
        let stretches = self.done[class].iter().flat_map(|done| self.stretches(done));
        let mut edges = Vec::from_iter(
            stretches.flat_map(|(start, end, state, rank)| [(start, 1, state, rank), (end, -1, state, None)]),
        );
        edges.sort_unstable();
        let (mut times, mut open, mut blamed) = ([Time::ZERO; IDLE + 1], [0; IDLE + 1], FxHashMap::default());
        let (mut now, mut awaited) = (Time::ZERO, 0);
        for (time, change, state, rank) in edges {
            let holds = open.iter().position(|&count| count > 0).unwrap_or(IDLE);
            times[holds] += time - now;
            if holds == WAITS {
                *blamed.entry(awaited).or_default() += time - now;
            }
            (now, open[state], awaited) = (time, open[state] + change, rank.unwrap_or(awaited));
        }
        (times, blamed)
    }

    pub fn split(&self, job: &Job, ranks: Range<Rank>, limit: Limit) -> Split {
        let mut sizes = BTreeMap::<usize, f64>::new();
        ranks.clone().for_each(|rank| *sizes.entry(self.run.class_of[rank as usize] as usize).or_default() += 1.0);
        let parts = ranks.len() as f64 * f64::from(job.steps.as_ref().map_or(1, |(steps, _)| *steps));
        let (mut totals, mut blamed) = ([0.0; IDLE + 1], BTreeMap::<Rank, f64>::new());
        let is_host = |done: &Done| matches!(done.op, Op::Compute(_)) && self.stretches(done).all(|it| it.2 == IDLE);
        for (class, size) in sizes {
            let (mut times, own) = self.states(class);
            // With no host to wait for, a rank that does nothing waits for others.
            if !self.done[class].iter().any(is_host) {
                (times[WAITS], times[IDLE]) = (times[WAITS] + times[IDLE], Time::ZERO);
            }
            totals.iter_mut().zip(times).for_each(|(total, time)| *total += time.us() * size / parts);
            own.into_iter().for_each(|(rank, time)| *blamed.entry(rank).or_default() += time.us() * size / parts);
        }
        let late = blamed.into_iter().filter(|(_, time)| *time > 0.0).max_by(|a, b| a.1.total_cmp(&b.1));
        Split {
            compute_us: Micros(totals[COMPUTES]),
            exposed_communication_us: Micros(totals[COMMUNICATES]),
            waiting_for_rank_us: Micros(totals[WAITS]),
            waiting_for_host_us: Micros(totals[IDLE]),
            late_rank: late.map(|(rank, _)| rank - ranks.start),
            late_rank_pct: late.map(|(_, time)| 100.0 * time / totals[WAITS]),
            limit,
        }
    }

    /// Of the first of each class of the job's `ranks`.
    pub fn events(&self, job: &Job, ranks: Range<Rank>) -> Vec<Event> {
        let (graph, mut events) = (self.graph, Vec::new());
        let names = Vec::from_iter(graph.labels.iter().map(|(name, _)| Arc::<str>::from(name.as_str())));
        for (done, readings) in self.done.iter().zip(&self.run.readings).filter(|(_, it)| ranks.contains(&it.rank)) {
            let process: Arc<str> = format!("{}: rank {}", job.name, readings.rank - ranks.start).into();
            let streams = Vec::from_iter(
                graph.roles[graph.role_of[readings.rank as usize] as usize].iter().map(|it| Arc::from(it.to_string())),
            );
            for done in done {
                let call = call_of(done.op).map(|call| graph.costs.calls[call as usize]);
                let label = if let Op::Compute(kernel) = done.op {
                    graph.costs.kernels[kernel as usize].label
                } else {
                    call.map_or(0, |it| it.label)
                };
                events.extend(self.stretches(done).filter(|it| it.2 != NOT_BEGUN).map(
                    |(start, end, state, awaited)| Event {
                        process: process.clone(),
                        stream: Arc::clone(&streams[done.stream]),
                        name: awaited.map_or(names[label as usize].clone(), |rank| {
                            format!("waiting for rank {}", rank - ranks.start).into()
                        }),
                        category: ["compute", "communication", "waiting", "", "host"][state],
                        start,
                        end,
                        bytes: call.filter(|_| awaited.is_none()).map(|call| call.size),
                    },
                ));
            }
        }
        events
    }
}

fn call_of(op: Op) -> Option<CallId> {
    if let Op::Collective(call) | Op::Send(call) | Op::Receive(call) = op { Some(call) } else { None }
}
