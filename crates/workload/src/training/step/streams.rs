//! The streams of a stage's ranks.

use strum::VariantArray;

use super::order::{Round, Turn, period, rounds};
use super::plan::{Item, ReplicaCalls, StagePlan, UnitWork};
use super::{Pass, PassKind, StepStream, Task};
use crate::graph::{CallId, EventId, KernelId, Label, Stream, StreamOp};
use crate::training::Pipeline;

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
    let rounds = rounds(plan.shard, stage);
    let periods = Vec::from_iter(rounds.chunks(period(plan.shard)));
    let (prefetches, [room, _]) = (plan.shard.zero() == 3 && plan.rates.prefetch, events(StepStream::Gather));
    if prefetches {
        writer.push(StepStream::Device, [StreamOp::Signal(room)]);
    }
    for alike in periods.chunk_by(|a, b| a == b) {
        writer.repeat(alike.len() as u32, |writer| {
            for run in alike[0].chunk_by(|a, b| a == b) {
                writer.repeat(run.len() as u32, |writer| writer.round(run[0]));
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

    fn round(&mut self, Round { turns, is_pair }: Round) {
        // DualPipe runs a pair as one piece, which takes both inputs first and gives both outputs last.
        let piece = if is_pair && self.plan.shard.layout.pipeline == Pipeline::Dual { 2 } else { 1 };
        for turns in turns.chunks(piece).map(|piece| piece.iter().flatten().copied()) {
            turns.clone().for_each(|turn| self.receive(turn));
            turns.clone().for_each(|turn| self.work(turn, is_pair && self.plan.shard.pairs_passes()));
            turns.for_each(|turn| self.send(turn));
        }
    }

    /// The launches and the calls by which a turn takes its input from another rank, and gives its output to one.
    fn messages(&self, Turn { pass_kind, chunk, .. }: Turn) -> [Option<(KernelId, CallId)>; 2] {
        let layout = self.plan.shard.layout;
        let (place, pass) = (layout.place(self.stage, chunk), pass_kind.pass());
        // The tip of a V lies on one rank.
        let is_cut_before = |place: u32| {
            (1..layout.pp * layout.vp).contains(&place) && (layout.pipeline == Pipeline::OneFOneB || place != layout.pp)
        };
        let send = self.plan.sends[usize::from(layout.runs_upwards(chunk))][pass as usize];
        let cuts = if pass == Pass::Forward { [place, place + 1] } else { [place + 1, place] };
        cuts.map(|cut| send.filter(|_| is_cut_before(cut) && pass_kind != PassKind::Weights))
    }

    fn receive(&mut self, turn: Turn) {
        self.push(StepStream::Device, self.messages(turn)[0].map(|(_, call)| StreamOp::Receive(call)));
    }

    /// The host waits for each turn's input, so it cannot run ahead of the turn, nor the turn end before it.
    fn work(&mut self, turn @ Turn { pass_kind, chunk, is_at_edge }: Turn, is_paired: bool) {
        let (plan, pass) = (self.plan, pass_kind.pass());
        let own = &plan.stages[self.stage as usize].0[chunk as usize];
        let mut units = own.units.clone();
        if pass == Pass::Backward {
            units.reverse();
        }
        let (queuing, queued) = (Task::Dispatch.label(pass), StreamOp::Signal(events(StepStream::Host)[1]));
        let host = (pass_kind != PassKind::Weights).then_some(StreamOp::Compute(own.dispatch[pass as usize]));
        self.hand_over(StepStream::Host, queuing, host.into_iter().chain([queued]));
        let whole = own.whole.as_ref().filter(|_| is_at_edge);
        whole.inspect(|calls| self.before(calls, pass_kind));
        for (unit, count) in units {
            let blocks = || plan.blocks((unit, pass_kind, is_paired));
            self.repeat(count, |writer| blocks().for_each(|block| writer.block(block, turn, own.whole.is_none())));
        }
        whole.inspect(|calls| self.after(calls, pass_kind));
        if is_paired && pass == Pass::Backward {
            self.push(StepStream::Experts, [StreamOp::Signal(events(StepStream::Experts)[1])]);
            self.wait_for(StepStream::Experts, Task::Expert.label(pass));
        }
        self.wait_for(StepStream::Host, queuing);
    }

    fn send(&mut self, turn: Turn) {
        let layout = self.plan.shard.layout;
        match self.messages(turn)[1] {
            // As in Megatron, a plain pipeline waits while it sends.
            Some((launch, call)) if layout.vp == 1 && layout.pipeline == Pipeline::OneFOneB => {
                self.push(StepStream::Device, [StreamOp::Compute(launch), StreamOp::Send(call)])
            }
            Some((_, call)) => self.hand_over(StepStream::Send, self.label(call), [StreamOp::Send(call)]),
            None => {}
        }
    }

    fn block(&mut self, block: &UnitWork, Turn { pass_kind, is_at_edge, .. }: Turn, has_buckets: bool) {
        let buckets = Some(&block.buckets).filter(|_| is_at_edge && has_buckets);
        self.gather(&block.in_every_turn.gathers);
        buckets.inspect(|calls| self.before(calls, pass_kind));
        self.start(StepStream::Experts, &block.floating);
        block.items.iter().for_each(|item| self.item(item));
        self.start(StepStream::Reduce, &block.in_every_turn.reductions);
        buckets.inspect(|calls| self.after(calls, pass_kind));
    }

    fn before(&mut self, calls: &ReplicaCalls, pass_kind: PassKind) {
        self.gather(if pass_kind == PassKind::Forward { &calls.gathers } else { &[] });
    }

    fn after(&mut self, calls: &ReplicaCalls, pass_kind: PassKind) {
        self.start(StepStream::Reduce, if pass_kind.gives_gradients() { &calls.reductions } else { &[] });
    }

    /// Has `stream` run `calls` once the device has got here.
    fn start(&mut self, stream: StepStream, calls: &[CallId]) {
        if let Some(&first) = calls.first() {
            self.hand_over(stream, self.label(first), calls.iter().copied().map(StreamOp::Collective));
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
