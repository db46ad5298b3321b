//! Putting a program together.

use collsim_base::Bandwidth;
use rustc_hash::FxHashMap;

use crate::code::{Code, Instruction, MeterId};
use crate::ids::NONE;
use crate::program::{Connection, Crossing, LaneEntry, Port, Program, Wire};
use crate::{Abort, BarrierId, ConnectionId, LaneId, ResourceId, SpreadId};

#[derive(Debug, Default)]
pub struct ProgramBuilder {
    program: Program,
    known_codes: FxHashMap<Vec<Instruction>, u32>,
    too_deep: bool,
    spread_hops: usize,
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

    /// `route` lists its resources in order, and none twice.
    pub fn route(&mut self, id: ConnectionId, connection: Connection, route: &[ResourceId]) {
        let Program { wires, hops, capacities, .. } = &mut self.program;
        let limit = route.iter().map(|&resource| capacities[resource as usize]).fold(connection.limit, Ord::min);
        let start = hops.len() as u32;
        hops.extend(route.iter().map(|&resource| Crossing { resource, weight: 1 }));
        let wire = &mut wires[id as usize];
        (wire.connection, wire.hops) = (Connection { limit, ..connection }, start..hops.len() as u32);
    }

    /// A part of a route over which flows are spread, with the share of their bytes that each resource carries.
    pub fn spread(&mut self, shares: impl Iterator<Item = (ResourceId, f64)>) -> SpreadId {
        let shares = Vec::from_iter(shares);
        self.spread_hops += shares.len();
        self.program.spreads.push(shares);
        self.program.spreads.len() as SpreadId - 1
    }

    /// Adds `spread` to the route of a connection, after so many of its resources. It has none of those of the spread yet.
    pub fn route_over(&mut self, id: ConnectionId, spread: SpreadId, after: usize) {
        self.program.spread_uses.push((id, spread, after as u32));
    }

    /// The resources on all routes so far, and in all spreads.
    pub fn hops(&self) -> u64 {
        (self.program.hops.len() + self.spread_hops + self.program.spread_uses.len()) as u64
    }

    /// Each end of a connection belongs to at most one lane.
    pub fn lane(&mut self, code: &Code, ports: &[Port], barrier: Option<BarrierId>) -> LaneId {
        self.too_deep |= code.too_deep;
        let program = &mut self.program;
        let known = (program.meters == 0).then(|| self.known_codes.get(code.ops.as_slice()));
        let first_op = known.flatten().copied().unwrap_or_else(|| {
            let first_op = program.ops.len() as u32;
            program.ops.extend(code.ops.iter().chain(&[Instruction::Halt]));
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
        program.lanes.push(LaneEntry { code: first_op, ports, barrier: barrier.unwrap_or(NONE) });
        id
    }

    pub fn finish(self) -> Result<Program, Abort> {
        if self.too_deep { Err(Abort::LoopsTooDeep) } else { Ok(self.program) }
    }
}
