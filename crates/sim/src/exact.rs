//! A run of every rank of a job.

use collsim_base::{Bytes, Fidelity, Result};
use collsim_engine::{Failure, Outcome, Program, Record};
use collsim_machine::System;

use crate::host::Batch;
use crate::lower::{Lowered, Start};
use crate::plan::Job;
use crate::work::Work;
use crate::{Effort, Options, Request, Simulation, critical_path, limits, timeline};

/// With the time of the devices for the calls that are simulated, which [`Batch::mean`] turns into that of one.
pub(crate) fn on_devices(system: &System, request: &Request, job: &Job, options: &Options) -> Result<Simulation> {
    let (plan, work) = (&job.plan, Work::of(system.fabric(), job));
    let has_shortcuts = options.shortcuts && options.record != Record::Everything;
    options.limits.check(work, has_shortcuts, system.fabric().has_faults())?;
    let _room = options.limits.room_for(work);
    let manner = (Batch::new(system, request, plan.schedule.call.ranks), Start::AtOnce);
    let (builder, lowered) = Lowered::new(system, std::slice::from_ref(job), &[manner], work, options)?;
    let failed = |failure| lowered.error(failure, &options.limits);
    let program = builder.finish_within(options.limits.hops()).map_err(failed)?;
    if options.record == Record::Everything {
        limits::check_timeline(program.flows())?;
    }
    let outcome = on_engine(&program, work.lowering_share(), false, options).map_err(failed)?;
    let recorded = options.record != Record::Nothing;
    let shares = if recorded { critical_path::shares(&lowered, &outcome.critical_path)? } else { Vec::new() };
    Ok(Simulation {
        time: outcome.time,
        fidelity: Fidelity::Exact,
        error: 0.0,
        percentiles: None,
        algorithm: plan.algorithm.clone(),
        protocol: plan.nccl.map(|nccl| nccl.protocol),
        channels: plan.nccl.map(|nccl| nccl.channels),
        tuner_time: plan.nccl.and_then(|nccl| nccl.tuner_time),
        bytes_sent: Bytes(lowered.bytes_sent.round() as u64),
        shares,
        loads: if recorded { lowered.network.loads() } else { Vec::new() },
        timeline: timeline::events(&lowered, &outcome.timeline),
        effort: Effort {
            lanes: lowered.lanes.len(),
            lanes_simulated: outcome.lanes_simulated,
            flows: program.flows(),
            flows_simulated: outcome.flows_simulated,
            fast_forwarded: !outcome.skipped.is_zero(),
        },
    })
}

/// Runs any `program`, whose making was the share `done` of the work. Meters rule out folding.
pub(crate) fn on_engine(program: &Program, done: f64, log_meters: bool, options: &Options) -> Result<Outcome, Failure> {
    let running = |share: f64| options.report(done + (1.0 - done) * share);
    let engine = collsim_engine::Options {
        fold: options.shortcuts && !program.has_meters(),
        fast_forward: options.shortcuts,
        record: options.record,
        log_meters,
        max_flows: options.limits.flows,
        progress: options.progress.map(|_| &running as _),
        is_cancelled: options.is_cancelled,
    };
    collsim_engine::run(program, &engine)
}
