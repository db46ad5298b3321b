//! Streams as the engine's lanes. They signal to each other by empty messages.

use collsim_base::{Bytes, Fidelity, Result, Time};
use collsim_engine::{Activity, Code, ConnectionId, MeterId, Outcome, Port, PortId, ProgramBuilder, Tag};
use collsim_workload::graph::{Call, CallId, Costs, EventId, Label, Op, Stream};
use rustc_hash::FxHashMap;

use super::classes::Classes;
use super::{GraphRun, Readings, Watch};

/// Of a pause that is no kernel.
pub(super) const OTHER: Tag = Tag::MAX;
/// The meter that runs until all streams of a class have ended.
const ALIVE: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    Member,
    Sender,
    Receiver,
}

/// A way to run calls.
pub(super) trait Calls {
    /// Adds to the lane under construction what a rank of `class` does in `call`.
    fn take_part(&mut self, assembly: &mut Assembly, class: u32, call: CallId, part: Part) -> Result<()>;
}

pub(super) struct Assembly<'a> {
    pub builder: ProgramBuilder,
    pub watch: &'a Watch<'a>,
    /// These three are of the lane under construction.
    pub code: Code,
    ports: Vec<Port>,
    port_ids: FxHashMap<Port, PortId>,
    legend: Legend<'a>,
}

/// What the engine's numbers stand for.
pub(super) struct Legend<'a> {
    costs: &'a Costs,
    calls: FxHashMap<ConnectionId, CallId>,
    /// A class, and one of its meters.
    meters: Vec<(u32, u32)>,
}

impl<'a> Assembly<'a> {
    pub fn new(builder: ProgramBuilder, costs: &'a Costs, watch: &'a Watch) -> Self {
        let (code, ports, port_ids, calls, meters) = Default::default();
        Self { builder, watch, code, ports, port_ids, legend: Legend { costs, calls, meters } }
    }

    /// The lanes of a class of ranks, which come `late` to each call.
    pub fn add(&mut self, class: u32, streams: &[Stream], late: Time, calls: &mut dyn Calls) -> Result<()> {
        let (mut events, mut meters) = (FxHashMap::<EventId, _>::default(), FxHashMap::<u32, MeterId>::default());
        let (costs, alive) = (self.legend.costs, self.meter(class, ALIVE));
        for (number, stream) in streams.iter().enumerate().filter(|(_, stream)| !stream.ops().is_empty()) {
            self.code.enter(alive);
            for &op in stream.ops() {
                let Some(label) = label(costs, op) else { continue };
                let own = label.map_or([None; 2], |label| (self.watch.meters)(number, op, label));
                let own = own.map(|it| it.map(|it| *meters.entry(it).or_insert_with(|| self.meter(class, it))));
                let enter = if self.watch.intervals { Code::enter } else { Code::stay };
                own.iter().flatten().for_each(|&meter| _ = enter(&mut self.code, meter));
                if let Op::Collective(call) | Op::Send(call) | Op::Receive(call) = op {
                    // A call in two parts is late once.
                    let Call { size, whole, times, .. } = costs.calls[call as usize];
                    self.code.pause(late * if whole < size { 0 } else { times.into() }, OTHER);
                }
                let mut event = |event| *events.entry(event).or_insert_with(|| self.builder.connection());
                match op {
                    Op::Compute(kernel) => _ = self.code.pause(costs.kernels[kernel as usize].time, kernel),
                    Op::Collective(call) => calls.take_part(self, class, call, Part::Member)?,
                    Op::Send(call) => calls.take_part(self, class, call, Part::Sender)?,
                    Op::Receive(call) => calls.take_part(self, class, call, Part::Receiver)?,
                    Op::Signal(id) => {
                        let connection = event(id);
                        self.start(connection, Bytes::ZERO);
                    }
                    Op::Wait(id, _) => {
                        let connection = event(id);
                        self.receive(connection);
                    }
                    Op::Repeat(times) => _ = self.code.repeat(times),
                    Op::End => _ = self.code.end(),
                }
                own.iter().rev().flatten().for_each(|&meter| _ = self.code.leave(meter));
            }
            self.builder.lane(self.code.leave(alive), &self.ports, None);
            self.code.clear();
            self.ports.clear();
            self.port_ids.clear();
        }
        Ok(())
    }

    fn meter(&mut self, class: u32, meter: u32) -> MeterId {
        self.legend.meters.push((class, meter));
        self.builder.meter()
    }

    /// A new one, whose time on the critical path counts for `call`.
    pub fn connection_of(&mut self, call: CallId) -> ConnectionId {
        let connection = self.builder.connection();
        self.legend.calls.insert(connection, call);
        connection
    }

    fn port(&mut self, port: Port) -> PortId {
        *self.port_ids.entry(port).or_insert_with(|| {
            self.ports.push(port);
            self.ports.len() as PortId - 1
        })
    }

    pub fn start(&mut self, connection: ConnectionId, bytes: Bytes) {
        let port = self.port(Port::Out(connection));
        self.code.start(port, bytes);
    }

    pub fn send(&mut self, connection: ConnectionId, bytes: Bytes) {
        self.start(connection, bytes);
        self.code.flush();
    }

    pub fn receive(&mut self, connection: ConnectionId) {
        let port = self.port(Port::In(connection));
        self.code.receive(port);
    }

    pub fn finish(self) -> (ProgramBuilder, Legend<'a>) {
        (self.builder, self.legend)
    }
}

/// The label of an op, if it takes time; and `None` for one that has nothing to do.
fn label(costs: &Costs, op: Op) -> Option<Option<Label>> {
    match op {
        Op::Compute(id) => Some(costs.kernels[id as usize]).filter(|it| !it.time.is_zero()).map(|it| Some(it.label)),
        Op::Collective(id) | Op::Send(id) | Op::Receive(id) => {
            Some(costs.calls[id as usize]).filter(|call| call.times > 0).map(|call| Some(call.label))
        }
        Op::Wait(_, label) => Some(Some(label)),
        Op::Signal(_) | Op::Repeat(_) | Op::End => Some(None),
    }
}

impl Legend<'_> {
    pub fn read(&self, outcome: &Outcome, classes: &Classes) -> GraphRun {
        let mut readings = Vec::from_iter(classes.firsts.iter().map(|&rank| Readings { rank, ..Readings::default() }));
        for (&(class, meter), &time) in self.meters.iter().zip(&outcome.meters) {
            match meter {
                ALIVE => readings[class as usize].end = time,
                _ => readings[class as usize].set_total(meter, time),
            }
        }
        for interval in &outcome.intervals {
            let (class, meter) = self.meters[interval.meter as usize];
            readings[class as usize].intervals.extend((meter != ALIVE).then_some((
                meter,
                interval.start,
                interval.end,
            )));
        }
        let on_path = |count: usize| vec![Time::ZERO; if outcome.critical_path.is_empty() { 0 } else { count }];
        let (mut in_kernels, mut in_calls) = (on_path(self.costs.kernels.len()), on_path(self.costs.calls.len()));
        for stretch in &outcome.critical_path {
            let total = match stretch.activity {
                Activity::Pause { tag, .. } => in_kernels.get_mut(tag as usize),
                Activity::Transfer { connection, .. } => {
                    self.calls.get(&connection).map(|&it| &mut in_calls[it as usize])
                }
                Activity::Latency(_) => None,
            };
            total.into_iter().for_each(|total| *total += stretch.time);
        }
        let class_of = classes.class_of.clone();
        GraphRun {
            time: outcome.time,
            interval: None,
            fidelity: Fidelity::Exact,
            is_coarse: classes.is_coarse,
            class_of,
            readings,
            in_kernels,
            in_calls,
        }
    }
}
