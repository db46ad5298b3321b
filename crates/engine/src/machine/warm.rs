//! Fetching the state that the next events will need, all at once.
//!
//! In a large run nearly every event misses the cache several times, each miss waiting for the one before. Reading
//! the same places for a batch of events, one level of indirection at a time, lets the misses overlap.

use super::Machine;
use crate::code::Op;
use crate::groups::touch;
use crate::program::{ConnectionId, LaneId, slice};
use crate::queue::Kind;

/// Connections from which a run outgrows the cache.
pub(super) const LARGE: usize = 8000;

#[derive(Default)]
pub(super) struct Batch {
    lanes: Vec<u32>,
    wires: Vec<u32>,
    /// Connections on which a flow may start or end.
    flows: Vec<u32>,
    resources: Vec<u32>,
}

impl Machine<'_> {
    /// For a lane that starts by sending to many peers.
    pub(super) fn warm_up_ports(&self, lane: LaneId) {
        let ports = slice(&self.ports, &self.program.lanes[lane as usize].ports);
        touch(ports.iter().map(|&wire| self.wires[wire as usize].finish));
    }

    pub(super) fn warm_up_flows(&self, flows: &[ConnectionId]) {
        touch(flows.iter().map(|&flow| self.wires[flow as usize].finish));
        self.solver.warm_up_crossings(flows);
    }

    pub(super) fn warm_up(&mut self) {
        let Batch { lanes, wires, flows, resources } = &mut self.batch;
        let mut horizon = 0;
        for event in self.queue.take_upcoming() {
            horizon = event.time.max(horizon);
            match event.kind() {
                Kind::Wake => lanes.push(event.subject()),
                Kind::Alarm => resources.push(event.subject()),
                Kind::Leave => flows.push(event.subject()),
                Kind::Arrive | Kind::SlotFreed => wires.push(event.subject()),
            }
        }
        touch(resources.iter().map(|&resource| self.alarms.queued(resource)));
        self.solver.warm_up_resources(resources);
        resources.drain(..).for_each(|resource| self.solver.for_flows_on(resource, |flow| flows.push(flow)));
        touch(wires.iter().chain(&*flows).map(|&wire| self.wires[wire as usize].finish));

        // Lanes that end a pause go on to send; those that are woken by a connection, mostly to pause.
        let senders = lanes.len();
        let ending = flows.iter().map(|&flow| &self.wires[flow as usize]).filter(|wire| wire.finish <= horizon);
        lanes.extend(ending.flat_map(|wire| [wire.sender, wire.receiver]));
        for wire in wires.drain(..).map(|wire| &self.wires[wire as usize]) {
            if wire.receiver_waits || wire.sender_waits {
                lanes.push(if wire.receiver_waits { wire.receiver } else { wire.sender });
            }
        }
        touch(
            lanes
                .iter()
                .map(|&lane| self.ports.get(self.lanes[lane as usize].ports as usize).map_or(0, |&it| it.into())),
        );
        for lane in lanes.drain(..).take(senders).map(|lane| &self.lanes[lane as usize]) {
            if let Op::Start { port, .. } = self.program.ops[lane.next as usize] {
                wires.push(self.ports[(lane.ports + port) as usize]);
            }
        }
        touch(wires.iter().map(|&wire| self.wires[wire as usize].finish));
        flows.append(wires);
        self.solver.warm_up_routes(flows);
    }
}
