//! Running a lane's code until it has to wait.

use super::Machine;
use crate::code::{MAX_DEPTH, Op};
use crate::journal::Mark;
use crate::program::{Delivery, Lane, LaneId, NONE};
use crate::queue::Kind;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(align(32))]
pub(super) struct LaneState {
    /// The op to run next.
    pub next: u32,
    pub ports: u32,
    /// Messages that hold this lane until they have left.
    pub unsent: u32,
    pub flushing: bool,
    pub at_barrier: bool,
    /// For each open loop, the rounds left, this one included.
    pub rounds: [u32; MAX_DEPTH],
}

impl LaneState {
    pub fn new(lane: &Lane) -> Self {
        let rounds = [0; MAX_DEPTH];
        Self { next: lane.code, ports: lane.ports.start, unsent: 0, flushing: false, at_barrier: false, rounds }
    }
}

impl Machine<'_> {
    pub(super) fn resume(&mut self, id: LaneId, cause: Mark) {
        let (now, ops) = (self.queue.now(), self.program.ops.as_slice());
        let lane = &mut self.lanes[id as usize];
        // A lane that is flushing is woken only when that is over.
        let (mut next, ports) = (lane.next + u32::from(lane.flushing), lane.ports);
        (lane.flushing, lane.at_barrier) = (false, false);
        loop {
            match ops[next as usize] {
                Op::Start { port, bytes, phase } => {
                    let connection = self.ports[(ports + port) as usize];
                    let wire = &mut self.wires[connection as usize];
                    if wire.has_slots() {
                        wire.collect_slot(now);
                        if wire.free_slots == 0 {
                            if wire.slot_due > 0 {
                                self.queue.push(std::mem::take(&mut wire.slot_due), Kind::SlotFreed, connection, cause);
                            }
                            wire.sender_waits = true;
                            break;
                        }
                        wire.free_slots -= 1;
                    }
                    if let Some(journal) = &mut self.journal {
                        journal.message_of(connection, phase);
                    }
                    let holds = wire.delivery != Delivery::Offloaded;
                    let held = self.submit(connection, bytes.0, cause) && holds;
                    self.lanes[id as usize].unsent += u32::from(held);
                }
                Op::Flush => {
                    let lane = &mut self.lanes[id as usize];
                    lane.flushing = lane.unsent > 0;
                    if lane.flushing {
                        break;
                    }
                }
                Op::Receive { port } => {
                    let connection = self.ports[(ports + port) as usize];
                    let wire = &mut self.wires[connection as usize];
                    if wire.arrived == 0 {
                        wire.receiver_waits = true;
                        break;
                    }
                    wire.arrived -= 1;
                    if wire.has_slots() {
                        self.free_slot(connection, now, cause);
                    }
                }
                Op::Pause { time, .. } => {
                    self.queue.push(now.saturating_add(time.ps()), Kind::Wake, id, cause);
                    next += 1;
                    break;
                }
                Op::Meet => {
                    self.lanes[id as usize].at_barrier = true;
                    self.gather(id, cause);
                    next += 1;
                    break;
                }
                Op::Enter(meter) => self.meters.enter(meter, self.time()),
                Op::Leave(meter) => self.meters.leave(meter, self.time()),
                Op::Repeat { depth, times } => self.lanes[id as usize].rounds[usize::from(depth)] = times,
                Op::Again { depth, body } => {
                    let rounds = &mut self.lanes[id as usize].rounds[usize::from(depth)];
                    *rounds -= 1;
                    if *rounds > 0 {
                        next -= body;
                        continue;
                    }
                }
                Op::Halt => {
                    self.running -= 1;
                    self.last_to_end = cause;
                    break;
                }
            }
            next += 1;
        }
        self.lanes[id as usize].next = next;
    }

    /// The last lane to reach a barrier wakes them all.
    fn gather(&mut self, lane: LaneId, cause: Mark) {
        let (barrier, now) = (self.program.lanes[lane as usize].barrier, self.queue.now());
        if barrier == NONE {
            return self.queue.push(now, Kind::Wake, lane, cause);
        }
        let (members, gathered) = (self.barrier_members.of(barrier), &mut self.gathered[barrier as usize]);
        *gathered += 1;
        if *gathered as usize == members.len() {
            *gathered = 0;
            members.iter().for_each(|&member| self.queue.push(now, Kind::Wake, member, cause));
        }
    }
}
