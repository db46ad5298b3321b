//! The rows of a point that trains a workload.

use collsim_base::{Rank, Result};
use collsim_jobs::training::{StepRow, Trainer, TrainingSetup, TrainingStep};
use collsim_machine::System;
use collsim_workload::training::{Layout, Workload};
use serde::Serialize;
use serde_json::json;

use crate::axis::column;
use crate::outcome::{Fields, row};

#[derive(Serialize)]
struct Trained<'a> {
    ranks: Rank,
    #[serde(flatten)]
    step: StepRow<'a>,
    peak_memory_mib: f64,
}

/// One for `layout` or, without one, one for each that the search of `train` runs.
pub fn rows(
    labels: &Fields,
    system: &System,
    workload: &Workload,
    layout: Option<Layout>,
    setup: &TrainingSetup,
) -> Result<Vec<Fields>> {
    let trainer = Trainer::new(system, workload, setup)?;
    let steps = match layout {
        Some(layout) => vec![layout.check(workload, trainer.ranks()).and_then(|()| trainer.step(layout))],
        None => trainer.search(|_| {}, |_| {})?,
    };
    let row_of = |step: Result<TrainingStep>| {
        let mut labels = labels.clone();
        labels.extend(
            step.as_ref().map(|step| step.layout).ok().or(layout).map(|it| (column::PARALLEL.into(), json!(it))),
        );
        let trained = |step: TrainingStep| {
            json!(Trained { ranks: trainer.ranks(), step: step.row(), peak_memory_mib: step.peak_memory().as_mib() })
        };
        row(labels, step.map(trained))
    };
    Ok(steps.into_iter().map(row_of).collect())
}
