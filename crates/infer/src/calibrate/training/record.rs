//! What a system file keeps of a fit to training steps.

use std::collections::BTreeSet;

use collsim_base::min_max;
use collsim_machine::{System, TrainingFit};
use collsim_measure::Data;
use collsim_workload::training::{Layout, Workload, features};

use super::FittedRate;
use crate::calibrate::{Accuracy, seen};

/// `held_out` says what was, and how wrong its steps were.
pub(super) fn of(
    system: &System,
    data: &[(String, Data)],
    runs: &[(&Workload, Layout)],
    (hold_out, held_out): (&str, Accuracy),
    estimates: &[FittedRate],
) -> TrainingFit {
    let of_layouts = |of: &dyn Fn(Layout) -> u32| min_max(runs.iter().map(|&(_, layout)| of(layout)));
    let rounded = |percent: f64| (held_out.count > 0).then(|| (percent * 100.0).round() / 100.0);
    let features = BTreeSet::from_iter(runs.iter().flat_map(|&(workload, layout)| features(workload, layout)));
    TrainingFit {
        data: seen::recorded(data),
        configurations: runs.len(),
        parameters: min_max(runs.iter().map(|(workload, _)| workload.model.parameters() as u64)),
        sequence: min_max(runs.iter().map(|(workload, _)| workload.sequence)),
        features: features.into_iter().map(String::from).collect(),
        nodes: of_layouts(&|layout| layout.nodes(system)),
        dp: of_layouts(&|layout| layout.dp),
        tp: of_layouts(&|layout| layout.tp),
        pp: of_layouts(&|layout| layout.pp),
        cp: of_layouts(&|layout| layout.cp),
        hold_out: hold_out.into(),
        mean_abs_error_pct: rounded(held_out.mean_abs_error_pct),
        max_abs_error_pct: rounded(held_out.max_abs_error_pct),
        undetermined: estimates.iter().filter(|it| !it.determined).map(|it| it.parameter.into()).collect(),
    }
}
