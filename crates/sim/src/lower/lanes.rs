//! A schedule's lanes as the engine's, with prices on their steps and routes under their connections.

use collsim_base::{Bytes, Error, Fidelity, Rank, Result};
use collsim_collectives::schedule::{Lane, Peer, Step};
use collsim_engine::{Abort, Awaited, Code, ConnectionId, Phase, Port, PortId, ProgramBuilder};
use collsim_machine::{Cost, System};

use super::ends::Ends;
use super::prices::{Bill, Prices};
use super::routes::Routes;
use super::{Batch, Pipe};
use crate::plan::Placed;
use crate::tally::Tally;
use crate::{Limits, Options};

/// What starts a call's lanes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Start {
    /// The run is this call and nothing else, so its lanes start with the run.
    AtOnce,
    /// The streams of a graph start and await them, so many `runs` in all. The lanes of `ungated` are always ready.
    ByStreams { runs: u32, ungated: Option<Rank> },
}

/// The connections on which an empty message starts a lane, and tells of its end.
#[derive(Clone, Copy)]
pub(crate) struct LaneGate {
    pub start: Option<ConnectionId>,
    pub end: ConnectionId,
}

/// What the engine's numbers stand for.
pub(crate) struct Lowered<'a> {
    pub routes: Routes<'a>,
    pub jobs: &'a [Placed<'a>],
    /// The job and actor of each lane.
    pub lanes: Vec<(u32, Rank)>,
    pub pipes: Vec<Pipe>,
    pub bill: Bill,
    pub phases: Vec<&'static str>,
    pub bytes_sent: f64,
    /// Of the lanes that streams start, with the job and the rank of each.
    pub gates: Vec<(u32, Rank, LaneGate)>,
}

struct Lowering<'a> {
    lowered: Lowered<'a>,
    builder: ProgramBuilder,
    ends: Ends,
    /// Of the present actor.
    own_lanes: u64,
    code: Code,
    ports: Vec<Port>,
    /// The rounds of the enclosing loops, multiplied up.
    runs: Vec<f64>,
}

impl<'a> Lowered<'a> {
    /// `manners` has an entry for each of the `jobs`, and `work` is that of all.
    pub fn new(
        system: &'a System,
        jobs: &'a [Placed],
        manners: &[(Batch, Start)],
        work: Tally,
        options: &Options,
    ) -> Result<(ProgramBuilder, Self)> {
        let (mut lowering, mut steps) = (Lowering::new(system, jobs, work.connections as usize, options.fidelity), 0);
        for ((job, (batch, start)), index) in jobs.iter().zip(manners).zip(0..) {
            let prices = Prices::new(system, job, batch)?;
            lowering.ends = Ends::default();
            for actor in 0..job.plan.schedule.actors() {
                let lanes = job.plan.schedule.lanes(actor);
                lowering.ends.turn_to(actor);
                lowering.own_lanes = lanes.len() as u64;
                // The next of several queued calls starts when all lanes of this one have ended.
                let barrier = (batch.simulated > 1 && lanes.len() > 1).then(|| lowering.builder.barrier());
                for lane in &lanes {
                    lowering.lane((index, actor), lane, (batch.simulated, *start), &prices, barrier)?;
                    steps += lane.steps().len() as u64;
                }
                options.proceed()?;
                let Lowered { pipes, lanes, .. } = &lowering.lowered;
                if actor % 256 == 255 {
                    options.report(work.lowering_share() * (pipes.len() as f64 / work.connections).min(1.0));
                }
                options.limits.check_built(pipes.len().max(lanes.len()), steps)?;
                let packets = lowering.lowered.routes.packets.as_ref();
                options.limits.check_hops(lowering.builder.hops() + packets.map_or(0, |it| it.net.hop_count()))?;
                options.limits.check_packets(packets.map_or(0.0, |it| it.crossings))?;
            }
        }
        Ok((lowering.builder, lowering.lowered))
    }

    pub fn error(&self, failure: Abort, limits: &Limits) -> Error {
        const SHOWN: usize = 4;
        match failure {
            Abort::Stuck(mut waiters) => {
                waiters.sort_by_key(|waiter| waiter.awaits == Awaited::Barrier);
                let waits = waiters.iter().take(SHOWN).map(|waiter| {
                    let (job, actor) = self.lanes[waiter.lane as usize];
                    let (job, pipe) = (&self.jobs[job as usize], |id: u32| self.pipes[id as usize]);
                    let awaited = match waiter.awaits {
                        Awaited::Message(id) => {
                            format!("a message from {} on channel {}", job.name(pipe(id).from), pipe(id).to.channel)
                        }
                        Awaited::Slot(id) => {
                            format!("a free slot at {} on channel {}", job.name(pipe(id).to.rank), pipe(id).to.channel)
                        }
                        Awaited::Barrier => "its other lanes".into(),
                    };
                    format!("{} waits for {awaited}", job.name(actor))
                });
                let more = if waiters.len() > SHOWN { "; and more" } else { "" };
                Error::new(format!("the schedule is stuck: {}{more}", waits.collect::<Vec<_>>().join("; ")))
                    .with_hint("`collsim verify` finds the cause")
            }
            other => limits.error(other),
        }
    }
}

impl<'a> Lowering<'a> {
    fn new(system: &'a System, jobs: &'a [Placed], connections: usize, fidelity: Fidelity) -> Self {
        let lowered = Lowered {
            routes: Routes::new(system.fabric(), fidelity),
            jobs,
            lanes: Vec::new(),
            pipes: Vec::with_capacity(connections),
            bill: Bill::default(),
            phases: vec![""],
            bytes_sent: 0.0,
            gates: Vec::new(),
        };
        let (ends, own_lanes, code, ports, runs) = Default::default();
        Self { lowered, builder: ProgramBuilder::with_room_for(connections), ends, own_lanes, code, ports, runs }
    }

    /// Of an `actor` of a `job`. By itself it runs so many `calls`.
    fn lane(
        &mut self,
        (job, actor): (u32, Rank),
        lane: &Lane,
        (calls, start): (u32, Start),
        prices: &Prices,
        barrier: Option<u32>,
    ) -> Result<()> {
        let device = self.lowered.jobs[job as usize].device(actor);
        self.code.clear();
        self.ports.clear();
        match start {
            Start::AtOnce => {
                let late = device.map(|device| self.lowered.routes.fabric.delay(device));
                self.code.repeat(calls);
                self.lowered.bill.charge(Cost::Late, late.unwrap_or_default());
                self.steps(job, actor, lane, prices)?;
                barrier.inspect(|_| _ = self.code.meet());
            }
            Start::ByStreams { runs, ungated } => {
                self.code.repeat(runs);
                let start = device.filter(|_| device != ungated).map(|_| self.gate(Port::In));
                start.inspect(|&(port, _)| _ = self.code.receive(port));
                self.steps(job, actor, lane, prices)?;
                if device.is_some() {
                    let (port, end) = self.gate(Port::Out);
                    self.code.flush().start(port, Bytes::ZERO);
                    self.lowered.gates.push((job, actor, LaneGate { start: start.map(|(_, start)| start), end }));
                }
            }
        }
        self.builder.lane(self.code.end(), &self.ports, barrier);
        self.lowered.lanes.push((job, actor));
        self.route_ports(if let Start::ByStreams { runs, .. } = start { runs } else { calls })
    }

    fn steps(&mut self, job: u32, actor: Rank, lane: &Lane, prices: &Prices) -> Result<()> {
        if lane.steps().len() > Lane::MAX_STEPS {
            return Err(Error::too_large(format!("a lane has more than {} steps", Lane::MAX_STEPS))
                .with_hint("reduce the ranks"));
        }
        let (jobs, fabric) = (self.lowered.jobs, self.lowered.routes.fabric);
        let (schedule, device) = (&jobs[job as usize].plan.schedule, jobs[job as usize].device(actor));
        device.inspect(|_| prices.start(&mut self.lowered.bill));
        let (mut runs, mut started) = (1.0, [0; 2]);
        let is_guest = jobs[job as usize].plan.nccl.is_some_and(|nccl| nccl.guest.is_some());
        let node = |actor: Rank| Some(jobs[job as usize].device(actor)? / fabric.tiers()[0].members);
        for step in lane.steps() {
            match step {
                Step::Start { to, chunks } if to.rank != actor && (is_guest || prices.has_overheads()) => {
                    let (is_far, bytes) = (node(actor) != node(to.rank), schedule.bytes(chunks));
                    prices.prepare(&mut self.lowered.bill, bytes, self.own_lanes);
                    prices.send(&mut self.lowered.bill, bytes, is_far, started);
                    started[usize::from(is_far)] += 1;
                }
                Step::Flush => started = [0; 2],
                _ => {}
            }
            if !matches!(step, Step::Work(..) | Step::Copy { .. }) {
                self.lowered.bill.pay(&mut self.code);
            }
            match step {
                Step::Start { to, chunks } => {
                    let (port, id) = self.port(job, actor, *to, true)?;
                    let (pipe, bytes) = (&mut self.lowered.pipes[id as usize], schedule.bytes(chunks));
                    let wire = jobs[job as usize].on_wire(bytes);
                    pipe.count(bytes, wire, runs);
                    if device.is_some() && to.rank != actor {
                        self.lowered.bytes_sent += runs * schedule.mean_bytes(chunks);
                    }
                    self.code.start(port, wire);
                }
                Step::Receive { from, into, add } => {
                    let (port, _) = self.port(job, actor, *from, false)?;
                    self.code.receive(port);
                    if *add && device.is_some() {
                        prices.reduce(&mut self.lowered.bill, schedule.bytes(into));
                    }
                }
                Step::Copy { into, add: true, .. } => prices.reduce(&mut self.lowered.bill, schedule.bytes(into)),
                Step::Work(work, chunks) => prices.work(&mut self.lowered.bill, *work, schedule.bytes(chunks)),
                Step::Flush => _ = self.code.flush(),
                Step::Repeat { times, .. } => {
                    self.runs.push(runs);
                    runs *= f64::from(*times);
                    self.code.repeat(*times);
                }
                Step::End => {
                    runs = self.runs.pop().unwrap_or(1.0);
                    self.code.end();
                }
                Step::Phase(name) => _ = self.code.phase(intern(&mut self.lowered.phases, *name) as Phase),
                _ => {}
            }
        }
        self.lowered.bill.pay(&mut self.code);
        Ok(())
    }

    fn gate(&mut self, end: fn(ConnectionId) -> Port) -> (PortId, ConnectionId) {
        let connection = self.builder.connection();
        self.lowered.pipes.push(Pipe::new(u32::MAX, 0, Peer::from(0)));
        self.ports.push(end(connection));
        (self.ports.len() as PortId - 1, connection)
    }

    /// The lane's port for a connection, and that connection.
    fn port(&mut self, job: u32, actor: Rank, peer: Peer, sends: bool) -> Result<(u32, u32)> {
        let (from, to) = if sends { (actor, peer) } else { (peer.rank, Peer::on(actor, peer.channel)) };
        let Lowered { pipes, lanes, jobs, .. } = &mut self.lowered;
        let end = self.ends.of(peer, sends, || {
            pipes.push(Pipe::new(job, from, to));
            self.builder.connection()
        });
        let this_lane = lanes.len() as u32;
        let (lane, port) = *end.owner.get_or_insert_with(|| {
            if sends {
                pipes[end.connection as usize].to = to;
            }
            self.ports.push(if sends { Port::Out(end.connection) } else { Port::In(end.connection) });
            (this_lane, self.ports.len() as u32 - 1)
        });
        if peer.rank >= jobs[job as usize].plan.schedule.actors() {
            return Err(Error::new(format!("rank {actor} names rank {}, which does not exist", peer.rank)));
        }
        if lane != this_lane {
            return Err(Error::new(format!("two lanes of rank {actor} share a connection with rank {}", peer.rank)));
        }
        Ok((port, end.connection))
    }

    /// Routes what the lane sends on, now that its traffic is known. A gate belongs to no job, and has no route.
    fn route_ports(&mut self, times: u32) -> Result<()> {
        for &port in &self.ports {
            if let Port::Out(id) = port {
                let pipe = &self.lowered.pipes[id as usize];
                if let Some(job) = self.lowered.jobs.get(pipe.job as usize) {
                    self.lowered.routes.lay(&mut self.builder, (id, pipe), job, times)?;
                }
            }
        }
        Ok(())
    }
}

/// The index of `item` in a short list, to which it is added if new.
fn intern<T: PartialEq>(known: &mut Vec<T>, item: T) -> usize {
    known.iter().position(|known| *known == item).unwrap_or_else(|| {
        known.push(item);
        known.len() - 1
    })
}
