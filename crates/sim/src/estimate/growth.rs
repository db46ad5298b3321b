//! The schedules that have an estimate, and how far off it is.

use collsim_collectives::schedule::Growth;
use collsim_machine::System;

use crate::plan::Placed;

/// `None` for a job that is too small to gain by an estimate, too.
pub(crate) fn growth_of(system: &System, job: &Placed) -> Option<Growth> {
    let (schedule, tiers) = (&job.plan.schedule, system.fabric().tiers());
    let least = match job.plan.is_nccl() {
        true => 2 * tiers.get(1)?.member_ranks,
        false => 0,
    };
    // An even miniature can stand for a matrix whose time is set by the loads of links.
    schedule
        .growth
        .filter(|_| schedule.call.ranks > least.max(16) && schedule.matrix.as_ref().is_none_or(|it| it.is_dense()))
}

/// Whether a miniature has blocks of the job's size, and not its whole buffer.
pub(super) fn keeps_blocks(growth: Growth) -> bool {
    matches!(growth, Growth::Ring | Growth::Exchange)
}

/// The standard deviation of the logarithm of an estimate over the exact time; see docs/estimates.md.
pub(super) fn error_of(growth: Growth) -> f64 {
    match growth {
        Growth::Ring | Growth::Chain => 0.02,
        Growth::Tree | Growth::Exchange => 0.05,
    }
}
