//! A system against timed collectives.

use collsim_base::Result;
use collsim_infer::calibrate::{Accuracy, Comparison, Seen, held_pct, predict_rows};
use collsim_machine::System;
use collsim_measure::Data;
use collsim_report::Table;
use collsim_sim::Options;
use serde::Serialize;
use serde_json::json;

use crate::command::usable::Selection;
use crate::task::Task;

/// One system against its data.
#[derive(Clone, Debug)]
pub struct Validation {
    pub system: System,
    pub files: Vec<String>,
    pub seen: Seen,
    pub rows: Vec<Comparison>,
    pub skipped: usize,
}

#[derive(Serialize)]
pub struct Overview<'a> {
    pub system: &'a str,
    #[serde(flatten)]
    pub summary: Accuracy,
    /// The share of the rows that lie within their intervals.
    pub held_pct: Option<f64>,
    pub skipped: usize,
    pub fit_saw_rows: Seen,
    /// From the system's calibration, on rows that were held out of it.
    pub held_out_mean_abs_error_pct: Option<f64>,
    pub held_out_median_abs_error_pct: Option<f64>,
}

impl Validation {
    pub fn new(system: System, files: &[(String, Data)], options: &Options, task: &Task) -> Result<Self> {
        let advance = task.meter("validating");
        let usable = Selection::of(files, Some(&system), task)?
            .usable(task, |rows| predict_rows(&system, rows, options, &|| advance(1.0 / rows.len() as f64)))?;
        let rows = usable.rows.into_iter().map(|(row, predicted)| Comparison::new(&system, row, predicted));
        let (seen, rows) = (Seen::by(&system, files), rows.collect());
        let files = files.iter().map(|(name, _)| name.clone()).collect();
        Ok(Self { system, files, seen, rows, skipped: usable.skipped })
    }

    pub fn overview(&self) -> Overview<'_> {
        let calibration = self.system.spec().calibration.as_ref();
        Overview {
            system: self.system.name(),
            summary: Accuracy::of(self.rows.iter().map(|row| row.error_pct)),
            held_pct: held_pct(&self.rows),
            skipped: self.skipped,
            fit_saw_rows: self.seen,
            held_out_mean_abs_error_pct: calibration.and_then(|it| it.mean_abs_error_pct),
            held_out_median_abs_error_pct: calibration.and_then(|it| it.median_abs_error_pct),
        }
    }
}

pub fn overview_table(overviews: &[Overview]) -> Result<Table> {
    Table::of(overviews.iter().map(|it| {
        json!({
            "system": it.system,
            "rows": it.summary.count,
            "skipped": it.skipped,
            "mean error %": it.summary.mean_abs_error_pct,
            "median": it.summary.median_abs_error_pct,
            "worst": it.summary.max_abs_error_pct,
            "in interval %": it.held_pct,
            "fit saw them": it.fit_saw_rows,
            "held-out mean": it.held_out_mean_abs_error_pct,
            "held-out median": it.held_out_median_abs_error_pct,
        })
    }))
}
