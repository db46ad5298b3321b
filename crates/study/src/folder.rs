//! The files of a sweep's folder, apart from its journals.

use collsim_base::OptionName;
use collsim_report::{Members, OutputKind, has_columns, head, headings};

use crate::axis::column;
use crate::outcome::ERROR;
use crate::{Study, tuner};

/// A tuner file that the study does not ask for is left alone, since jobs may be loading it.
pub fn report(study: &Study) -> &'static Members {
    if study.keys.tuner_file { REPORT } else { &REPORT[..REPORT.len() - 1] }
}

const REPORT: &Members = &[
    (r"report\.html", OutputKind::PAGE),
    (r"results\.csv", OutputKind::table(|path| is_of_results(&headings(path)))),
    (r"winners\.csv", OutputKind::table(|path| has_columns(path, &["winner", "time_us", "runner_up", "margin_pct"]))),
    (r"front\.csv", OutputKind::table(|path| has_columns(path, &["best", "time_us", "on_front"]))),
    (
        r"plots/((time|bandwidth)(-by-case)?|front(-whole)?|winners|queues-(fastest|slowest)|(winners|scaling|links-(fastest|slowest))-\d+)\.(svg|png)",
        OutputKind::PLOT,
    ),
    (
        r"nccl_tuner(-\d+)?\.conf",
        OutputKind { name: "a tuner file that collsim wrote", is_own: |path| tuner::is_own(&head(path)) },
    ),
];

pub const SCRIPTS: &Members = &[(
    r"(shard|merge)\.sh",
    OutputKind {
        name: "a script that collsim wrote",
        is_own: |path| {
            let script = String::from_utf8_lossy(&head(path)).into_owned();
            let is_of_sweep = script.ends_with(&format!(" {}\n", OptionName::Merge))
                || script.contains(&format!(r#" {} "$SLURM_ARRAY_TASK_ID/"#, OptionName::Shard));
            script.starts_with("#!/bin/sh\nexec ") && script.lines().count() == 2 && is_of_sweep
        },
    },
)];

/// Where every point has failed, there are only the axes and the reason.
fn is_of_results(headings: &[String]) -> bool {
    let has = |name: &str| headings.iter().any(|it| it == name);
    let has_results = has("time_us") || has("step_us");
    let is_of_points = if has_results { has("fidelity") } else { has(column::SIZE) || has("workload") };
    headings.first().is_some_and(|it| it == column::SYSTEM) && has(ERROR) && is_of_points
}
