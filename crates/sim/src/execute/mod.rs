//! The one way onto the engine, and back to an outcome.

mod critical_path;
mod timeline;

use std::sync::Arc;

use collsim_base::{Bytes, Error, Fidelity, Rank, Result};
use collsim_engine::{Abort, Controls, ProgramBuilder, Record};
use collsim_machine::System;
use collsim_workload::graph::{Costs, Graph, Kernel, TimeKind};

use crate::crowding::Crowding;
use crate::limits::{self, Room};
use crate::lower::{Assembly, Batch, CallMaker, Legend, Lowered, Start, tally};
use crate::plan::Placed;
use crate::tally::Tally;
use crate::{Effort, Options, Outcome, Queues, Ranks, Request, Watch};

/// A program under construction.
pub(crate) struct Execution<'a> {
    builder: ProgramBuilder,
    pub lowered: Lowered<'a>,
    legend: Legend,
    /// The share of the work that goes into making it.
    lowering_share: f64,
    options: &'a Options<'a>,
    _room: Room,
}

/// The streams of a graph, for one rank of each class.
#[derive(Clone, Copy)]
pub(crate) struct Streams<'a> {
    pub graph: &'a Graph,
    /// In place of the graph's own.
    pub costs: &'a Costs,
    pub firsts: &'a [Rank],
    /// Of each of the graph's ranks.
    pub devices: &'a [Rank],
    pub watch: Watch<'a>,
}

/// Every rank of a lone call. The time is the devices' for the calls that are simulated; see [`Batch::mean`].
pub(crate) fn call(system: &System, request: &Request, job: &Placed, options: &Options) -> Result<Outcome> {
    let (plan, all) = (&job.plan, tally(system.fabric(), job));
    let has_shortcuts =
        options.shortcuts && options.record != Record::Everything && options.fidelity != Fidelity::Packets;
    options.limits.check(all, has_shortcuts, system.fabric().has_faults())?;
    let manner = (Batch::new(system, request, plan.schedule.call.ranks), Start::AtOnce);
    let calls = u64::from(manner.0.simulated);
    let run = Execution::new(system, std::slice::from_ref(job), &[manner], all, options)?.run(None)?;
    Ok(Outcome {
        loads: run.loads.iter().map(|&(link, bytes)| (link, Bytes(bytes.0 / calls))).collect(),
        level_bytes: run.level_bytes.scaled(1.0 / calls as f64),
        algorithm: Some(plan.algorithm.clone()),
        protocol: plan.nccl.map(|nccl| nccl.protocol),
        channels: plan.nccl.map(|nccl| nccl.channels),
        tuner_time: plan.nccl.and_then(|nccl| nccl.tuner_time),
        ..run
    })
}

impl<'a> Execution<'a> {
    /// With the lanes of some calls. `manners` has an entry for each, and `all` counts them together.
    pub fn new(
        system: &'a System,
        calls: &'a [Placed],
        manners: &[(Batch, Start)],
        all: Tally,
        options: &'a Options,
    ) -> Result<Self> {
        let all = Tally { is_of_packets: options.fidelity == Fidelity::Packets, ..all };
        let (_room, lowering_share) = (options.limits.room_for(all), all.lowering_share());
        let (builder, lowered) = Lowered::new(system, calls, manners, all, options)?;
        Ok(Self { builder, lowered, legend: Legend::default(), lowering_share, options, _room })
    }

    /// Adds `streams`, whose calls the `maker` makes, and runs.
    pub fn run_streams(mut self, streams: Streams, maker: &mut dyn CallMaker) -> Result<Outcome> {
        let (Streams { graph, costs, firsts, devices, watch }, fabric) = (streams, self.lowered.routes.fabric);
        let mut assembly = Assembly::new((&mut self.builder, &mut self.lowered.bill, &mut self.legend), costs, watch);
        for (&rank, class) in firsts.iter().zip(0..) {
            let role = &graph.roles[graph.role_of[rank as usize] as usize];
            let (late, speed) = (fabric.delay(devices[rank as usize]), fabric.compute_factor(devices[rank as usize]));
            let time = |Kernel { label, time }| {
                if speed != 1.0 && graph.labels[label as usize].1 == TimeKind::Compute {
                    time.scaled(1.0 / speed)
                } else {
                    time
                }
            };
            assembly.add(class, role, (late, &time), maker)?;
            self.options.proceed()?;
        }
        self.run(Some(&streams))
    }

    fn run(self, streams: Option<&Streams>) -> Result<Outcome> {
        let Self { builder, lowered, legend, lowering_share: done, options, _room } = self;
        let failed = |abort| match abort {
            Abort::Stuck(_) if streams.is_some() => {
                Error::new("the ranks do not make the same calls, and wait for each other for ever")
                    .with_hint("if a trace stands for ranks that are missing, give one rank's, or all")
            }
            _ => lowered.error(abort, &options.limits),
        };
        let program = builder.finish().map_err(failed)?;
        let flows = program.flows();
        if options.record == Record::Everything {
            limits::check_timeline(flows)?;
        }
        let running = |share: f64| options.report(done + (1.0 - done) * share);
        let controls = Controls {
            fold: options.shortcuts,
            fast_forward: options.shortcuts,
            record: options.record,
            log_meters: streams.is_some_and(|it| it.watch.keeps_log()),
            max_flows: options.limits.flows,
            max_effort: options.limits.effort,
            max_hops: options.limits.hops(),
            progress: options.progress.map(|_| &running as _),
            is_cancelled: options.is_cancelled,
        };
        let (routes, has_loads) = (&lowered.routes, options.record != Record::Nothing && streams.is_none());
        let loads = if has_loads { routes.loads(&program) } else { Vec::new() };
        let (crowding, ending) = match &routes.packets {
            Some(packets) => (Crowding::default(), collsim_engine::run_with_packets(program, &packets.net, &controls)),
            None => (Crowding::of(routes.fabric, || routes.loads(&program)), collsim_engine::run(program, &controls)),
        };
        let ending = ending.map_err(failed)?;
        let link = |resource: u32| routes.fabric.describe(routes.resources.links[resource as usize].0);
        let queues = ending.packets.as_ref().zip(routes.packets.as_ref());
        let queues =
            queues.map(|(log, packets)| Arc::new(Queues::of(log, ending.time, packets.net.rules.when_full, link)));
        let classes = streams.map(|it| legend.read(&ending, it.graph, it.firsts, it.watch)).unwrap_or_default();
        Ok(Outcome {
            time: ending.time,
            fidelity: if queues.is_some() { Fidelity::Packets } else { Fidelity::Exact },
            queues,
            would_queue: crowding.matters(ending.time),
            level_bytes: routes.level_bytes.clone(),
            shares: critical_path::shares(&lowered, &legend, &ending.critical_path)?,
            effort: Effort {
                lanes: lowered.lanes.len(),
                lanes_simulated: ending.lanes_simulated,
                flows,
                flows_simulated: ending.flows_simulated,
                fast_forwarded: !ending.skipped.is_zero(),
            },
            ranks: Ranks { classes, ..Ranks::default() },
            bytes_sent: Bytes(lowered.bytes_sent.round() as u64),
            loads: loads.into_iter().map(|(link, bytes)| (link, Bytes(bytes.round() as u64))).collect(),
            timeline: timeline::events(&lowered, &ending.timeline),
            ..Outcome::default()
        })
    }
}
