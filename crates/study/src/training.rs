//! The rows of a point that trains a workload.

use collsim_system::System;
use collsim_terms::{Rank, Result};
use collsim_training::{Layout, Setup, StepRow, Trainer, Workload};
use rayon::prelude::*;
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

/// One for `layout` or, without one, one for each valid layout.
pub fn rows(
    labels: &Fields,
    system: &System,
    workload: &Workload,
    layout: Option<Layout>,
    setup: &Setup,
) -> Result<Vec<Fields>> {
    let trainer = Trainer::new(system, workload, setup)?;
    let layouts = layout.map_or_else(|| all(&trainer), |layout| Ok(vec![layout]))?;
    let step = |layout: Layout| {
        layout.check(workload, trainer.ranks())?;
        let step = trainer.step(layout)?;
        Ok(json!(Trained { ranks: trainer.ranks(), step: step.row(), peak_memory_mib: step.peak_memory().as_mib() }))
    };
    let row_of = |layout: Layout| {
        let mut labels = labels.clone();
        labels.insert(column::PARALLEL.into(), json!(layout));
        row(labels, step(layout))
    };
    Ok(layouts.into_par_iter().map(row_of).collect())
}

/// Every split and, where none of them fits as it is, those that can be made to.
fn all(trainer: &Trainer) -> Result<Vec<Layout>> {
    let mut layouts = trainer.layouts()?;
    if !layouts.iter().any(|&layout| trainer.fits(layout)) {
        layouts.extend(trainer.leanest()?.into_iter().map(|(layout, _)| layout).filter(|&it| trainer.fits(it)));
    }
    Ok(layouts)
}
