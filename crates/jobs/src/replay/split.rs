//! Where the mean rank's time goes, and what limits the job.

use std::collections::BTreeMap;
use std::ops::Range;

use collsim_base::{Micros, Rank, Time};
use collsim_sim::{Cause, Outcome, Share};
use collsim_workload::graph::{Graph, TimeKind};
use serde::Serialize;

use crate::replay::Job;
use crate::replay::account::{Account, COMMUNICATES, COMPUTES, IDLE, WAITS};

/// What can limit a job, and the state of a rank that it holds up.
const CAUSES: [(&str, usize); 3] = [("compute", COMPUTES), ("communication", COMMUNICATES), ("host", IDLE)];

/// Means over the ranks, for one step.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct TimeSplit {
    pub compute_us: Micros,
    pub exposed_communication_us: Micros,
    pub waiting_for_rank_us: Micros,
    pub waiting_for_host_us: Micros,
    /// The one that is waited for longest, and its share of that waiting.
    pub late_rank: Option<Rank>,
    pub late_rank_pct: Option<f64>,
    /// The cause of the largest share of these times, that share, and how much of it is waiting for late ranks.
    pub limited_by: &'static str,
    pub limit_pct: f64,
    pub limit_waiting_pct: f64,
    /// The most that a faster network can save.
    pub critical_communication_pct: f64,
}

/// The share of each cause in the critical path of a job's `run` alone, which takes so much of its time beside others.
/// What those add is communication.
pub(crate) fn critical_shares(graph: &Graph, run: &Outcome, alone: f64) -> [f64; 3] {
    let time = |kind: TimeKind| {
        let kind_of = |kernel: u32| graph.labels[graph.costs.kernels[kernel as usize].label as usize].1;
        let is_of_kind = |share: &&Share| matches!(share.cause, Cause::Kernel(kernel) if kind_of(kernel) == kind);
        run.shares.iter().filter(is_of_kind).map(|share| share.time).sum::<Time>()
    };
    let whole = (run.time - time(TimeKind::Idle)).us().max(f64::MIN_POSITIVE);
    let [compute, host] = [TimeKind::Compute, TimeKind::Host].map(|kind| alone * time(kind).us() / whole);
    [compute, (1.0 - compute - host).max(0.0), host]
}

impl TimeSplit {
    pub(crate) fn of(account: &Account, job: &Job, ranks: Range<Rank>, critical: [f64; 3]) -> Self {
        // Of each class: how many ranks it has, and when their time begins.
        let mut classes = BTreeMap::<usize, (f64, Time)>::new();
        for (rank, &start) in ranks.clone().zip(&job.starts) {
            classes.entry(account.ranks.class_of[rank as usize] as usize).or_insert((0.0, job.start + start)).0 += 1.0;
        }
        let parts = ranks.len() as f64 * f64::from(job.steps.unwrap_or(1));
        let (mut totals, mut blamed) = ([0.0; IDLE + 1], BTreeMap::<Rank, f64>::new());
        for (class, (size, begins)) in classes {
            let (times, own) = account.states(class, begins);
            totals.iter_mut().zip(times).for_each(|(total, time)| *total += time.us() * size / parts);
            own.into_iter().for_each(|(rank, time)| *blamed.entry(rank).or_default() += time.us() * size / parts);
        }
        let late = blamed.into_iter().filter(|(_, time)| *time > 0.0).max_by(|a, b| a.1.total_cmp(&b.1));

        // The critical path runs through the late ranks, so what it has more of than the mean rank makes them late.
        let share = |state: usize| totals[state] / totals.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let excess = |cause: usize| (critical[cause] - share(CAUSES[cause].1)).max(0.0);
        let waiting =
            |cause| share(WAITS) * excess(cause) / (0..CAUSES.len()).map(excess).sum::<f64>().max(f64::MIN_POSITIVE);
        let whole = |cause: usize| share(CAUSES[cause].1) + waiting(cause);
        let limit = (0..CAUSES.len()).fold(0, |most, cause| if whole(cause) > whole(most) { cause } else { most });
        Self {
            compute_us: Micros(totals[COMPUTES]),
            exposed_communication_us: Micros(totals[COMMUNICATES]),
            waiting_for_rank_us: Micros(totals[WAITS]),
            waiting_for_host_us: Micros(totals[IDLE]),
            late_rank: late.map(|(rank, _)| rank - ranks.start),
            late_rank_pct: late.map(|(_, time)| 100.0 * time / totals[WAITS]),
            limited_by: CAUSES[limit].0,
            limit_pct: 100.0 * whole(limit),
            limit_waiting_pct: 100.0 * waiting(limit),
            critical_communication_pct: 100.0 * critical[1],
        }
    }
}
