//! Lanes that others start and await, call after call.

use collsim_engine::{ConnectionId, Port, PortId, ProgramBuilder};
use collsim_schedule::Peer;
use collsim_system::System;
use collsim_terms::{Rank, Result};
use collsim_units::Bytes;

use super::{Ends, Lowered, Lowering, Pipe, Prices};
use crate::Options;
use crate::host::Batch;
use crate::plan::Job;

/// How a job's lanes are run.
pub(crate) struct Gating {
    pub batch: Batch,
    pub runs: u32,
    /// A device whose lanes are always ready.
    pub ungated: Option<Rank>,
}

/// The connections on which an empty message starts a lane, and tells of its end.
#[derive(Clone, Copy)]
pub(crate) struct Gate {
    pub start: Option<ConnectionId>,
    pub end: ConnectionId,
}

/// By job and rank.
type Gates = Vec<Vec<Vec<Gate>>>;

impl Lowered<'_> {
    pub fn gated(
        system: &System,
        jobs: &[Job],
        gatings: &[Gating],
        options: &Options,
    ) -> Result<(ProgramBuilder, Gates)> {
        let (mut lowering, mut gates) = (Lowering::new(system, jobs, 0), Vec::new());
        for ((job, gating), index) in jobs.iter().zip(gatings).zip(0..) {
            let (prices, mut of_job) = (Prices::new(system, job, &gating.batch)?, Vec::new());
            lowering.ends = Ends::default();
            for actor in 0..job.plan.schedule.actors() {
                let (device, mut own) = (job.device(actor), Vec::new());
                lowering.ends.turn_to(actor);
                for lane in &job.plan.schedule.lanes(actor) {
                    lowering.open(gating.runs);
                    let start = device.filter(|_| device != gating.ungated).map(|_| lowering.gate(Port::In));
                    start.inspect(|&(port, _)| _ = lowering.code.receive(port));
                    lowering.steps(index, actor, lane, &prices)?;
                    if device.is_some() {
                        let (port, end) = lowering.gate(Port::Out);
                        lowering.code.flush().start(port, Bytes::ZERO);
                        own.push(Gate { start: start.map(|(_, start)| start), end });
                    }
                    lowering.close(index, actor, None)?;
                }
                of_job.push(own);
            }
            gates.push(of_job);
            options.proceed()?;
            options.limits.check_built(lowering.lowered.pipes.len(), 0)?;
            options.limits.check_hops(lowering.builder.hops())?;
        }
        Ok((lowering.builder, gates))
    }
}

impl Lowering<'_> {
    fn gate(&mut self, end: fn(ConnectionId) -> Port) -> (PortId, ConnectionId) {
        let connection = self.builder.connection();
        self.lowered.pipes.push(Pipe::new(u32::MAX, 0, Peer::from(0)));
        self.ports.push(end(connection));
        (self.ports.len() as PortId - 1, connection)
    }
}
