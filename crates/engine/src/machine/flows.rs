//! A message's life on its connection: waiting its turn, leaving as a flow, arriving.

use std::collections::VecDeque;

use collsim_base::Bandwidth;

use super::Machine;
use super::pace::Pace;
use crate::bundles::BundleId;
use crate::code::Op;
use crate::journal::{Activity, Mark, ORIGIN};
use crate::program::{ConnectionId, Delivery, LaneId, NONE, Wire};
use crate::queue::Kind;

/// A connection's constants and state, together because every event needs both. Sentinels keep it small.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct WireState {
    pub latency: u64,
    pub sender: LaneId,
    pub receiver: LaneId,
    pub bundle: BundleId,
    pub delivery: Delivery,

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
    /// It has a flow.
    busy: bool,
}

impl WireState {
    pub fn new((wire, bundle): (&Wire, BundleId)) -> Self {
        Self {
            latency: wire.connection.latency.ps(),
            sender: wire.sender,
            receiver: wire.receiver,
            bundle,
            delivery: wire.connection.delivery,
            under_way: 0,
            sender_waits: false,
            receiver_waits: false,
            free_slots: wire.connection.slots.map_or(u16::MAX, |slots| slots.get().min(u16::MAX - 1)),
            slot_due: 0,
            arrived: 0,
            backlog: NONE,
            busy: false,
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

    #[inline(always)]
    fn begin_flow(&mut self, id: ConnectionId, bytes: u64, cause: Mark) -> bool {
        let (WireState { bundle, delivery, .. }, now) = (self.wires[id as usize], self.queue.now());
        let Pace { shares, rate, .. } = self.paces.of_bundle[bundle as usize];
        let instant = bytes == 0 || (!shares && rate == Bandwidth::UNLIMITED.bytes_per_second());
        if instant || delivery == Delivery::Streamed {
            self.deliver(id, cause);
        }
        if instant {
            return false;
        }
        self.wires[id as usize].busy = true;
        self.paces.join(bundle, id, bytes, now);
        if shares {
            self.solver.add(bundle);
        } else {
            self.queue.push(self.paces.of_bundle[bundle as usize].finish, Kind::Leave, bundle, ORIGIN);
        }
        if let Some(journal) = &mut self.journal {
            journal.flow_begins(id, cause);
            let rate = Bandwidth::from_bytes_per_second(rate);
            journal.flow_changes(id, now, Some(Activity::Transfer { connection: id, rate, bottleneck: None }));
        }
        true
    }

    /// Ends the flows of a bundle whose last byte has left.
    #[inline]
    pub(super) fn end_flows(&mut self, bundle: BundleId) {
        while let Some(id) = self.paces.retire(bundle, self.queue.now()) {
            let shares = self.paces.of_bundle[bundle as usize].shares;
            if shares {
                self.solver.remove(bundle);
            }
            self.end_flow(id);
            if !shares {
                break;
            }
        }
    }

    #[inline]
    fn end_flow(&mut self, id: ConnectionId) {
        let (wire, now) = (&mut self.wires[id as usize], self.queue.now());
        (wire.busy, self.flows_ended) = (false, self.flows_ended + 1);
        let cause = self.journal.as_mut().map_or(ORIGIN, |journal| journal.flow_changes(id, now, None));
        let WireState { sender, delivery, backlog, .. } = *wire;
        if delivery != Delivery::Streamed {
            self.deliver(id, cause);
        }
        let left = 1 + if backlog == NONE { 0 } else { self.take_from_backlog(id, backlog, cause) };
        if delivery != Delivery::Offloaded {
            let lane = &mut self.lanes[sender as usize];
            lane.unsent -= left;
            if lane.unsent == 0 && lane.flushing {
                self.resume(sender, cause);
            }
        }
    }

    /// Starts the next flow of a connection, and counts the messages before it that leave at once.
    #[inline(never)]
    fn take_from_backlog(&mut self, id: ConnectionId, backlog: u32, cause: Mark) -> u32 {
        let mut left = 0;
        while self.backlogs[backlog as usize].pop_front().is_some_and(|bytes| !self.begin_flow(id, bytes, cause)) {
            left += 1;
        }
        left
    }

    /// Has a message arrive one latency from now. A lane that waits for it only to pause needs no event for that.
    #[inline(always)]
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

    /// Once an instant: gives every bundle its fair rate, and plans its next end anew if that changed.
    #[inline]
    pub(super) fn pace_flows(&mut self) {
        self.solver.settle();
        let now = self.queue.now();
        while let Some(bundle) = self.solver.next_affected() {
            let (pace, (rate, bottleneck)) = (&mut self.paces.of_bundle[bundle as usize], self.solver.rate(bundle));
            let rate = rate.max(1);
            if rate == pace.rate || pace.leader == NONE {
                continue;
            }
            pace.set_rate(rate, now);
            match bottleneck {
                Some(resource) if pace.finish < u64::MAX => self.alarms.ring_by(resource, pace.finish),
                _ => self.queue.push(pace.finish, Kind::Leave, bundle, ORIGIN),
            }
            if let Some(journal) = &mut self.journal {
                let (connection, rate) = (pace.leader, Bandwidth::from_bytes_per_second(rate));
                journal.flow_changes(connection, now, Some(Activity::Transfer { connection, rate, bottleneck }));
            }
        }
        self.queue_alarms();
    }
}
