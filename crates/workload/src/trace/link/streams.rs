//! Dealing a rank's nodes to streams, with signals for the dependencies between those.

use collsim_base::{Lists, Time};
use rustc_hash::FxHashMap;

use super::calls::LinkedCalls;
use super::order::{IssueOrder, NO_CALL};
use crate::graph::{EventId, KernelId, Label, Stream, StreamOp};
use crate::trace::recording::{NodeWork, RankPart};

/// What a stream is for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Use {
    Queue(u16),
    /// A communicator's messages, which hold up no other's.
    Receiving(u32),
    /// A communicator, and a track of its calls. They stay on the stream that had the first.
    Calling(u32, u16),
}

#[derive(Default)]
struct Draft {
    name: (&'static str, Option<u32>),
    ops: Vec<StreamOp>,
    /// After how many of its ops it signals what.
    signals: Vec<(u32, EventId)>,
}

pub(super) fn of(
    part: &RankPart,
    order: &IssueOrder,
    calls: &LinkedCalls,
    waiting: Label,
    kernel: &mut dyn FnMut(Label, Time) -> KernelId,
) -> Vec<Stream> {
    let awaited = Lists::new(part.nodes.len(), |add| part.dependencies.iter().for_each(|&[a, b]| add(a, b)));
    let (mut drafts, mut uses) = (Vec::<Draft>::new(), FxHashMap::default());
    // Of each node that is dealt: its stream, and the ops there up to its end.
    let (mut ends, mut latest) = (vec![(0u32, 0u32); part.nodes.len()], vec![None; part.queues.len()]);
    // By a stream and one that it waits for: their event, and how far it has waited.
    let (mut events, mut received, mut needs) = (FxHashMap::default(), FxHashMap::default(), Vec::new());
    for &index in &order.nodes {
        let (node, (call, count)) = (part.nodes[index as usize], order.calls[index as usize]);
        let (queue, communicator) =
            (part.queues[usize::from(node.queue)], calls.all.get(call as usize).map(|call| call.communicator));
        let (own, name) = match (node.work, communicator) {
            (NodeWork::Receive, pair) => (
                Use::Receiving(pair.unwrap_or(NO_CALL)),
                ("receiving from rank", Some(node.with).filter(|&it| it != u32::MAX)),
            ),
            _ => (Use::Queue(node.queue), (queue.name, queue.number)),
        };
        let mut stream = *uses.entry(own).or_insert_with(|| {
            drafts.push(Draft { name, ..Draft::default() });
            drafts.len() as u32 - 1
        });
        if let (NodeWork::Collective(_), Some(communicator)) = (node.work, communicator) {
            stream = *uses.entry(Use::Calling(communicator, calls.tracks[call as usize])).or_insert(stream);
        }

        let further = match node.work {
            // A message to oneself is its send's end.
            NodeWork::Receive => (call == NO_CALL).then_some(count),
            _ => latest[usize::from(node.queue)].replace(index),
        };
        let earlier = awaited.of(index).iter().copied().chain(further);
        needs.extend(earlier.map(|it| ends[it as usize]).filter(|it| it.0 != stream));
        needs.sort_unstable();
        for (other, end) in needs.drain(..).rev() {
            let next = events.len() as EventId;
            let (event, waited) = events.entry((stream, other)).or_insert((next, 0));
            if end > *waited {
                *waited = end;
                drafts[other as usize].signals.push((end, *event));
                drafts[stream as usize].ops.push(StreamOp::Wait(*event, waiting));
            }
        }
        let ops = &mut drafts[stream as usize].ops;
        match node.work {
            NodeWork::Compute => {
                ops.extend((node.amount > 0).then(|| StreamOp::Compute(kernel(node.label, Time::from_ps(node.amount)))))
            }
            _ if call == NO_CALL => {}
            NodeWork::Collective(_) => ops.push(StreamOp::Collective(call)),
            NodeWork::Send => ops.push(StreamOp::Send(call)),
            NodeWork::Receive => {
                // Messages come in order, so one that is received early takes those before it along.
                let so_far = received.entry(call).or_insert(0);
                ops.extend((*so_far..count).map(|_| StreamOp::Receive(call)));
                *so_far = count.max(*so_far);
            }
        }
        ends[index as usize] = (stream, ops.len() as u32);
    }
    drafts.into_iter().map(Draft::finish).collect()
}

impl Draft {
    fn finish(mut self) -> Stream {
        self.signals.sort_unstable();
        let (mut ops, mut done) = (Vec::with_capacity(self.ops.len() + self.signals.len()), 0);
        for (end, event) in self.signals {
            ops.extend(&self.ops[done..end as usize]);
            ops.push(StreamOp::Signal(event));
            done = end as usize;
        }
        ops.extend(&self.ops[done..]);
        Stream::new(self.name.0, self.name.1, ops)
    }
}
