//! The engine's input: lanes, the connections between them, and the resources that those cross.

use std::ops::Range;

use collsim_base::{Bandwidth, Time};
use rustc_hash::FxHashMap;

use crate::Failure;
use crate::code::{Code, MeterId, Op};
use crate::spreads::{SpreadId, Spreads};

pub type LaneId = u32;
pub type ConnectionId = u32;
pub type ResourceId = u32;
pub type BarrierId = u32;

/// Stands for an absent id, where `Option` would widen a hot array.
pub(crate) const NONE: u32 = u32::MAX;

/// One end of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Port {
    Out(ConnectionId),
    In(ConnectionId),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Delivery {
    /// A message holds its sender until its last byte has left, and arrives one latency later.
    #[default]
    Whole,
    /// As `Whole`, but the receiver may go on when the first byte arrives.
    Streamed,
    /// As `Whole`, but another agent does the sending, so the sender is not held.
    Offloaded,
}

/// How a connection carries its messages, one at a time and in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Connection {
    pub latency: Time,
    /// The rate that it never exceeds, even alone.
    pub limit: Bandwidth,
    /// How many messages may be sent and not yet received. A freed slot takes one latency to become known.
    pub slots: Option<std::num::NonZeroU16>,
    pub delivery: Delivery,
}

impl Default for Connection {
    fn default() -> Self {
        Self { latency: Time::ZERO, limit: Bandwidth::UNLIMITED, slots: None, delivery: Delivery::Whole }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Lane {
    /// Its first op.
    pub code: u32,
    pub ports: Range<u32>,
    pub barrier: BarrierId,
}

#[derive(Clone, Debug)]
pub(crate) struct Wire {
    pub connection: Connection,
    pub sender: LaneId,
    pub receiver: LaneId,
    pub hops: Range<u32>,
}

/// A resource on a route, of which a flow takes `weight` over [`Program::whole`] times its rate: less where it is spread
/// over many paths, and more where it stands for its class in a folded program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Hop {
    pub resource: ResourceId,
    pub weight: u32,
}

pub(crate) fn slice<'a, T>(items: &'a [T], range: &Range<u32>) -> &'a [T] {
    &items[range.start as usize..range.end as usize]
}

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub(crate) ops: Vec<Op>,
    /// The flows that each code sends, by its first op.
    pub(crate) code_flows: FxHashMap<u32, u64>,
    pub(crate) lanes: Vec<Lane>,
    pub(crate) ports: Vec<Port>,
    pub(crate) wires: Vec<Wire>,
    pub(crate) hops: Vec<Hop>,
    pub(crate) capacities: Vec<Bandwidth>,
    pub(crate) barriers: u32,
    pub(crate) meters: u32,
    /// The weight of a resource that carries all of one flow.
    pub(crate) whole: u32,
}

impl Program {
    pub fn has_meters(&self) -> bool {
        self.meters > 0
    }

    /// The messages of a whole run.
    pub fn flows(&self) -> u64 {
        self.lanes.iter().fold(0, |all, lane| all.saturating_add(self.code_flows[&lane.code]))
    }

    /// Whether connections carry enough flows to repay a search for those that are alike.
    pub(crate) fn reuses_connections(&self) -> bool {
        self.flows() > 2 * self.wires.len() as u64
    }

    /// The sending and the receiving lane.
    pub fn ends(&self, connection: ConnectionId) -> (LaneId, LaneId) {
        let wire = &self.wires[connection as usize];
        (wire.sender, wire.receiver)
    }

    /// In the units of weight times rate.
    pub(crate) fn capacity(&self, resource: usize) -> u128 {
        u128::from(self.capacities[resource].bytes_per_second()) * u128::from(self.whole)
    }

    /// Takes the resources that can never hold a flow back off the routes, so that they cost nothing to simulate.
    fn drop_idle_resources(&mut self) {
        let mut demand = vec![0u128; self.capacities.len()];
        for wire in &self.wires {
            for hop in slice(&self.hops, &wire.hops) {
                demand[hop.resource as usize] +=
                    u128::from(wire.connection.limit.bytes_per_second()) * u128::from(hop.weight);
            }
        }
        let is_idle: Vec<_> = (0..demand.len()).map(|resource| demand[resource] <= self.capacity(resource)).collect();
        if !is_idle.contains(&true) {
            return;
        }
        let mut kept = Vec::new();
        for wire in &mut self.wires {
            let start = kept.len() as u32;
            kept.extend(slice(&self.hops, &wire.hops).iter().filter(|hop| !is_idle[hop.resource as usize]));
            wire.hops = start..kept.len() as u32;
        }
        self.hops = kept;
    }
}

#[derive(Debug, Default)]
pub struct ProgramBuilder {
    program: Program,
    known_codes: FxHashMap<Vec<Op>, u32>,
    too_deep: bool,
    spreads: Spreads,
}

impl ProgramBuilder {
    /// Growing would copy each list several times, and leave it up to twice as large as it needs to be.
    pub fn with_room_for(connections: usize) -> Self {
        let (wires, ports, hops) =
            (Vec::with_capacity(connections), Vec::with_capacity(2 * connections), Vec::with_capacity(2 * connections));
        Self { program: Program { wires, ports, hops, ..Program::default() }, ..Self::default() }
    }

    pub fn resource(&mut self, capacity: Bandwidth) -> ResourceId {
        self.program.capacities.push(capacity);
        self.program.capacities.len() as u32 - 1
    }

    pub fn barrier(&mut self) -> BarrierId {
        self.program.barriers += 1;
        self.program.barriers - 1
    }

    pub fn meter(&mut self) -> MeterId {
        self.program.meters += 1;
        self.program.meters - 1
    }

    /// A connection that costs nothing until it is given a [route](Self::route).
    pub fn connection(&mut self) -> ConnectionId {
        let wire = Wire { connection: Connection::default(), sender: NONE, receiver: NONE, hops: 0..0 };
        self.program.wires.push(wire);
        self.program.wires.len() as u32 - 1
    }

    /// `route` names no resource twice.
    pub fn route(&mut self, id: ConnectionId, connection: Connection, route: &[ResourceId]) {
        let Program { wires, hops, capacities, .. } = &mut self.program;
        let limit = route.iter().map(|&resource| capacities[resource as usize]).fold(connection.limit, Ord::min);
        let start = hops.len() as u32;
        hops.extend(route.iter().map(|&resource| Hop { resource, weight: 1 }));
        let wire = &mut wires[id as usize];
        (wire.connection, wire.hops) = (Connection { limit, ..connection }, start..hops.len() as u32);
    }

    /// A part of a route over which flows are spread, with the share of their bytes that each resource carries.
    pub fn spread(&mut self, shares: impl Iterator<Item = (ResourceId, f64)>) -> SpreadId {
        self.spreads.add(shares)
    }

    /// Adds `spread` to the route of a connection, which has none of its resources yet.
    pub fn route_over(&mut self, id: ConnectionId, spread: SpreadId) {
        self.spreads.uses.push((id, spread));
    }

    /// The resources on all routes so far, and in all spreads.
    pub fn hops(&self) -> u64 {
        (self.program.hops.len() + self.spreads.hops() + self.spreads.uses.len()) as u64
    }

    /// Each end of a connection belongs to at most one lane.
    pub fn lane(&mut self, code: &Code, ports: &[Port], barrier: Option<BarrierId>) -> LaneId {
        self.too_deep |= code.too_deep;
        let program = &mut self.program;
        let known = (program.meters == 0).then(|| self.known_codes.get(code.ops.as_slice()));
        let first_op = known.flatten().copied().unwrap_or_else(|| {
            let first_op = program.ops.len() as u32;
            program.ops.extend(code.ops.iter().chain(&[Op::Halt]));
            program.code_flows.insert(first_op, code.flows);
            // Lanes with meters are all different, and a copy of each would double their room.
            if program.meters == 0 {
                self.known_codes.insert(code.ops.clone(), first_op);
            }
            first_op
        });
        let (id, start) = (program.lanes.len() as u32, program.ports.len() as u32);
        for &port in ports {
            match port {
                Port::Out(connection) => program.wires[connection as usize].sender = id,
                Port::In(connection) => program.wires[connection as usize].receiver = id,
            }
        }
        program.ports.extend(ports);
        let ports = start..program.ports.len() as u32;
        program.lanes.push(Lane { code: first_op, ports, barrier: barrier.unwrap_or(NONE) });
        id
    }

    pub fn finish(self) -> Result<Program, Failure> {
        self.finish_within(u32::MAX.into())
    }

    /// Unless the routes would cross more than `max_hops` resources in all.
    pub fn finish_within(mut self, max_hops: u64) -> Result<Program, Failure> {
        if self.too_deep {
            return Err(Failure::LoopsTooDeep);
        }
        self.spreads.lay(&mut self.program, max_hops.min(u32::MAX.into()))?;
        self.program.drop_idle_resources();
        Ok(self.program)
    }
}
