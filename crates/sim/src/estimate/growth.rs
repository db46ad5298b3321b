//! The schedules that have an estimate, and how far off it is.

use collsim_collectives::schedule::Growth;
use collsim_machine::{System, Topology};

use crate::lower::tally;
use crate::plan::Placed;

/// `None` for a job that is too small to gain by an estimate, too.
pub(crate) fn growth_of(system: &System, job: &Placed) -> Option<Growth> {
    let (schedule, tiers) = (&job.plan.schedule, system.fabric().tiers());
    let least = match job.plan.is_nccl() {
        true => 2 * tiers.get(1)?.member_ranks,
        false => 0,
    };
    // An even miniature can stand for a matrix whose time is set by the loads of links.
    let is_dense = schedule.matrix.as_ref().is_none_or(|matrix| matrix.is_dense());
    // On a grid each round of an exchange has a busiest link of its own, which the loads of the whole call do not show.
    let has_unlike_rounds = |growth: Growth| {
        let is_switched = tiers.iter().all(|tier| [Topology::Switch, Topology::Full].contains(&tier.level.topology));
        growth == Growth::Exchange && !job.plan.is_nccl() && !is_switched && tally(system.fabric(), job).rounds > 2.0
    };
    schedule.growth.filter(|&growth| schedule.call.ranks > least.max(16) && is_dense && !has_unlike_rounds(growth))
}

/// Whether a miniature does away with hashes or a matrix, and so is quicker than a job of its own size.
pub(crate) fn evens_out(system: &System, job: &Placed, growth: Growth) -> bool {
    growth == Growth::Exchange && (system.fabric().hashes() || job.plan.schedule.matrix.is_some())
}

/// Whether a miniature has blocks of the job's size, and not its whole buffer.
pub(super) fn keeps_blocks(growth: Growth) -> bool {
    matches!(growth, Growth::Ring | Growth::Exchange)
}

/// The standard deviation of the logarithm of an estimate over the exact time; see docs/how-it-works/estimates.md.
pub(super) fn error_of(growth: Growth) -> f64 {
    match growth {
        Growth::Ring | Growth::Chain => 0.02,
        Growth::Tree | Growth::Exchange => 0.05,
    }
}
