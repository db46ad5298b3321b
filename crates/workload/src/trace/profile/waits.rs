//! What the GPU's streams waited for in each other. A profile seldom says, so most is inferred.

use rustc_hash::{FxHashMap, FxHashSet};

use super::activity::{DeviceOp, Effect, RankActivity};

/// In microseconds. Work starts within this of the last thing that it needs.
pub(super) const PROMPT: f64 = 30.0;
/// PyTorch makes streams wait for each other within this of a collective's launch, whether or not its caller waits.
const ROUTINE: f64 = 100.0;

/// Finds the GPU's work by its time. All numbers are indices into that work.
pub(super) struct Index<'a> {
    ops: &'a [DeviceOp],
    pub by_stream: FxHashMap<u32, Vec<usize>>,
    by_end: Vec<usize>,
}

impl<'a> Index<'a> {
    pub fn new(ops: &'a [DeviceOp]) -> Self {
        let (mut by_stream, mut by_end) = (FxHashMap::<u32, Vec<usize>>::default(), Vec::from_iter(0..ops.len()));
        ops.iter().enumerate().for_each(|(index, op)| by_stream.entry(op.stream).or_default().push(index));
        by_end.sort_by(|&a, &b| ops[a].span.end.total_cmp(&ops[b].span.end));
        Self { ops, by_stream, by_end }
    }

    /// How much was launched before `time`.
    pub fn launched(&self, time: f64) -> usize {
        self.ops.partition_point(|op| op.launch.start < time)
    }

    pub fn ended(&self, time: f64) -> usize {
        self.by_end.partition_point(|&op| self.ops[op].span.end <= time)
    }

    /// The last on `stream` that was launched before `op`.
    pub fn before(&self, stream: u32, op: usize) -> Option<usize> {
        let own = self.by_stream.get(&stream)?;
        own[..own.partition_point(|&it| it < op)].last().copied()
    }

    /// The first on `stream` from `op` on.
    fn from(&self, stream: u32, op: usize) -> Option<usize> {
        let own = self.by_stream.get(&stream)?;
        own.get(own.partition_point(|&it| it < op)).copied()
    }

    /// The work, launched before `op`, whose end came promptly before `time`.
    pub fn ended_just_before(&self, time: f64, op: usize) -> Option<usize> {
        let recent = self.by_end[..self.ended(time + 1.0)].iter().rev().take(64);
        recent.copied().take_while(|&it| self.ops[it].span.end >= time - PROMPT).find(|&it| it < op)
    }
}

/// Pairs of an op and one, launched before it, that it waits for.
pub(super) fn between_streams(profile: &RankActivity, index: &Index) -> Vec<[usize; 2]> {
    let mut waits = recorded(profile, index);
    waits.extend(observed(&profile.device, index));
    if profile.syncs.is_empty() {
        waits.extend(around_collectives(profile, index));
    }
    waits.retain(|[later, earlier]| earlier < later);
    waits
}

fn recorded(profile: &RankActivity, index: &Index) -> Vec<[usize; 2]> {
    let times = FxHashMap::from_iter(profile.host.iter().filter_map(|call| Some((call.correlation?, call.span.start))));
    let wait = |sync: &super::Sync| {
        let [waits, records] =
            [sync.correlation, sync.recorded_at?].map(|call| times.get(&call).map(|&time| index.launched(time)));
        Some([index.from(sync.stream?, waits?)?, index.before(sync.on_stream?, records?)?])
    };
    profile.syncs.iter().filter_map(wait).collect()
}

/// Work that started late, and just as something else ended, was waiting for that.
fn observed(ops: &[DeviceOp], index: &Index) -> Vec<[usize; 2]> {
    let wait = |(at, op): (usize, &DeviceOp)| {
        let free =
            index.before(op.stream, at).map_or(op.launch.end, |earlier| ops[earlier].span.end.max(op.launch.end));
        Some([at, index.ended_just_before(op.span.start, at).filter(|_| op.span.start > free + PROMPT)?])
    };
    ops.iter().enumerate().filter_map(wait).collect()
}

/// A collective follows the last kernel that its thread launched. Its result is awaited at once, unless such calls were
/// seen to overlap the next kernel; then after the host's next wait of its own.
fn around_collectives(profile: &RankActivity, index: &Index) -> Vec<[usize; 2]> {
    let (ops, mut latest, mut calls) = (&profile.device, FxHashMap::default(), Vec::new());
    for (at, op) in ops.iter().enumerate() {
        match op.communicates() {
            true => calls.push((at, latest.get(&op.thread).copied())),
            false => _ = latest.insert(op.thread, at),
        }
    }
    let next = |&(call, before): &(usize, Option<usize>)| index.from(ops[before?].stream, call);
    let kind = |call: usize| (ops[call].thread, ops[call].stream, ops[call].calls.first().map(|it| &it.name));
    let overlaps = |call: &(usize, Option<usize>)| {
        next(call).is_some_and(|next| ops[next].span.start < ops[call.0].span.end - 1.0)
    };
    let overlapping = FxHashSet::from_iter(calls.iter().filter(|call| overlaps(call)).map(|call| kind(call.0)));

    let is_routine = |time: f64| {
        let near = calls.partition_point(|&(call, _)| ops[call].launch.end < time - ROUTINE);
        calls.get(near).is_some_and(|&(call, _)| ops[call].launch.start <= time + ROUTINE)
    };
    let own_waits =
        profile.host.iter().filter(|call| call.effect == Effect::StreamWaits && !is_routine(call.span.start));
    let after_waits =
        Vec::from_iter(own_waits.map(|call| index.launched(call.span.start)).filter(|&op| op < ops.len()));
    let mut waits = Vec::new();
    for call @ &(at, before) in &calls {
        let has_ended = |op: &usize| ops[*op].span.start >= ops[at].span.end - 1.0;
        waits.extend(
            before.filter(|&before| ops[before].span.end <= ops[at].span.start + 1.0).map(|before| [at, before]),
        );
        let later =
            after_waits[after_waits.partition_point(|&op| op <= at)..].iter().copied().take(256).find(has_ended);
        waits.extend(if overlapping.contains(&kind(at)) { later } else { next(call) }.map(|user| [user, at]));
    }
    waits
}
