//! Streams as the engine's lanes. They signal to each other by empty messages.

use collsim_base::{Bytes, Rank, Result, Time};
use collsim_engine::{Code, ConnectionId, Ending, MeterId, Port, PortId, ProgramBuilder};
use collsim_machine::Cost;
use collsim_workload::graph::{Call, CallId, Costs, EventId, Graph, Kernel, Label, Stream, StreamOp};
use rustc_hash::FxHashMap;

use super::prices::Bill;
use crate::{Done, Readings};

/// The meter that runs until all streams of a class have ended.
const ALIVE: u32 = u32::MAX;

/// What to keep of the ranks of a graph.
#[derive(Clone, Copy)]
pub enum Watch<'a> {
    /// So a graph of one call can run as that call, without streams.
    Nothing,
    /// When they end, as with the others.
    Ends,
    /// For how long each meter ran. The function gives those that run while a stream, by its number, is in an op.
    Totals(fn(usize, StreamOp, Label) -> [Option<u32>; 2]),
    /// When each of these ops began and ended.
    Log(&'a (dyn Fn(StreamOp) -> bool + Sync)),
}

impl Watch<'_> {
    /// For a log, each stream has one meter.
    fn meters(self, stream: usize, op: StreamOp, label: Label) -> [Option<u32>; 2] {
        match self {
            Self::Nothing | Self::Ends => [None; 2],
            Self::Totals(meters) => meters(stream, op, label),
            Self::Log(is_logged) => [is_logged(op).then_some(stream as u32), None],
        }
    }

    pub(crate) fn keeps_log(self) -> bool {
        matches!(self, Self::Log(_))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    Member,
    Sender,
    Receiver,
}

/// A way to run calls.
pub(crate) trait CallMaker {
    /// Adds to the lane under construction what a rank of `class` does in `call`.
    fn take_part(&mut self, assembly: &mut Assembly, class: u32, call: CallId, side: Side) -> Result<()>;
}

pub(crate) struct Assembly<'a> {
    pub builder: &'a mut ProgramBuilder,
    bill: &'a mut Bill,
    /// These three are of the lane under construction.
    pub code: Code,
    ports: Vec<Port>,
    port_ids: FxHashMap<Port, PortId>,
    legend: &'a mut Legend,
    costs: &'a Costs,
    watch: Watch<'a>,
}

/// What the engine's numbers stand for.
#[derive(Default)]
pub(crate) struct Legend {
    pub calls: FxHashMap<ConnectionId, CallId>,
    /// A class, and one of its meters.
    meters: Vec<(u32, u32)>,
}

impl<'a> Assembly<'a> {
    pub fn new(
        (builder, bill, legend): (&'a mut ProgramBuilder, &'a mut Bill, &'a mut Legend),
        costs: &'a Costs,
        watch: Watch<'a>,
    ) -> Self {
        let (code, ports, port_ids) = Default::default();
        Self { builder, bill, code, ports, port_ids, legend, costs, watch }
    }

    /// The lanes of a class of ranks, which come `late` to each call, and take a `time` for each kernel.
    pub fn add(
        &mut self,
        class: u32,
        streams: &[Stream],
        (late, time): (Time, &dyn Fn(Kernel) -> Time),
        calls: &mut dyn CallMaker,
    ) -> Result<()> {
        let (mut events, mut meters) = (FxHashMap::<EventId, _>::default(), FxHashMap::<u32, MeterId>::default());
        let (costs, alive) = (self.costs, self.meter(class, ALIVE));
        for (number, stream) in streams.iter().enumerate().filter(|(_, stream)| !stream.ops().is_empty()) {
            self.code.enter(alive);
            for &op in stream.ops().iter().filter(|&&op| !has_nothing_to_do(costs, op)) {
                let own = costs.label_of(op).map_or([None; 2], |label| self.watch.meters(number, op, label));
                let own = own.map(|it| it.map(|it| *meters.entry(it).or_insert_with(|| self.meter(class, it))));
                let late = match op {
                    StreamOp::Collective(call) | StreamOp::Send(call) | StreamOp::Receive(call) => {
                        // A call in two parts is late once.
                        let Call { size, whole, times, .. } = costs.calls[call as usize];
                        late * if whole < size { 0 } else { times.into() }
                    }
                    _ => Time::ZERO,
                };
                // A log shows when a rank came to a call, and so who waited for it. A total counts its delay for the call.
                if self.watch.keeps_log() {
                    self.pause(Cost::Late, late);
                    own.iter().flatten().for_each(|&meter| _ = self.code.enter(meter));
                } else {
                    own.iter().flatten().for_each(|&meter| _ = self.code.stay(meter));
                    self.pause(Cost::Late, late);
                }
                let mut event = |event| *events.entry(event).or_insert_with(|| self.builder.connection());
                match op {
                    StreamOp::Compute(kernel) => {
                        _ = self.code.pause(time(costs.kernels[kernel as usize]), Bill::of_kernel(kernel))
                    }
                    StreamOp::Collective(call) => calls.take_part(self, class, call, Side::Member)?,
                    StreamOp::Send(call) => calls.take_part(self, class, call, Side::Sender)?,
                    StreamOp::Receive(call) => calls.take_part(self, class, call, Side::Receiver)?,
                    StreamOp::Signal(id) => {
                        let connection = event(id);
                        self.start(connection, Bytes::ZERO);
                    }
                    StreamOp::Wait(id, _) => {
                        let connection = event(id);
                        self.receive(connection);
                    }
                    StreamOp::Repeat(times) => _ = self.code.repeat(times),
                    StreamOp::End => _ = self.code.end(),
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

    pub fn pause(&mut self, cost: Cost, time: Time) {
        self.bill.charge(cost, time);
        self.bill.pay(&mut self.code);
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
}

fn has_nothing_to_do(costs: &Costs, op: StreamOp) -> bool {
    match op {
        StreamOp::Compute(id) => costs.kernels[id as usize].time.is_zero(),
        StreamOp::Collective(id) | StreamOp::Send(id) | StreamOp::Receive(id) => costs.calls[id as usize].times == 0,
        _ => false,
    }
}

impl Legend {
    /// Of the classes that have these `firsts`.
    pub fn read(&self, ending: &Ending, graph: &Graph, firsts: &[Rank], watch: Watch) -> Vec<Readings> {
        let mut classes = Vec::from_iter(firsts.iter().map(|&rank| Readings { rank, ..Readings::default() }));
        for (&(class, meter), &time) in self.meters.iter().zip(&ending.meters) {
            match meter {
                ALIVE => classes[class as usize].end = time,
                _ => classes[class as usize].set_total(meter, time),
            }
        }
        let Watch::Log(is_logged) = watch else { return classes };
        let is_logged = |op: &StreamOp| {
            is_logged(*op) && graph.costs.label_of(*op).is_some() && !has_nothing_to_do(&graph.costs, *op)
        };
        let streams = |&rank: &Rank| graph.roles[graph.role_of[rank as usize] as usize].iter();
        let mut ops = Vec::from_iter(firsts.iter().map(|it| Vec::from_iter(streams(it).map(Stream::unrolled))));
        for interval in &ending.intervals {
            let ((class, stream), start, end) = (self.meters[interval.meter as usize], interval.start, interval.end);
            let op = ops[class as usize].get_mut(stream as usize).and_then(|ops| ops.find(is_logged));
            classes[class as usize].log.extend(op.map(|op| Done { stream: stream as usize, op, start, end }));
        }
        classes
    }
}
