//! A message's life on its connection: waiting its turn, leaving, arriving.

use std::collections::VecDeque;

use super::state::{Engine, WireState};
use crate::code::Instruction;
use crate::ids::{ConnectionId, NONE};
use crate::journal::{Mark, ORIGIN};
use crate::network::{Message, Network};
use crate::program::Delivery;
use crate::queue::EventKind;

impl<N: Network> Engine<'_, N> {
    /// Hands a message to a connection. False if it has left already.
    #[inline]
    pub(super) fn submit(&mut self, id: ConnectionId, bytes: u64, cause: Mark) -> bool {
        self.flows += 1;
        let wire = &mut self.wires[id as usize];
        if !wire.busy {
            return self.begin_message(id, bytes, cause);
        }
        if wire.backlog == NONE {
            wire.backlog = self.backlogs.len() as u32;
            self.backlogs.push(VecDeque::new());
        }
        self.backlogs[wire.backlog as usize].push_back(bytes);
        true
    }

    #[inline(always)]
    fn begin_message(&mut self, id: ConnectionId, bytes: u64, cause: Mark) -> bool {
        let WireState { handle, delivery, .. } = self.wires[id as usize];
        let instant = (bytes == 0 && !self.network.tells_arrivals(handle)) || self.network.is_instant(handle);
        if instant || delivery == Delivery::Streamed {
            self.deliver(id, cause);
        }
        if instant {
            return false;
        }
        self.wires[id as usize].busy = true;
        if let Some(journal) = &mut self.journal {
            journal.flow_begins(id, cause);
        }
        self.network.send(Message { connection: id, handle, bytes }, &mut self.queue, self.journal.as_mut());
        true
    }

    /// Once its last byte has left.
    #[inline]
    pub(super) fn end_message(&mut self, id: ConnectionId) {
        let (wire, now) = (&mut self.wires[id as usize], self.queue.now());
        (wire.busy, self.flows_ended) = (false, self.flows_ended + 1);
        let cause = self.journal.as_mut().map_or(ORIGIN, |journal| journal.flow_changes(id, now, None));
        let WireState { sender, delivery, backlog, handle, .. } = *wire;
        match (delivery, self.network.tells_arrivals(handle), &mut self.journal) {
            (Delivery::Streamed, ..) | (_, true, None) => {}
            (_, true, Some(journal)) => journal.takes_off(id, cause),
            (_, false, _) => self.deliver(id, cause),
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
        while self.backlogs[backlog as usize].pop_front().is_some_and(|bytes| !self.begin_message(id, bytes, cause)) {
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
            if let Instruction::Pause { time, .. } = self.program.ops[*next as usize + 1] {
                (*next, wire.receiver_waits) = (*next + 2, false);
                self.queue.push(arrival.saturating_add(time.ps()), EventKind::Wake, wire.receiver, cause);
                return self.free_slot(id, arrival, cause);
            }
        }
        wire.under_way = wire.under_way.saturating_add(1);
        self.queue.push(arrival, EventKind::Arrive, id, cause);
    }

    /// The network says that a message has arrived. One that is streamed has been delivered with its first byte.
    pub(super) fn land(&mut self, id: ConnectionId) {
        let (WireState { handle, delivery, .. }, now) = (self.wires[id as usize], self.queue.now());
        if delivery != Delivery::Streamed {
            let cause = self.journal.as_mut().map_or(ORIGIN, |journal| self.network.note_landing(handle, now, journal));
            let under_way = &mut self.wires[id as usize].under_way;
            *under_way = under_way.saturating_add(1);
            self.queue.push(now, EventKind::Arrive, id, cause);
        }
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
            self.queue.push(due, EventKind::SlotFreed, id, cause);
        } else {
            wire.slot_due = due;
        }
    }
}
