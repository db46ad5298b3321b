//! A long pipeline from short ones. Once it is full, each further pass over a buffer takes the same time.

use collsim_base::{ErrorKind, Result, Time};
use collsim_collectives::schedule::Growth;
use collsim_machine::System;

use crate::lower::{Batch, tally};
use crate::plan::Placed;
use crate::share::apportion;
use crate::{Limits, Options, Outcome, Request, Share, execute};

/// The flows of one run that stands in for a job.
const BUDGET: f64 = 8e5;

/// The passes that `job` can make within the budget.
pub(super) fn affordable(system: &System, request: &Request, job: &Placed) -> u32 {
    let calls = Batch::new(system, request, job.plan.schedule.call.ranks).simulated;
    (f64::from(job.plan.schedule.passes()) * BUDGET / (tally(system.fabric(), job).flows * f64::from(calls))) as u32
}

/// The passes of the longer run. A tree's queues take about half as many to fill.
pub(super) fn fewest(growth: Growth) -> u32 {
    if growth == Growth::Ring { 2 } else { 48 }
}

pub(super) fn is_worth_it(job: &Placed, passes: u32) -> bool {
    passes <= job.plan.schedule.passes() / 2
}

/// As [`execute::call`]. If that would pass the budget, the time is drawn out from two runs with fewer passes.
pub(super) fn run_within_budget(
    system: &System,
    request: &Request,
    job: &Placed,
    growth: Growth,
    options: &Options,
) -> Result<Outcome> {
    let all = job.plan.schedule.passes();
    let few = (affordable(system, request, job) / 2).min(all / 8).max(fewest(growth));
    if !is_worth_it(job, few) {
        return execute::call(system, request, job, options);
    }
    let limits = Limits { effort: BUDGET as u64, ..options.limits };
    match execute::call(system, request, job, &Options { limits, ..*options }) {
        Err(error) if error.kind() == ErrorKind::Limit => {}
        whole => return whole,
    }
    let run =
        |passes: u32| execute::call(system, request, &job.shortened(passes), &Options { progress: None, ..*options });
    let (short, mut long) = (run(few / 2)?, run(few)?);
    let added = (long.time - short.time).scaled(f64::from(all - few) / f64::from(few - few / 2));
    let shares = grown([&short, &long], added);
    long.shares.extend(shares);
    Ok(Outcome { time: long.time + added, ..long })
}

/// Deals out `time` to the pieces of the critical path that have grown from one run to the other.
pub(super) fn grown([before, after]: [&Outcome; 2], time: Time) -> Vec<Share> {
    let gain = |share: &Share| {
        let total =
            |run: &Outcome| run.shares.iter().filter(|it| it.cause == share.cause).map(|it| it.time.us()).sum::<f64>();
        (*share, share.time.us() * (1.0 - total(before) / total(after)).max(0.0))
    };
    apportion(time, after.shares.iter().map(gain).collect()).map(|(share, time)| Share { time, ..share }).collect()
}
