//! The rows of a point that trains a workload.

use collsim_system::System;
use collsim_terms::{Error, Result};
use collsim_training::{Layout, Setup, Trainer, Workload};
use rayon::prelude::*;
use serde_json::json;

use crate::axis::column;
use crate::outcome::{Fields, row};

/// One for `layout` or, without one, one for each valid layout.
pub fn rows(
    labels: &Fields,
    system: &System,
    workload: &Workload,
    layout: Option<Layout>,
    setup: &Setup,
) -> Result<Vec<Fields>> {
    let (trainer, ranks) = (Trainer::new(system, workload, setup)?, system.fabric().ranks());
    let layouts = layout.map_or_else(|| Layout::all(workload, ranks), |layout| vec![layout]);
    if layouts.is_empty() {
        return Err(Error::new(format!("no layout splits {} over {ranks} ranks", workload.name)));
    }
    let step = |layout: Layout| {
        layout.check(workload, ranks)?;
        let step = trainer.step(layout)?;
        Ok(json!({
            "ranks": ranks,
            "step_us": step.time.us(),
            "fits": step.fits,
            "tokens_per_s": step.tokens_per_second,
            "peak_memory_mib": step.peak_memory().as_mib(),
            "extrapolated": !step.extrapolations.is_empty(),
            "outside_calibration": step.extrapolations.join(" "),
        }))
    };
    let row_of = |layout: Layout| {
        let mut labels = labels.clone();
        labels.insert(column::PARALLEL.into(), json!(layout));
        row(labels, step(layout))
    };
    Ok(layouts.into_par_iter().map(row_of).collect())
}
