//! A run of every rank of a job.

use collsim_engine::Record;
use collsim_system::System;
use collsim_terms::{Fidelity, Result};
use collsim_units::Bytes;

use crate::host::Batch;
use crate::lower::Lowered;
use crate::plan::Job;
use crate::work::Work;
use crate::{Effort, Options, Request, Simulation, critical_path, limits, timeline};

/// With the time of the devices for the calls that are simulated, which [`Batch::mean`] turns into that of one.
pub(crate) fn on_devices(system: &System, request: &Request, job: &Job, options: &Options) -> Result<Simulation> {
    let (plan, work) = (&job.plan, Work::of(system.fabric(), job));
    let has_shortcuts = options.shortcuts && options.record != Record::Everything;
    options.limits.check(work, has_shortcuts, system.fabric().has_faults())?;
    let _room = options.limits.room_for(work);
    let batch = Batch::new(system, request, plan.schedule.call.ranks);
    let (program, lowered) = Lowered::new(system, job, &batch, work, options)?;
    let running = |share: f64| options.report(work.lowering_share() + (1.0 - work.lowering_share()) * share);
    let engine = collsim_engine::Options {
        fold: options.shortcuts,
        fast_forward: options.shortcuts,
        record: options.record,
        log_meters: false,
        max_flows: options.limits.flows,
        progress: options.progress.map(|_| &running as _),
        is_cancelled: options.is_cancelled,
    };
    if options.record == Record::Everything {
        limits::check_timeline(program.flows())?;
    }
    let outcome = collsim_engine::run(&program, &engine).map_err(|failure| lowered.error(failure, &options.limits))?;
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
