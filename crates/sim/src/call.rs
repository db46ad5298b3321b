//! One call, run whole or as an estimate.

use collsim_base::{Fidelity, Result};
use collsim_collectives::schedule::Growth;
use collsim_engine::Record;
use collsim_machine::System;

use crate::estimate::{self, MINIATURE_RANKS, can_save, growth_of};
use crate::fidelity::Fidelities;
use crate::lower::{Batch, tally};
use crate::plan::{Placed, placed};
use crate::tally::Tally;
use crate::{Options, Outcome, Placement, Request, execute};

/// Runs `request` on the devices of its placement. What has no estimate is exact at any fidelity.
pub fn simulate(system: &System, request: &Request, options: &Options) -> Result<Outcome> {
    if !options.may_estimate() {
        options.limits.check_ranks(request.ranks.unwrap_or(system.fabric().ranks()))?;
    }
    let (plan, places) = placed(system, request)?;
    let job = Placed::new(plan, places.as_deref());
    let exact = |options: &Options| execute::call(system, request, &job, options);
    let run = match growth_of(system, &job) {
        None => exact(options),
        Some(growth) => {
            let (seconds, can_save) = (|| Ok(seconds(system, request, &job, growth)), can_save(system, &job, growth));
            let estimate = || estimate::call(system, request, &job, growth, options);
            Fidelities { seconds: &seconds, can_save, exact: &exact, estimate: &estimate }.run(options)
        }
    }?;
    let (time, mut shares) = Batch::new(system, request, job.plan.schedule.call.ranks).mean(run.time, run.shares)?;
    shares.retain(|_| options.record != Record::Nothing || run.fidelity == Fidelity::Estimated);
    Ok(Outcome { time, shares, ..run })
}

/// Whether [`simulate`] would begin with an estimate, found without a run.
pub fn is_estimated(system: &System, request: &Request, options: &Options) -> Result<bool> {
    let (plan, places) = placed(system, request)?;
    let job = Placed::new(plan, places.as_deref());
    growth_of(system, &job).map_or(Ok(false), |it| options.wants_estimate(|| Ok(seconds(system, request, &job, it))))
}

/// Whether `request` has a schedule on `system` that is within the limits, found without a run.
pub fn admit(system: &System, request: &Request, options: &Options) -> Result<()> {
    options.limits.check_ranks(system.fabric().ranks())?;
    let job = Placed::new(placed(system, request)?.0, None);
    options.limits.check(tally(system.fabric(), &job), options.shortcuts, system.fabric().has_faults())
}

/// That an exact run would take, unless an estimate would save none of them.
fn seconds(system: &System, request: &Request, job: &Placed, growth: Growth) -> f64 {
    let (fabric, top, all) = (system.fabric(), system.top(), tally(system.fabric(), job));
    let ranks = f64::from(job.plan.schedule.call.ranks);
    let is_even = !fabric.has_faults() && !fabric.hashes() && request.placement == Placement::Packed;
    let is_whole = ranks % f64::from(top.member_ranks) == 0.0;
    let nics = fabric.tiers().get(1).map_or(1, |network| network.planes());
    let drifts_apart = fabric.hashes() || !top.has_closed_form() || (all.hops > 0.0 && all.rounds > 1.0);
    let flows = match growth {
        // Folding leaves one member of the outermost level, or one rail; fast-forward, some thousand steps.
        Growth::Ring if is_even && is_whole => {
            (all.flows * f64::from(top.member_ranks) / ranks).min(all.connections * 2000.0)
        }
        // Channels fold only if each NIC has as many.
        Growth::Tree if job.plan.nccl.is_some_and(|it| it.channels % nics > 0 && it.channels > nics) => all.flows * 4.0,
        Growth::Tree | Growth::Chain if is_even && is_whole => all.flows / 4.0,
        // Where flows do not keep in step, each one's end changes the rates of many.
        Growth::Exchange if drifts_apart => all.flows * ranks.min(200.0) / 2.0,
        Growth::Exchange if system.has_gpus() => all.flows * 10.0,
        Growth::Exchange if !is_even => all.flows * 8.0,
        Growth::Exchange => all.flows * 2.0,
        _ if fabric.hashes() => all.flows * 8.0,
        _ => all.flows,
    };
    let calls = Batch::new(system, request, job.plan.schedule.call.ranks).simulated;
    // A miniature of nearly the whole job would save little, unless it evens out the traffic.
    let is_larger = ranks >= 2.0 * f64::from(MINIATURE_RANKS) || estimate::evens_out(system, job, growth);
    if is_larger { Tally { flows: flows * f64::from(calls), ..all }.seconds() } else { 0.0 }
}
