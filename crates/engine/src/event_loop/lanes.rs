//! Running a lane's code until it has to wait.

use super::state::Engine;
use crate::code::Instruction;
use crate::ids::{LaneId, NONE};
use crate::journal::Mark;
use crate::network::Network;
use crate::prefetch::prefetch;
use crate::program::Delivery;
use crate::queue::EventKind;

/// A lane with more ports goes through them in order, and so many are fetched into the cache ahead of it.
const PORTS_AHEAD: u32 = 12;

impl<N: Network> Engine<'_, N> {
    /// Behind a port of the lane whose ports start at `first`.
    #[inline(always)]
    fn connection_at(&self, first: u32, port: u32) -> u32 {
        if port >= PORTS_AHEAD {
            let ahead = self.ports.get((first + port + PORTS_AHEAD) as usize);
            prefetch(ahead.map(|&wire| &self.wires[wire as usize]).into_iter());
        }
        self.ports[(first + port) as usize]
    }

    pub(super) fn resume(&mut self, id: LaneId, cause: Mark) {
        let (now, ops) = (self.queue.now(), self.program.ops.as_slice());
        let lane = &mut self.lanes[id as usize];
        // A lane that is flushing is woken only when that is over.
        let (mut next, ports) = (lane.next + u32::from(lane.flushing), lane.ports);
        (lane.flushing, lane.at_barrier) = (false, false);
        loop {
            match ops[next as usize] {
                Instruction::Start { port, bytes, phase } => {
                    let connection = self.connection_at(ports, port);
                    let wire = &mut self.wires[connection as usize];
                    if wire.has_slots() {
                        wire.collect_slot(now);
                        if wire.free_slots == 0 {
                            if wire.slot_due > 0 {
                                self.queue.push(
                                    std::mem::take(&mut wire.slot_due),
                                    EventKind::SlotFreed,
                                    connection,
                                    cause,
                                );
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
                Instruction::Flush => {
                    let lane = &mut self.lanes[id as usize];
                    lane.flushing = lane.unsent > 0;
                    if lane.flushing {
                        break;
                    }
                }
                Instruction::Receive { port } => {
                    let connection = self.connection_at(ports, port);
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
                Instruction::Pause { time, .. } => {
                    self.queue.push(now.saturating_add(time.ps()), EventKind::Wake, id, cause);
                    next += 1;
                    break;
                }
                Instruction::Meet => {
                    self.lanes[id as usize].at_barrier = true;
                    self.gather(id, cause);
                    next += 1;
                    break;
                }
                Instruction::Enter(meter) => self.meters.enter(meter, self.time()),
                Instruction::Leave(meter) => self.meters.leave(meter, self.time()),
                Instruction::Repeat { depth, times } => self.lanes[id as usize].rounds[usize::from(depth)] = times,
                Instruction::Again { depth, body } => {
                    let rounds = &mut self.lanes[id as usize].rounds[usize::from(depth)];
                    *rounds -= 1;
                    if *rounds > 0 {
                        next -= body;
                        continue;
                    }
                }
                Instruction::Halt => {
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
            return self.queue.push(now, EventKind::Wake, lane, cause);
        }
        let (members, gathered) = (self.barrier_members.of(barrier), &mut self.gathered[barrier as usize]);
        *gathered += 1;
        if *gathered as usize == members.len() {
            *gathered = 0;
            members.iter().for_each(|&member| self.queue.push(now, EventKind::Wake, member, cause));
        }
    }
}
