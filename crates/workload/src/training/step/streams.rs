//! The streams of a stage's ranks.

use strum::VariantArray;

use super::order::{Turn, rounds};
use super::plan::{Item, StagePlan, UnitPass};
use super::{Pass, StepStream, Task};
use crate::graph::{CallId, EventId, Label, Stream, StreamOp};

struct Writer<'a> {
    plan: &'a StagePlan<'a>,
    stage: u32,
    streams: Vec<Stream>,
}

/// The device sets each other stream going with one event, and learns of its progress by another.
fn events(stream: StepStream) -> [EventId; 2] {
    [2 * stream as EventId, 2 * stream as EventId + 1]
}

pub(super) fn of_stage(plan: &StagePlan, stage: u32) -> Vec<Stream> {
    let streams = StepStream::VARIANTS.iter().map(|it| Stream::new(it.into(), None, Vec::new())).collect();
    let mut writer = Writer { plan, stage, streams };
    let (layout, rounds) = (plan.shard.layout, Vec::from_iter(rounds(plan.shard, stage)));
    let periods = Vec::from_iter(rounds.chunks(if layout.vp > 1 { (layout.pp * layout.vp) as usize } else { 1 }));
    let (prefetches, [room, _]) = (plan.shard.zero() == 3 && plan.rates.prefetch, events(StepStream::Gather));
    if prefetches {
        writer.push(StepStream::Device, [StreamOp::Signal(room)]);
    }
    for alike in periods.chunk_by(|a, b| a == b) {
        writer.repeat(alike.len() as u32, |writer| {
            for run in alike[0].chunk_by(|a, b| a == b) {
                writer
                    .repeat(run.len() as u32, |writer| run[0].into_iter().flatten().for_each(|turn| writer.turn(turn)));
            }
        });
    }
    if prefetches {
        // There is nothing left to prefetch, and a further step must not find that signal.
        writer.push(StepStream::Gather, [StreamOp::Wait(room, Task::Parameters.label(Pass::Backward))]);
    }
    writer.push(StepStream::Reduce, [StreamOp::Signal(events(StepStream::Reduce)[1])]);
    writer.wait_for(StepStream::Reduce, Task::Gradients.label(Pass::Backward));
    plan.stages[stage as usize].1.iter().for_each(|item| writer.item(item));
    writer.streams
}

impl Writer<'_> {
    fn push(&mut self, stream: StepStream, ops: impl IntoIterator<Item = StreamOp>) {
        ops.into_iter().for_each(|op| _ = self.streams[stream as usize].push(op));
    }

    fn repeat(&mut self, times: u32, body: impl FnOnce(&mut Self)) {
        self.streams.iter_mut().for_each(|stream| _ = stream.push(StreamOp::Repeat(times)));
        body(self);
        self.streams.iter_mut().for_each(|stream| _ = stream.push(StreamOp::End));
    }

    /// Has `stream` run `ops` once the device has got here.
    fn hand_over(&mut self, stream: StepStream, label: Label, ops: impl IntoIterator<Item = StreamOp>) {
        self.push(StepStream::Device, [StreamOp::Signal(events(stream)[0])]);
        self.push(stream, [StreamOp::Wait(events(stream)[0], label)].into_iter().chain(ops));
    }

    fn wait_for(&mut self, stream: StepStream, label: Label) {
        self.push(StepStream::Device, [StreamOp::Wait(events(stream)[1], label)]);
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
        input.inspect(|&(_, call)| self.push(StepStream::Device, [StreamOp::Receive(call)]));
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
            Some((launch, call)) => self.push(StepStream::Device, [StreamOp::Compute(launch), StreamOp::Send(call)]),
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
        self.push(StepStream::Gather, is_sharded.then_some(StreamOp::Wait(room, label)));
        let gathers = calls.iter().copied().map(StreamOp::Collective);
        self.push(StepStream::Gather, gathers.chain([StreamOp::Signal(gathered)]));
        let (awaits, makes_room) = (StreamOp::Wait(gathered, label), StreamOp::Signal(room));
        match (is_sharded, self.plan.rates.prefetch) {
            (true, true) => self.push(StepStream::Device, [awaits, makes_room]),
            (true, false) => self.push(StepStream::Device, [makes_room, awaits]),
            (false, _) => self.push(StepStream::Device, [awaits]),
        }
    }

    fn item(&mut self, item: &Item) {
        match item {
            &Item::Call(launch, call) => {
                self.push(StepStream::Device, [StreamOp::Compute(launch), StreamOp::Collective(call)])
            }
            Item::Kernel(kernel, beside) if beside.is_empty() => {
                self.push(StepStream::Device, [StreamOp::Compute(*kernel)])
            }
            Item::Kernel(kernel, beside) => {
                let (label, done) =
                    (self.label(beside[beside.len() - 1]), StreamOp::Signal(events(StepStream::Side)[1]));
                self.hand_over(StepStream::Side, label, beside.iter().copied().map(StreamOp::Collective).chain([done]));
                self.push(StepStream::Device, [StreamOp::Compute(*kernel)]);
                self.wait_for(StepStream::Side, label);
            }
        }
    }
}
