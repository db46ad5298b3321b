//! The streams of a stage's ranks.

use strum::VariantArray;

use super::order::{Turn, rounds};
use super::plan::{Item, StagePlan, UnitPass};
use super::{Pass, StepStream, Task};
use crate::graph::{CallId, EventId, Label, StreamOp};

struct Writer<'a> {
    plan: &'a StagePlan<'a>,
    stage: u32,
    streams: Vec<crate::graph::Stream>,
}

/// The device sets each other stream going with one event, and learns of its progress by another.
fn events(stream: StepStream) -> [EventId; 2] {
    [2 * stream as EventId, 2 * stream as EventId + 1]
}

pub(super) fn of_stage(plan: &StagePlan, stage: u32) -> Vec<crate::graph::Stream> {
    let mut writer = Writer {
        plan,
        stage,
        streams: StepStream::VARIANTS.iter().map(|it| crate::graph::Stream::new(it.into(), None, Vec::new())).collect(),
    };
    let (layout, rounds) = (plan.shard.layout, Vec::from_iter(rounds(plan.shard, stage)));
    let periods = Vec::from_iter(rounds.chunks(if layout.vp > 1 { (layout.pp * layout.vp) as usize } else { 1 }));
    if plan.shard.zero() == 3 && plan.rates.prefetch {
        writer.push(StepStream::Device, StreamOp::Signal(events(StepStream::Gather)[0]));
    }
    for alike in periods.chunk_by(|a, b| a == b) {
        writer.repeat(alike.len() as u32, |writer| {
            for run in alike[0].chunk_by(|a, b| a == b) {
                writer
                    .repeat(run.len() as u32, |writer| run[0].into_iter().flatten().for_each(|turn| writer.turn(turn)));
            }
        });
    }
    if plan.shard.zero() == 3 && plan.rates.prefetch {
        // There is nothing left to prefetch, and a further step must not find that signal.
        writer.push(
            StepStream::Gather,
            StreamOp::Wait(events(StepStream::Gather)[0], Task::Parameters.label(Pass::Backward)),
        );
    }
    writer.push(StepStream::Reduce, StreamOp::Signal(events(StepStream::Reduce)[1]));
    writer.wait_for(StepStream::Reduce, Task::Gradients.label(Pass::Backward));
    plan.stages[stage as usize].1.iter().for_each(|item| writer.item(item));
    writer.streams
}

impl Writer<'_> {
    fn push(&mut self, stream: StepStream, op: StreamOp) {
        self.streams[stream as usize].push(op);
    }

    fn repeat(&mut self, times: u32, body: impl FnOnce(&mut Self)) {
        self.streams.iter_mut().for_each(|stream| _ = stream.push(StreamOp::Repeat(times)));
        body(self);
        self.streams.iter_mut().for_each(|stream| _ = stream.push(StreamOp::End));
    }

    /// Has `stream` run `ops` once the device has got here.
    fn hand_over(&mut self, stream: StepStream, label: Label, ops: impl IntoIterator<Item = StreamOp>) {
        self.push(StepStream::Device, StreamOp::Signal(events(stream)[0]));
        [StreamOp::Wait(events(stream)[0], label)].into_iter().chain(ops).for_each(|op| self.push(stream, op));
    }

    fn wait_for(&mut self, stream: StepStream, label: Label) {
        self.push(StepStream::Device, StreamOp::Wait(events(stream)[1], label));
    }

    fn label(&self, call: CallId) -> Label {
        self.plan.traffic.costs.calls[call as usize].label
    }

    /// The host waits for each turn's input, so it cannot run ahead of the turn, nor the turn end before it.
    fn turn(&mut self, turn @ Turn { pass, chunk, .. }: Turn) {
        let (plan, layout) = (self.plan, self.plan.shard.layout);
        let (own, place) = (&plan.stages[self.stage as usize].0[chunk as usize], chunk * layout.pp + self.stage);
        let (mut units, mut has_neighbours) = (own.units.clone(), [place > 0, place + 1 < layout.pp * layout.vp]);
        if pass == Pass::Backward {
            units.reverse();
            has_neighbours.reverse();
        }
        let [input, output] = has_neighbours.map(|has| plan.sends[pass as usize].filter(|_| has));
        input.inspect(|&(_, call)| self.push(StepStream::Device, StreamOp::Receive(call)));
        let (queuing, queued) = (Task::Dispatch.label(pass), StreamOp::Signal(events(StepStream::Host)[1]));
        self.hand_over(StepStream::Host, queuing, [StreamOp::Compute(own.dispatch[pass as usize]), queued]);
        for (unit, count) in units {
            self.repeat(count, |writer| plan.blocks(unit, pass).for_each(|block| writer.block(block, turn)));
        }
        self.wait_for(StepStream::Host, queuing);
        match output {
            // As in Megatron, only an interleaved pipeline goes on while it sends.
            Some((_, call)) if layout.vp > 1 => {
                self.hand_over(StepStream::Send, self.label(call), [StreamOp::Send(call)])
            }
            Some((launch, call)) => {
                _ = self.streams[StepStream::Device as usize].push(StreamOp::Compute(launch)).push(StreamOp::Send(call))
            }
            None => {}
        }
    }

    fn block(&mut self, UnitPass { items, gathers, reductions }: &UnitPass, turn: Turn) {
        let due = |calls: &[Vec<CallId>; 2]| calls[..1 + usize::from(turn.is_at_edge)].concat();
        self.gather(&due(gathers));
        items.iter().for_each(|item| self.item(item));
        let reductions = due(reductions);
        if let Some(&first) = reductions.first() {
            self.hand_over(StepStream::Reduce, self.label(first), reductions.into_iter().map(StreamOp::Collective));
        }
    }

    /// ZeRO 3 has room for the weights of one further unit. The others gather all from the start of the step.
    fn gather(&mut self, calls: &[CallId]) {
        let Some(&first) = calls.first() else { return };
        let ([room, gathered], label) = (events(StepStream::Gather), self.label(first));
        let is_sharded = self.plan.shard.zero() == 3;
        let ops = is_sharded
            .then_some(StreamOp::Wait(room, label))
            .into_iter()
            .chain(calls.iter().copied().map(StreamOp::Collective));
        ops.chain([StreamOp::Signal(gathered)]).for_each(|op| self.push(StepStream::Gather, op));
        let ops = match (is_sharded, self.plan.rates.prefetch) {
            (true, true) => vec![StreamOp::Wait(gathered, label), StreamOp::Signal(room)],
            (true, false) => vec![StreamOp::Signal(room), StreamOp::Wait(gathered, label)],
            (false, _) => vec![StreamOp::Wait(gathered, label)],
        };
        ops.into_iter().for_each(|op| self.push(StepStream::Device, op));
    }

    fn item(&mut self, item: &Item) {
        match item {
            Item::Call(launch, call) => {
                self.streams[StepStream::Device as usize]
                    .push(StreamOp::Compute(*launch))
                    .push(StreamOp::Collective(*call));
            }
            Item::Kernel(kernel, beside) if beside.is_empty() => {
                self.push(StepStream::Device, StreamOp::Compute(*kernel))
            }
            Item::Kernel(kernel, beside) => {
                let (label, done) =
                    (self.label(beside[beside.len() - 1]), StreamOp::Signal(events(StepStream::Side)[1]));
                self.hand_over(StepStream::Side, label, beside.iter().copied().map(StreamOp::Collective).chain([done]));
                self.push(StepStream::Device, StreamOp::Compute(*kernel));
                self.wait_for(StepStream::Side, label);
            }
        }
    }
}
