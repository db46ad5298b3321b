//! A message's life on its connection: waiting its turn, leaving as a flow, arriving.

use std::collections::VecDeque;

use collsim_units::{Bandwidth, PS_PER_SECOND};

use super::Machine;
use crate::code::Op;
use crate::journal::{Activity, Mark, ORIGIN};
use crate::program::{ConnectionId, Delivery, LaneId, NONE, Wire};
use crate::queue::Kind;

/// A connection's constants and state, together because every event needs both.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(align(64))]
pub(super) struct WireState {
    pub latency: u64,
    pub sender: LaneId,
    pub receiver: LaneId,
    pub delivery: Delivery,
    /// Its route has a resource that it may have to share. If not, `rate` never changes.
    shares: bool,

    pub sender_waits: bool,
    pub receiver_waits: bool,
    /// `u16::MAX` if it has no slots.
    pub free_slots: u16,
    /// When one more slot comes free, or zero. Few senders wait for it, so it gets an event only if this one does.
    pub slot_due: u64,
    /// Messages that have an event for their arrival. The count sticks at its top.
    pub under_way: u8,
    /// Messages that have arrived and are not yet received.
    pub arrived: u32,
    backlog: u32,

    pub busy: bool,
    /// Zero for a flow that the solver has not yet seen.
    rate: u64,
    pub finish: u64,
    /// The work (bytes times 10^12) by which `finish` was rounded up; before the first rate, the bytes to send.
    slack: u64,
}

impl WireState {
    pub fn new(wire: &Wire) -> Self {
        let shares = !wire.hops.is_empty();
        Self {
            latency: wire.connection.latency.ps(),
            sender: wire.sender,
            receiver: wire.receiver,
            delivery: wire.connection.delivery,
            under_way: 0,
            shares,
            sender_waits: false,
            receiver_waits: false,
            free_slots: wire.connection.slots.map_or(u16::MAX, |slots| slots.get().min(u16::MAX - 1)),
            slot_due: 0,
            arrived: 0,
            backlog: NONE,
            busy: false,
            rate: if shares { 0 } else { wire.connection.limit.bytes_per_second() },
            finish: 0,
            slack: 0,
        }
    }

    pub fn has_slots(&self) -> bool {
        self.free_slots != u16::MAX
    }

    #[inline]
    pub fn collect_slot(&mut self, now: u64) {
        if (1..=now).contains(&self.slot_due) {
            (self.free_slots, self.slot_due) = (self.free_slots + 1, 0);
        }
    }

    /// Plans the end of `work` at the present rate, rounding up.
    #[inline]
    fn plan(&mut self, work: u128, now: u64) {
        let duration = match u64::try_from(work) {
            Ok(work) => work.div_ceil(self.rate),
            Err(_) => work.div_ceil(self.rate.into()).try_into().unwrap_or(u64::MAX),
        };
        self.slack = (u128::from(duration) * u128::from(self.rate)).wrapping_sub(work) as u64;
        self.finish = now.saturating_add(duration);
    }

    fn work_left(&self, now: u64) -> u128 {
        match self.rate {
            0 => work(self.slack),
            rate => (u128::from(rate) * u128::from(self.finish - now)).saturating_sub(self.slack.into()),
        }
    }
}

fn work(bytes: u64) -> u128 {
    u128::from(bytes) * u128::from(PS_PER_SECOND)
}

impl Machine<'_> {
    /// Hands a message to a connection. False if it has left already.
    #[inline]
    pub(super) fn submit(&mut self, id: ConnectionId, bytes: u64, cause: Mark) -> bool {
        self.flows += 1;
        let wire = &mut self.wires[id as usize];
        if !wire.busy {
            return self.begin_flow(id, bytes, cause);
        }
        if wire.backlog == NONE {
            wire.backlog = self.backlogs.len() as u32;
            self.backlogs.push(VecDeque::new());
        }
        self.backlogs[wire.backlog as usize].push_back(bytes);
        true
    }

    #[inline]
    fn begin_flow(&mut self, id: ConnectionId, bytes: u64, cause: Mark) -> bool {
        let (wire, now) = (&mut self.wires[id as usize], self.queue.now());
        let instant = bytes == 0 || wire.rate == Bandwidth::UNLIMITED.bytes_per_second();
        if instant || wire.delivery == Delivery::Streamed {
            self.deliver(id, cause);
        }
        if instant {
            return false;
        }
        let wire = &mut self.wires[id as usize];
        wire.busy = true;
        if wire.shares {
            (wire.slack, wire.finish) = (bytes, u64::MAX);
            self.solver.add(id);
        } else {
            wire.plan(work(bytes), now);
            self.queue.push(wire.finish, Kind::Leave, id, ORIGIN);
        }
        if let Some(journal) = &mut self.journal {
            journal.flow_begins(id, cause);
            let rate = Bandwidth::from_bytes_per_second(wire.rate);
            journal.flow_changes(id, now, Some(Activity::Transfer { connection: id, rate, bottleneck: None }));
        }
        true
    }

    #[inline]
    pub(super) fn flow_may_end(&mut self, id: ConnectionId) {
        let (wire, now) = (&mut self.wires[id as usize], self.queue.now());
        if !wire.busy || wire.finish != now {
            return;
        }
        (wire.busy, wire.finish, wire.slack) = (false, 0, 0);
        if wire.shares {
            wire.rate = 0;
            self.solver.remove(id);
        }
        let cause = self.journal.as_mut().map_or(ORIGIN, |journal| journal.flow_changes(id, now, None));
        let WireState { sender, delivery, backlog, .. } = *wire;
        if delivery != Delivery::Streamed {
            self.deliver(id, cause);
        }
        let mut left = 1;
        while let Some(bytes) = self.backlogs.get_mut(backlog as usize).and_then(VecDeque::pop_front) {
            if self.begin_flow(id, bytes, cause) {
                break;
            }
            left += 1;
        }
        if delivery != Delivery::Offloaded {
            let lane = &mut self.lanes[sender as usize];
            lane.unsent -= left;
            if lane.unsent == 0 && lane.flushing {
                self.resume(sender, cause);
            }
        }
    }

    /// Has a message arrive one latency from now. A lane that waits for it only to pause needs no event for that.
    #[inline]
    fn deliver(&mut self, id: ConnectionId, cause: Mark) {
        let wire = &mut self.wires[id as usize];
        let arrival = self.queue.now().saturating_add(wire.latency);
        if wire.receiver_waits && wire.under_way == 0 && self.journal.is_none() {
            let next = &mut self.lanes[wire.receiver as usize].next;
            if let Op::Pause { time, .. } = self.program.ops[*next as usize + 1] {
                (*next, wire.receiver_waits) = (*next + 2, false);
                self.queue.push(arrival.saturating_add(time.ps()), Kind::Wake, wire.receiver, cause);
                return self.free_slot(id, arrival, cause);
            }
        }
        wire.under_way = wire.under_way.saturating_add(1);
        self.queue.push(arrival, Kind::Arrive, id, cause);
    }

    /// Gives the sender back the slot of a message that is received at `received`.
    #[inline]
    pub(super) fn free_slot(&mut self, id: ConnectionId, received: u64, cause: Mark) {
        let wire = &mut self.wires[id as usize];
        if !wire.has_slots() {
            return;
        }
        wire.collect_slot(self.queue.now());
        let due = received.saturating_add(wire.latency);
        // A journal needs the event, which carries its cause.
        if wire.sender_waits || wire.slot_due > 0 || due == 0 || self.journal.is_some() {
            self.queue.push(due, Kind::SlotFreed, id, cause);
        } else {
            wire.slot_due = due;
        }
    }

    /// Once an instant: gives every flow its fair rate, and plans its end anew if that changed.
    #[inline]
    pub(super) fn pace_flows(&mut self) {
        self.solver.settle();
        let now = self.queue.now();
        while let Some(id) = self.solver.next_affected() {
            if let Some(crowd) = self.solver.crowd_ahead() {
                self.warm_up_flows(crowd);
            }
            let (wire, (rate, bottleneck)) = (&mut self.wires[id as usize], self.solver.rate(id));
            let rate = rate.max(1);
            if rate == wire.rate {
                continue;
            }
            let work = wire.work_left(now);
            wire.rate = rate;
            wire.plan(work, now);
            match bottleneck {
                Some(resource) if wire.finish < u64::MAX => self.alarms.ring_by(resource, wire.finish),
                _ => self.queue.push(wire.finish, Kind::Leave, id, ORIGIN),
            }
            if let Some(journal) = &mut self.journal {
                let rate = Bandwidth::from_bytes_per_second(rate);
                journal.flow_changes(id, now, Some(Activity::Transfer { connection: id, rate, bottleneck }));
            }
        }
        self.queue_alarms();
    }
}
