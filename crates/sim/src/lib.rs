//! From a system and a request to a time: plan a schedule, lower it onto the fabric, and run the engine.

mod algorithm;
mod bound;
mod confidence;
mod cost;
mod critical_path;
mod estimate;
mod exact;
pub mod explain;
mod graph;
mod guest;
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
mod simulation;
mod site;
mod timeline;
mod work;

pub use algorithm::Algorithm;
pub use bound::lower_bound;
use collsim_base::{ErrorKind, Fidelity, Result};
use collsim_collectives::schedule::Growth;
pub use collsim_engine::Record;
use collsim_machine::System;
pub use confidence::{Confidence, Exposure, interval_factor, model_error, noise, predict};
pub use cost::{Cost, KernelCost, LevelCost};
pub use graph::{GraphRun, Laid, Readings, Runner, Watch};
use host::Batch;
pub use limits::Limits;
pub use nccl::{communicator, estimates};
pub use placement::Placement;
use plan::Job;
pub use plan::Plan;
pub use planner::plan;
pub use request::{Options, Request};
pub use row::{JudgedRow, Row};
pub use seeds::{OverSeeds, predict_over};
pub use share::{Part, Share};
pub use simulation::{Effort, Simulation};
pub use site::Site;
use work::Work;

/// Runs `request` on the devices of its placement. What has no estimate is exact at any fidelity.
pub fn simulate(system: &System, request: &Request, options: &Options) -> Result<Simulation> {
    let is_exact = options.fidelity == Fidelity::Exact || !options.shortcuts || options.record == Record::Everything;
    if is_exact {
        options.limits.check_ranks(request.ranks.unwrap_or(system.fabric().ranks()))?;
    }
    let (plan, places) = planner::placed(system, request)?;
    let job = Job::new(plan, places.as_deref());
    let growth = estimate::growth_of(system, &job).filter(|_| !is_exact);
    let is_long = |&growth: &Growth| Work::of(system.fabric(), &job).is_long(system, request, growth);
    let is_asked = options.fidelity == Fidelity::Estimated;
    let estimate = growth
        .filter(|growth| is_asked || is_long(growth))
        .map(|it| estimate::on_devices(system, request, &job, it, options));
    let run = match estimate {
        Some(Err(error)) if error.kind() == ErrorKind::Limit && !is_asked => {
            exact::on_devices(system, request, &job, options)
                .map_err(|exact| exact.about(format!("{}, and exactly", error.message())))
        }
        estimate => estimate.unwrap_or_else(|| exact::on_devices(system, request, &job, options)),
    }?;
    as_timed_by_host(run, Batch::new(system, request, job.plan.schedule.call.ranks), options)
}

/// Whether `request` has a schedule on `system` that is within the limits, found without running it.
pub fn admit(system: &System, request: &Request, options: &Options) -> Result<()> {
    options.limits.check_ranks(system.fabric().ranks())?;
    let job = Job::new(plan(system, request)?, None);
    options.limits.check(Work::of(system.fabric(), &job), options.shortcuts, system.fabric().has_faults())
}

fn as_timed_by_host(run: Simulation, batch: Batch, options: &Options) -> Result<Simulation> {
    let (time, mut shares) = batch.mean(run.time, run.shares)?;
    shares.retain(|_| options.record != Record::Nothing || run.fidelity == Fidelity::Estimated);
    Ok(Simulation { time, shares, ..run })
}
