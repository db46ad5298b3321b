//! A profile as nodes. The host's threads take turns, so they are one queue, which keeps its time between launches
//! and waits anew wherever it waited for the GPU.

use collsim_base::{Result, Time};
use rustc_hash::FxHashMap;

use super::activity::{DeviceOp, Effect, HostCall, RankActivity};
use super::calls::ProfiledCall;
use super::events::ProfileHeader;
use super::waits::{Index, PROMPT, between_streams};
use super::window::Window;
use crate::graph::TimeKind;
use crate::trace::Recording;
use crate::trace::gap::Gap;
use crate::trace::recording::{Measured, NodeWork, RankGroup, RankPart, Recorded, TraceNode};

/// With so much work queued, a launch waits for room.
const FULL_QUEUE: usize = 512;

/// Something that the host does at a time: it launches an op, or has waited for some since an earlier time.
enum Moment {
    Launch(usize),
    Wait(f64, Vec<usize>),
}

pub(super) fn of(profile: &RankActivity, header: &ProfileHeader, recording: &mut Recording) -> Result<RankPart> {
    let (ops, index, window) = (&profile.device, Index::new(&profile.device), Window::of(profile));
    let mut part = RankPart::new(&profile.census.file, profile.census.rank.unwrap_or(0));
    part.measured = Some(Measured::new(header, &window));
    let (queue, label) = (part.queue("host", None)?, recording.label("host", TimeKind::Host));
    let before = recording.label("before the start", TimeKind::Idle);
    let host = |time: f64| TraceNode::compute(0, queue, label, Time::from_us(time));
    let idle = |queue: u16, time: f64| TraceNode::compute(0, queue, before, Time::from_us(time));
    // The first node becomes the time by which this rank's recording began after the first's.
    let late = part.add(idle(queue, 0.0), []);

    // Of each op, its first node and its last; and of each stream, its last node and when that ended in the recording.
    let (mut nodes_of, mut latest) = (FxHashMap::<usize, [u32; 2]>::default(), FxHashMap::default());
    let occupy = |part: &mut RankPart, stream: u32, (earlier, free): (u32, f64), until: f64| {
        part.queue("stream", Some(stream))
            .map(|queue| (part.add(idle(queue, until - free), [earlier]), until.max(free)))
    };
    for (at, op) in ops[..window.ops.start].iter().enumerate() {
        let last = latest.entry(op.stream).or_insert((late, window.span.start));
        *last = occupy(&mut part, op.stream, *last, op.span.end)?;
        nodes_of.insert(at, [last.0; 2]);
    }
    let (mut last, mut now) = (late, window.span.start);
    for (time, moment) in moments(profile, &index, &window) {
        match moment {
            Moment::Launch(at) => {
                let (op, earlier) = (&ops[at], latest.entry(ops[at].stream).or_insert((late, window.span.start)));
                // The backlog that the file does not show.
                let busy = window.measured.start.min(op.span.start);
                if busy > earlier.1 {
                    *earlier = occupy(&mut part, op.stream, *earlier, busy)?;
                }
                last = part.add(host(time - now), [last]);
                let nodes = add_op(op, &profile.names[op.name], [earlier.0, last], &mut part, recording)?;
                *earlier = (nodes[1], f64::INFINITY);
                nodes_of.insert(at, nodes);
            }
            Moment::Wait(start, awaited) => {
                let over = awaited.iter().map(|&op| ops[op].span.end).fold(start.max(now), f64::max);
                last = part.add(host(start - now), [last]);
                let ends = awaited.iter().filter_map(|op| Some(nodes_of.get(op)?[1]));
                last = part.add(host(time - over), ends.chain([last]));
            }
        }
        now = time;
    }
    last = part.add(host(window.span.end - now), [last]);
    // The steps count from the end of the backlog, and the host had a head start. It must not seem faster for that.
    part.add(idle(queue, window.lasting_lag()), [last]);
    let waits = between_streams(profile, &index).into_iter().filter(|[later, _]| window.ops.contains(later));
    part.dependencies
        .extend(waits.filter_map(|[later, earlier]| Some([nodes_of.get(&later)?[0], nodes_of.get(&earlier)?[1]])));
    Ok(part)
}

/// In order of time.
fn moments(profile: &RankActivity, index: &Index, window: &Window) -> Vec<(f64, Moment)> {
    let (ops, waiter) = (&profile.device, Waiter::new(profile, index));
    let inside = |call: &&HostCall| (window.span.start..=window.span.end).contains(&call.span.start);
    let waits = profile.host.iter().filter(inside).filter_map(|call| {
        // A launch that had to wait does so before its own op is queued.
        let end = call
            .correlation
            .and_then(|it| waiter.launched.get(&it))
            .map_or(call.span.end, |&op| ops[op].span.start.min(call.span.end));
        Some((end, Moment::Wait(call.span.start, waiter.awaited(call)?)))
    });
    let launches = window.ops.clone().scan(window.span.start, |latest, op| {
        *latest = ops[op].launch.end.min(ops[op].span.start).max(ops[op].launch.start).max(*latest);
        Some((*latest, Moment::Launch(op)))
    });
    let mut moments = Vec::from_iter(waits.chain(launches));
    moments.sort_by(|a, b| a.0.total_cmp(&b.0));
    moments
}

/// Adds its nodes, and gives the first and the last. The calls of a batch run side by side between those two.
fn add_op(
    op: &DeviceOp,
    name: &str,
    after: [u32; 2],
    part: &mut RankPart,
    recording: &mut Recording,
) -> Result<[u32; 2]> {
    let label = recording.label(name, if op.communicates() { TimeKind::Communication } else { TimeKind::Compute });
    let (queue, time) = (part.queue("stream", Some(op.stream))?, Time::from_us(op.span.end - op.span.start));
    let kernel = TraceNode::compute(op.correlation.unwrap_or(0), queue, label, time);
    let mut add_call = |part: &mut RankPart, call: &ProfiledCall, queue: u16, after: &[u32]| {
        let node = exchange(call, TraceNode { queue, ..kernel }, part.rank, recording);
        let index = part.add(node.unwrap_or(TraceNode { queue, ..kernel }), after.iter().copied());
        part.recorded
            .insert(index, Recorded { time, sharers: op.calls.len() as u32, end: op.span.end, dtype: call.dtype });
        part.splits.extend(call.splits.clone().map(|splits| (index, splits)));
        node.err().into_iter().for_each(|gap| part.keep_as_recorded(index, gap));
        index
    };
    Ok(match &op.calls[..] {
        [] => {
            if op.communicates() {
                part.gaps.entry(if op.is_in_graph { Gap::InGraph } else { Gap::Undescribed }).or_default().add(time);
            }
            [part.add(kernel, after); 2]
        }
        [call] => [add_call(part, call, queue, &after); 2],
        calls => {
            let (mark, mut ends) = (TraceNode { amount: 0, ..kernel }, Vec::new());
            let first = part.add(mark, after);
            for (call, number) in calls.iter().zip(1..) {
                let queue = part.queue("batched call", Some(number))?;
                ends.push(add_call(part, call, queue, &[first]));
            }
            [first, part.add(mark, ends)]
        }
    })
}

/// The `kernel` of `rank` as the `call` that it runs.
fn exchange(call: &ProfiledCall, kernel: TraceNode, rank: u32, recording: &mut Recording) -> Result<TraceNode, Gap> {
    let (work, amount) = (call.work().ok_or(Gap::Undescribed)?, call.bytes.ok_or(Gap::NoShape)?);
    let is_whole = call.group_size.is_some() && call.group_size == recording.ranks;
    let group = match call.group.as_deref() {
        Some("0") if is_whole || call.group_size.is_none() => RankGroup::Whole,
        None if call.group_size.is_none() => RankGroup::Unstated,
        // Older files give only a group's size.
        name => {
            let name = name.map_or_else(|| format!("of {} ranks", call.group_size.unwrap_or(0)), String::from);
            let own = if is_whole { Some(Vec::new()) } else { (call.group_size == Some(1)).then(|| vec![rank]) };
            if own.is_some() && recording.group_around(&name, rank).is_none() {
                recording.list(&name, own, None);
            }
            RankGroup::Named(name)
        }
    };
    // In a group of two, the peer needs no saying.
    let other = || match (&group, recording.ranks) {
        (RankGroup::Whole, Some(2)) => Some(rank ^ 1),
        (RankGroup::Named(name), _) => {
            recording.group_around(name, rank).filter(|it| it.len() == 2)?.iter().copied().find(|&it| it != rank)
        }
        _ => None,
    };
    let (peer, group) = (call.peer.or_else(other), recording.group(group));
    Ok(match work {
        NodeWork::Collective(_) => TraceNode { work, with: group, amount, ..kernel },
        // Messages keep their order only within a group.
        _ => TraceNode { work, with: peer.ok_or(Gap::Undescribed)?, tag: group.into(), amount, ..kernel },
    })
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
    fn new(profile: &'a RankActivity, index: &'a Index) -> Self {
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
                let own = (next.saturating_sub(64)..next)
                    .rev()
                    .find(|&op| ops[op].thread == thread && !ops[op].communicates());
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
