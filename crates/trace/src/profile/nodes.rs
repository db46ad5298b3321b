//! A profile as nodes. The host's threads take turns, so they are one queue, which keeps its time between launches
//! and waits anew wherever it waited for the GPU.

use collsim_graph::Kind;
use collsim_terms::Result;
use collsim_units::Time;
use rustc_hash::FxHashMap;

use super::calls::Call;
use super::events::Header;
use super::waits::{Index, PROMPT, between_streams};
use super::{DeviceOp, Effect, HostCall, Measured, Profile, Span};
use crate::Recording;
use crate::recording::{Group, Node, Part, Work};

/// With so much work queued, a launch waits for room.
const FULL_QUEUE: usize = 512;

/// Something that the host does at a time: it launches an op, or has waited for some since an earlier time.
enum Moment {
    Launch(usize),
    Wait(f64, Vec<usize>),
}

pub(super) fn of(profile: &Profile, header: &Header, recording: &mut Recording) -> Result<Part> {
    let (ops, index) = (&profile.device, Index::new(&profile.device));
    let covering = |spans: &mut dyn Iterator<Item = Span>| {
        spans.reduce(|a, b| Span { start: a.start.min(b.start), end: a.end.max(b.end) })
    };
    let marked = covering(&mut profile.steps.iter().copied());
    let window = marked.or(covering(&mut ops.iter().map(|op| op.launch))).unwrap_or(Span { start: 0.0, end: 0.0 });
    // Work belongs to the step that launched it, even if it runs after that step's span.
    let kept = index.launched(window.start)..ops.partition_point(|op| op.launch.start <= window.end);

    let launches = kept
        .clone()
        .map(|op| (ops[op].launch.end.min(ops[op].span.start).max(ops[op].launch.start), Moment::Launch(op)));
    let inside = |call: &&HostCall| (window.start..=window.end).contains(&call.span.start);
    let waiter = Waiter::new(profile, &index);
    let waits = profile.host.iter().filter(inside).filter_map(|call| {
        // A launch that had to wait does so before its own op is queued.
        let end = call
            .correlation
            .and_then(|it| waiter.launched.get(&it))
            .map_or(call.span.end, |&op| ops[op].span.start.min(call.span.end));
        Some((end, Moment::Wait(call.span.start, waiter.awaited(call)?)))
    });
    let mut moments = Vec::from_iter(waits);
    moments.extend(launches.scan(window.start, |latest, (time, moment)| {
        *latest = time.max(*latest);
        Some((*latest, moment))
    }));
    moments.sort_by(|a, b| a.0.total_cmp(&b.0));

    let mut part =
        Part { file: profile.census.file.clone(), rank: profile.census.rank.unwrap_or(0), ..Part::default() };
    let mut measured = Measured::new(header, window.start, profile.steps.len() as u32);
    let (queue, label) = (part.queue("host", None)?, recording.label("host", Kind::Host));
    let host = |time: f64| Node::compute(0, queue, label, Time::from_us(time.max(0.0)));
    // The first node becomes the time by which this rank's recording began after the first's.
    let late = Node::compute(0, queue, recording.label("before the start", Kind::Idle), Time::ZERO);
    let (mut last, mut now) = (part.add(late, []), window.start);
    let (mut node_of, mut latest) = (FxHashMap::<usize, u32>::default(), FxHashMap::default());
    for (time, moment) in moments {
        match moment {
            Moment::Launch(op) => {
                last = part.add(host(time - now), [last]);
                let node = device_node(&ops[op], &mut part, recording)?;
                let node = part.add(node, latest.get(&ops[op].stream).copied().into_iter().chain([last]));
                latest.insert(ops[op].stream, node);
                node_of.insert(op, node);
                measured.add(node, &ops[op]);
            }
            Moment::Wait(start, awaited) => {
                let over = awaited.iter().map(|&op| ops[op].span.end).fold(start.max(now), f64::max);
                last = part.add(host(start - now), [last]);
                last =
                    part.add(host(time - over), awaited.iter().filter_map(|op| node_of.get(op).copied()).chain([last]));
            }
        }
        now = time;
    }
    part.add(host(window.end - now), [last]);
    measured.span.end = measured.span.end.max(window.end);
    let node = |[later, earlier]: [usize; 2]| Some([*node_of.get(&later)?, *node_of.get(&earlier)?]);
    part.dependencies.extend(between_streams(profile, &index).into_iter().filter_map(node));
    Ok(Part { measured: Some(measured), ..part })
}

fn device_node(op: &DeviceOp, part: &mut Part, recording: &mut Recording) -> Result<Node> {
    let (id, queue) = (op.correlation.unwrap_or(0), part.queue("stream", Some(op.stream))?);
    let recorded = Node::compute(id, queue, op.label, Time::from_us(op.span.end - op.span.start));
    let mut exchange = |call: &Call| {
        let (work, amount) = (call.work()?, call.bytes?);
        let with = match (work, &call.group) {
            (Work::Collective(_), Some((name, ranks))) => {
                let whole = ranks.as_ref().or(recording.listed.get(name)).map(|it| it.len() as u32);
                // The whole job stays that, however many ranks it is replayed on.
                recording.group(match whole == recording.ranks || (whole.is_none() && name == "0") {
                    true => Group::Whole(name.clone()),
                    false => Group::Named(name.clone(), ranks.clone()),
                })
            }
            (Work::Collective(_), None) => {
                recording.note("the profile names no groups, so each collective is taken to be among all ranks");
                recording.group(Group::Whole(String::new()))
            }
            _ => call.peer?,
        };
        Some(Node { work, with, amount, ..recorded })
    };
    let node = op.call.as_deref().filter(|_| op.is_nccl).and_then(&mut exchange);
    if op.is_nccl && node.is_none() {
        recording.note(
            "NCCL's kernels that have no size or peer take the time that was recorded; record_shapes=True gives sizes",
        );
    }
    Ok(node.unwrap_or(recorded))
}

/// Tells what the host's calls waited for.
struct Waiter<'a> {
    ops: &'a [DeviceOp],
    index: &'a Index<'a>,
    /// By correlation: the op that a call launched, and the stream that it is said to wait for.
    launched: FxHashMap<u64, usize>,
    streams: FxHashMap<u64, u32>,
}

impl<'a> Waiter<'a> {
    fn new(profile: &'a Profile, index: &'a Index) -> Self {
        let launched = profile.device.iter().enumerate().filter_map(|(at, op)| Some((op.correlation?, at))).collect();
        let streams =
            profile.syncs.iter().filter_map(|sync| Some((sync.correlation, sync.on_stream.or(sync.stream)?))).collect();
        Self { ops: &profile.device, index, launched, streams }
    }

    /// `None` if the call's time is the host's own.
    fn awaited(&self, &HostCall { span, thread, correlation, effect }: &HostCall) -> Option<Vec<usize>> {
        let (ops, index, next) = (self.ops, self.index, self.index.launched(span.start));
        let had_ended = |op: &usize| ops[*op].span.end <= span.end + 1.0;
        let observed = || index.ended_just_before(span.end, next).filter(|&op| ops[op].span.end > span.start);
        let awaited = match (effect, correlation.and_then(|it| self.launched.get(&it).copied())) {
            (Effect::HostWaitsForAll, _) => {
                Vec::from_iter(index.by_stream.keys().filter_map(|&stream| index.before(stream, next)))
            }
            (Effect::HostWaits, _) => {
                let said =
                    correlation.and_then(|it| self.streams.get(&it)).and_then(|&stream| index.before(stream, next));
                let own =
                    (next.saturating_sub(64)..next).rev().find(|&op| ops[op].thread == thread && !ops[op].is_nccl);
                said.or(own).filter(had_ended).into_iter().chain(observed()).collect()
            }
            // A copy that returns only once it is done.
            (_, Some(op)) if had_ended(&op) && ops[op].span.start > span.start + PROMPT => index
                .ended_just_before(ops[op].span.start, op)
                .filter(|&it| ops[it].span.end > span.start)
                .into_iter()
                .collect(),
            (_, Some(_)) if next.saturating_sub(index.ended(span.start)) >= FULL_QUEUE => {
                observed().into_iter().collect()
            }
            _ => Vec::new(),
        };
        Some(awaited).filter(|awaited| !awaited.is_empty())
    }
}
