//! From a system and a request to a time: plan a schedule, lower it onto the fabric, and run the engine.

mod algorithm;
mod bound;
mod confidence;
mod cost;
mod critical_path;
mod host;
mod layout;
mod limits;
mod lower;
mod nccl;
mod placement;
mod plan;
mod planner;
mod request;
mod row;
mod seeds;
mod share;
mod site;
mod timeline;

pub use algorithm::Algorithm;
pub use bound::lower_bound;
pub use collsim_engine::Record;
pub use confidence::{Confidence, Exposure, interval_factor, model_error, noise, predict};
pub use cost::{Cost, KernelCost, LevelCost};
pub use limits::Limits;
pub use nccl::{communicator, estimates};
pub use placement::Placement;
pub use plan::Plan;
pub use planner::plan;
pub use request::{Options, Request};
pub use row::{JudgedRow, Row};
pub use seeds::{OverSeeds, predict_over};
pub use share::{Part, Share};
pub use site::Site;
pub use timeline::Event;

use collsim_engine::Outcome;
use collsim_fabric::Link;
use collsim_system::System;
use collsim_terms::{Protocol, Rank, Result};
use collsim_units::{Bytes, Micros, Time};

use host::Batch;
use lower::Lowered;
use plan::Job;

#[derive(Clone, Debug)]
pub struct Simulation {
    /// Of one call, or the mean of queued ones.
    pub time: Time,
    /// The 5th and the 95th, where `time` is the mean of several seeds.
    pub percentiles: Option<[Time; 2]>,
    /// What ran: NCCL's choice, if it had one.
    pub algorithm: String,
    pub protocol: Option<Protocol>,
    pub channels: Option<u32>,
    /// What NCCL's own formula expects.
    pub tuner_time: Option<Micros>,
    /// Payload, by all ranks in one call.
    pub bytes_sent: Bytes,
    /// The critical path, which adds up to `time`. This and the next are empty under [`Record::Nothing`].
    pub shares: Vec<Share>,
    /// What each link in use carries in one call.
    pub loads: Vec<(Link, Bytes)>,
    /// Under [`Record::Everything`].
    pub timeline: Vec<Event>,
    pub effort: Effort,
}

/// How much the shortcuts saved.
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    pub lanes: usize,
    pub lanes_simulated: usize,
    pub flows: u64,
    pub flows_simulated: u64,
    pub fast_forwarded: bool,
}

/// Runs `request` on the devices of its placement.
pub fn simulate(system: &System, request: &Request, options: &Options) -> Result<Simulation> {
    options.limits.check_ranks(request.ranks.unwrap_or(system.fabric().ranks()))?;
    let (plan, places) = planner::placed(system, request)?;
    execute(system, request, &[Job { plan, places: places.as_deref() }], options)
}

/// Whether `request` has a schedule on `system` that is within the limits, found without running it.
pub fn admit(system: &System, request: &Request, options: &Options) -> Result<()> {
    options.limits.check_ranks(system.fabric().ranks())?;
    let job = Job { plan: plan(system, request)?, places: None };
    options.limits.check_estimate(&[job], options.shortcuts, system.fabric().has_faults())
}

/// Runs `request` in each of `groups` at once, so that they compete for links. A group lists ranks of `system`, as
/// [`Algorithm::arrange`] orders them.
pub fn simulate_groups(
    system: &System,
    request: &Request,
    groups: &[Vec<Rank>],
    options: &Options,
) -> Result<Simulation> {
    let jobs = groups
        .iter()
        .map(|group| Ok(Job { plan: planner::plan_among(system, request, Some(group))?, places: Some(group) }));
    execute(system, request, &jobs.collect::<Result<Vec<_>>>()?, options)
}

fn execute(system: &System, request: &Request, jobs: &[Job], options: &Options) -> Result<Simulation> {
    let plan = &jobs.first().ok_or_else(|| collsim_terms::Error::new("there is no group to run in"))?.plan;
    options.limits.check_estimate(
        jobs,
        options.shortcuts && options.record != Record::Everything,
        system.fabric().has_faults(),
    )?;
    let batch = Batch::new(system, request, plan.schedule.call.ranks);
    let (program, lowered) = Lowered::new(system, jobs, &batch, options)?;
    let engine = collsim_engine::Options {
        fold: options.shortcuts,
        fast_forward: options.shortcuts,
        record: options.record,
        max_flows: options.limits.flows,
        progress: options.progress,
        is_cancelled: options.is_cancelled,
    };
    if options.record == Record::Everything {
        limits::check_timeline(program.flows())?;
    }
    let outcome: Outcome =
        collsim_engine::run(&program, &engine).map_err(|failure| lowered.error(failure, &options.limits))?;
    let recorded = options.record != Record::Nothing;
    let shares = if recorded { critical_path::shares(&lowered, &outcome.critical_path)? } else { Vec::new() };
    let (time, shares) = batch.mean(outcome.time, shares)?;
    Ok(Simulation {
        time,
        percentiles: None,
        algorithm: plan.algorithm.clone(),
        protocol: plan.nccl.map(|nccl| nccl.protocol),
        channels: plan.nccl.map(|nccl| nccl.channels),
        tuner_time: plan.nccl.and_then(|nccl| nccl.tuner_time),
        bytes_sent: Bytes(lowered.bytes_sent.round() as u64),
        shares: if recorded { shares } else { Vec::new() },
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
