//! Folding: simulating one member of each class of lanes, connections and resources that behave alike.
//!
//! The program is seen as a graph. Lanes are coloured by code, connections by their constants and ports, resources
//! by capacity. Once the colours are stable under refinement, members of a class are in the same state for all time.

use collsim_base::Lists;
use collsim_base::refine::{edge, paint, refine};

use crate::ids::NONE;
use crate::program::{Crossing, LaneEntry, Port, Program, Wire, slice};
use crate::{Abort, Activity, Awaited, Ending};

pub(crate) struct Folded {
    pub program: Program,
    /// The original that each lane, connection and resource stands for.
    lanes: Vec<u32>,
    wires: Vec<u32>,
    resources: Vec<u32>,
}

/// Where each kind of vertex starts; lanes come first.
#[derive(Clone, Copy)]
struct Numbering {
    wires: u32,
    resources: u32,
    barriers: u32,
    end: u32,
}

impl Folded {
    /// `None` where it would not help.
    pub fn of(program: &Program) -> Option<Self> {
        let dangling = program.wires.iter().any(|wire| wire.sender == NONE || wire.receiver == NONE);
        if dangling || program.meters > 0 || !program.reuses_connections() {
            return None;
        }
        let wires = program.lanes.len() as u32;
        let resources = wires + program.wires.len() as u32;
        let barriers = resources + program.capacities.len() as u32;
        let at = Numbering { wires, resources, barriers, end: barriers + program.barriers };
        // A connection's edges are its two lanes and then its hops. A resource feels their weights.
        let weight = |vertex: u32, index: usize| {
            let wire = program.wires.get(vertex.wrapping_sub(at.wires) as usize).filter(|_| index >= 2);
            wire.map_or(1, |wire| slice(&program.hops, &wire.hops)[index - 2].weight)
        };
        let mut folded_id = match program.whole {
            1 => refine(colours(program), &edges(program, at), |_, _| 1),
            _ => refine(colours(program), &edges(program, at), weight),
        };

        // Each class is stood for by its first member, and numbered within its kind.
        let mut number = vec![NONE; folded_id.len()];
        let [lanes, wires, resources, barriers] =
            [0..at.wires, at.wires..at.resources, at.resources..at.barriers, at.barriers..at.end].map(|kind| {
                let mut originals = Vec::new();
                for (original, class) in (0..).zip(&mut folded_id[kind.start as usize..kind.end as usize]) {
                    if number[*class as usize] == NONE {
                        number[*class as usize] = originals.len() as u32;
                        originals.push(original);
                    }
                    *class = number[*class as usize];
                }
                originals
            });
        if lanes.len() == program.lanes.len() {
            return None;
        }
        let (ops, code_flows) = (program.ops.clone(), program.code_flows.clone());
        let (barriers, whole) = (barriers.len() as u32, program.whole);
        let quotient = Program { ops, code_flows, barriers, whole, ..Program::default() };
        let mut folded = Self { program: quotient, lanes, wires, resources };
        folded.copy_lanes(program, at, &folded_id);
        folded.copy_wires(program, at, &folded_id)?;
        Some(folded)
    }

    fn copy_lanes(&mut self, original: &Program, at: Numbering, folded_id: &[u32]) {
        let Program { lanes, ports, .. } = &mut self.program;
        for lane in self.lanes.iter().map(|&lane| &original.lanes[lane as usize]) {
            let start = ports.len() as u32;
            ports.extend(slice(&original.ports, &lane.ports).iter().map(|port| match *port {
                Port::Out(wire) => Port::Out(folded_id[(at.wires + wire) as usize]),
                Port::In(wire) => Port::In(folded_id[(at.wires + wire) as usize]),
            }));
            let barrier = if lane.barrier == NONE { NONE } else { folded_id[(at.barriers + lane.barrier) as usize] };
            lanes.push(LaneEntry { code: lane.code, ports: start..ports.len() as u32, barrier });
        }
    }

    /// `None` if a weight would overflow.
    fn copy_wires(&mut self, original: &Program, at: Numbering, folded_id: &[u32]) -> Option<()> {
        self.program.capacities = self.resources.iter().map(|&it| original.capacities[it as usize]).collect();
        // A flow weighs on a resource as much as all the flows of its class that cross that one resource.
        let mut crossings = Vec::new();
        for (wire, &class) in original.wires.iter().zip(&folded_id[at.wires as usize..]) {
            for hop in slice(&original.hops, &wire.hops) {
                let resource = folded_id[(at.resources + hop.resource) as usize];
                if self.resources[resource as usize] == hop.resource {
                    crossings.push((class, resource, hop.weight));
                }
            }
        }
        crossings.sort_unstable();
        let mut crossings = crossings.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)).peekable();
        let Program { wires, hops, .. } = &mut self.program;
        for (wire, id) in self.wires.iter().map(|&wire| &original.wires[wire as usize]).zip(0..) {
            let start = hops.len() as u32;
            while let Some(equal) = crossings.next_if(|equal| equal[0].0 == id) {
                let weight = equal.iter().try_fold(0u32, |sum, crossing| sum.checked_add(crossing.2))?;
                hops.push(Crossing { resource: equal[0].1, weight });
            }
            let (sender, receiver) = (folded_id[wire.sender as usize], folded_id[wire.receiver as usize]);
            wires.push(Wire { connection: wire.connection, sender, receiver, hops: start..hops.len() as u32 });
        }
        Some(())
    }

    /// Restates a result of the folded program in the original's ids.
    pub fn unfold(&self, mut result: Result<Ending, Abort>) -> Result<Ending, Abort> {
        let restate = |originals: &[u32], id: &mut u32| *id = originals[*id as usize];
        match &mut result {
            Ok(outcome) => outcome.critical_path.iter_mut().for_each(|stretch| match &mut stretch.activity {
                Activity::Pause { lane, .. } => restate(&self.lanes, lane),
                Activity::Latency(connection) => restate(&self.wires, connection),
                Activity::Transfer { connection, bottleneck, .. } => {
                    restate(&self.wires, connection);
                    bottleneck.iter_mut().for_each(|resource| restate(&self.resources, resource));
                }
            }),
            Err(Abort::Stuck(waiters)) => waiters.iter_mut().for_each(|waiter| {
                restate(&self.lanes, &mut waiter.lane);
                if let Awaited::Message(connection) | Awaited::Slot(connection) = &mut waiter.awaits {
                    restate(&self.wires, connection);
                }
            }),
            Err(_) => {}
        }
        result
    }
}

fn edges(program: &Program, at: Numbering) -> Lists {
    Lists::new(at.end as usize, |add| {
        let mut join = |a: u32, b: u32, double: bool| {
            add(a, edge(b, double));
            add(b, edge(a, double));
        };
        for (wire, id) in program.wires.iter().zip(at.wires..) {
            // Counting one end double tells the sender's class from the receiver's.
            join(id, wire.sender, false);
            join(id, wire.receiver, true);
            slice(&program.hops, &wire.hops).iter().for_each(|hop| join(id, at.resources + hop.resource, false));
        }
        for (lane, id) in program.lanes.iter().zip(0..).filter(|(lane, _)| lane.barrier != NONE) {
            join(id, at.barriers + lane.barrier, false);
        }
    })
}

fn colours(program: &Program) -> Vec<u32> {
    let mut port_numbers = vec![[0u32; 2]; program.wires.len()];
    for lane in &program.lanes {
        for (port, number) in slice(&program.ports, &lane.ports).iter().zip(0..) {
            match *port {
                Port::Out(wire) => port_numbers[wire as usize][0] = number,
                Port::In(wire) => port_numbers[wire as usize][1] = number,
            }
        }
    }
    let mut colours = Vec::new();
    paint(&mut colours, program.lanes.iter().map(|lane| lane.code));
    paint(&mut colours, program.wires.iter().map(|wire| wire.connection).zip(port_numbers));
    paint(&mut colours, program.capacities.iter());
    paint(&mut colours, (0..program.barriers).map(|_| ()));
    colours
}
