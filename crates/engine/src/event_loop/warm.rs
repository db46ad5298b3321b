//! Fetching the state that the next events will need, all at once.
//!
//! In a large run nearly every event misses the cache several times, each miss waiting for the one before. Asking
//! for the same places for a batch of events, one indirection at a time, lets the misses overlap.

use super::state::{Engine, Upcoming};
use crate::code::Instruction;
use crate::network::Network;
use crate::prefetch::prefetch;
use crate::queue::EventKind;

/// The most connections fetched for a lane. Few of a tree's have more.
const PORTS: usize = 3;

impl<N: Network> Engine<'_, N> {
    pub(super) fn warm_up(&mut self) {
        let Upcoming { lanes, wires, of_network } = &mut self.upcoming;
        let mut horizon = 0;
        for event in self.queue.take_upcoming() {
            horizon = event.time.max(horizon);
            match event.kind() {
                EventKind::Wake => lanes.push(event.subject()),
                EventKind::Leave | EventKind::Alarm => of_network.push(event),
                EventKind::Arrive | EventKind::SlotFreed => wires.push(event.subject()),
                EventKind::Sent | EventKind::Land | EventKind::Turn => {}
            }
        }
        prefetch(lanes.iter().map(|&lane| &self.lanes[lane as usize]));
        prefetch(wires.iter().map(|&wire| &self.wires[wire as usize]));
        let arriving = wires.len();
        self.network.warm_up_ends(of_network, horizon, wires);
        of_network.clear();
        prefetch(wires[arriving..].iter().map(|&wire| &self.wires[wire as usize]));

        // Lanes that end a pause go on to send; those that are woken by a connection, mostly to pause.
        let senders = lanes.len();
        let ending = wires.drain(arriving..).map(|wire| &self.wires[wire as usize]);
        lanes.extend(ending.flat_map(|wire| [wire.sender, wire.receiver]));
        for wire in wires.drain(..).map(|wire| &self.wires[wire as usize]) {
            if wire.receiver_waits || wire.sender_waits {
                lanes.push(if wire.receiver_waits { wire.receiver } else { wire.sender });
            }
        }
        let ports = |&lane: &u32| self.ports.iter().skip(self.lanes[lane as usize].ports as usize).take(PORTS);
        prefetch(lanes[senders..].iter().map(|&lane| &self.lanes[lane as usize]));
        prefetch(lanes.iter().flat_map(|lane| ports(lane).next()));
        for lane in &*lanes {
            prefetch(ports(lane).map(|&wire| &self.wires[wire as usize]));
        }
        for lane in lanes.drain(..).take(senders).map(|lane| &self.lanes[lane as usize]) {
            if let Instruction::Start { port, .. } = self.program.ops[lane.next as usize] {
                wires.push(self.ports[(lane.ports + port) as usize]);
            }
        }
        self.network.warm_up_starts(wires.drain(..).map(|wire| self.wires[wire as usize].handle));
    }
}
