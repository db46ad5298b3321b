//! Fetching the state that the next events will need, all at once.
//!
//! In a large run nearly every event misses the cache several times, each miss waiting for the one before. Asking
//! for the same places for a batch of events, one level of indirection at a time, lets the misses overlap.

use super::Machine;
use crate::code::Op;
use crate::prefetch::prefetch;
use crate::queue::Kind;

/// Connections from which a run outgrows the cache.
pub(super) const LARGE: usize = 8000;

/// The most connections fetched for a lane. Few of a tree's have more.
const PORTS: usize = 3;

#[derive(Default)]
pub(super) struct Batch {
    lanes: Vec<u32>,
    wires: Vec<u32>,
    /// Those on which a flow may start or end.
    bundles: Vec<u32>,
    resources: Vec<u32>,
}

impl Machine<'_> {
    pub(super) fn warm_up(&mut self) {
        let Batch { lanes, wires, bundles, resources } = &mut self.batch;
        let mut horizon = 0;
        for event in self.queue.take_upcoming() {
            horizon = event.time.max(horizon);
            match event.kind() {
                Kind::Wake => lanes.push(event.subject()),
                Kind::Alarm => resources.push(event.subject()),
                Kind::Leave => bundles.push(event.subject()),
                Kind::Arrive | Kind::SlotFreed => wires.push(event.subject()),
            }
        }
        self.alarms.warm_up(resources);
        prefetch(lanes.iter().map(|&lane| &self.lanes[lane as usize]));
        prefetch(wires.iter().map(|&wire| &self.wires[wire as usize]));
        self.solver.warm_up_resources(resources);
        resources.drain(..).for_each(|resource| self.solver.for_bundles_on(resource, |bundle| bundles.push(bundle)));
        prefetch(bundles.iter().map(|&bundle| &self.paces.of_bundle[bundle as usize]));
        let paces = bundles.iter().map(|&bundle| &self.paces.of_bundle[bundle as usize]);
        let arriving = wires.len();
        wires.extend(paces.filter(|pace| pace.finish <= horizon).map(|pace| pace.leader));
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
            if let Op::Start { port, .. } = self.program.ops[lane.next as usize] {
                wires.push(self.ports[(lane.ports + port) as usize]);
            }
        }
        bundles.extend(wires.drain(..).map(|wire| self.wires[wire as usize].bundle));
        prefetch(bundles.iter().map(|&bundle| &self.paces.of_bundle[bundle as usize]));
        self.paces.warm_up_followers(bundles);
        self.solver.warm_up_routes(bundles);
    }
}
