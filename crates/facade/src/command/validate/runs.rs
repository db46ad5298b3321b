//! Run tables against their predictions.

use std::collections::{BTreeMap, BTreeSet};

use collsim_base::{Result, percent_true};
use collsim_infer::calibrate::training::runs::{Judged, RunCase, assumptions, compare, summary};
use collsim_infer::calibrate::{Accuracy, Seen};
use collsim_report::{Chart, Series, Style, Table};
use collsim_sim::Options;
use serde::Serialize;
use serde_json::json;

use super::plots::steps_scatter;
use crate::bundled::Files;
use crate::options::{DataOptions, SystemOptions};
use crate::task::Task;

#[derive(Clone, Debug, Default)]
pub struct Runs {
    /// In input order.
    pub rows: Vec<Judged>,
    pub tables: Vec<Overview>,
}

/// The runs of one table on one system.
#[derive(Clone, Debug, Serialize)]
pub struct Overview {
    pub system: String,
    pub table: String,
    #[serde(flatten)]
    pub summary: Accuracy,
    pub skipped: usize,
    /// The share of the timed runs that lie within their intervals.
    held_pct: Option<f64>,
    /// The shares of the runs that finished, and of those that ran out of memory, on which `fits` is right.
    fits_right_finished_pct: Option<f64>,
    fits_right_failed_pct: Option<f64>,
    pub fit_saw_rows: Seen,
    #[serde(skip)]
    points: Vec<(f64, f64)>,
}

impl Overview {
    fn of(table: &str, rows: &[Judged], fit_saw_rows: Seen) -> Self {
        let right = |finished: bool| {
            let alike = rows.iter().filter(|row| row.run.step_us.is_some() == finished);
            percent_true(alike.filter_map(|row| row.fits).map(|fits| fits == finished))
        };
        let holds =
            |row: &Judged| Some((row.predicted_low_us?.0..=row.predicted_high_us?.0).contains(&row.run.step_us?.0));
        Self {
            held_pct: percent_true(rows.iter().filter_map(holds)),
            system: rows[0].system.clone(),
            table: table.rsplit(['/', '\\']).next().unwrap_or(table).into(),
            summary: summary(rows),
            skipped: rows.iter().filter(|row| row.error.is_some()).count(),
            fits_right_finished_pct: right(true),
            fits_right_failed_pct: right(false),
            fit_saw_rows,
            points: rows.iter().filter_map(|row| Some((row.run.step_us?.0 / 1e6, row.predicted_us?.0 / 1e6))).collect(),
        }
    }
}

impl Runs {
    pub fn new(
        files: &Files,
        named: &SystemOptions,
        data: &DataOptions,
        options: Options,
        task: &Task,
    ) -> Result<Self> {
        let (cases, setup) = (RunCase::gather(files)?, task.training(options)?);
        let (defaults, is_given) = (&setup.defaults, !data.files.is_empty());
        // A fit to several kinds of GPU has rates for each, but the links of only one.
        let fitted = named.system.as_ref().map(|_| data.system(named, task)).transpose()?;
        let own_links = fitted.as_ref().and_then(|it| defaults.system_of(&it.spec().nccl.as_ref()?.gpu));
        let has_rates = |gpu: &str| {
            fitted.iter().zip(defaults.name_of(gpu)).any(|(it, name)| it.spec().training.gpu.contains_key(name))
        };
        let mut by_system = BTreeMap::<_, Vec<usize>>::new();
        for (index, case) in cases.iter().enumerate() {
            let is_needed = |usual: &&str| fitted.is_none() || (has_rates(case.gpu()) && Some(*usual) != own_links);
            let usual = defaults.system_of(case.gpu()).filter(is_needed);
            by_system.entry(usual).or_default().push(index);
        }
        let (meter, mut assumed) = (task.meter("validating runs"), BTreeSet::from_iter(assumptions(&cases)));
        let (mut rows, mut tables) = (Vec::new(), Vec::new());
        for (usual, indices) in by_system {
            let own = Vec::from_iter(indices.iter().map(|&index| &cases[index]));
            let bundled = || {
                data.system_of_runs(&SystemOptions { system: None, ..named.clone() }, own[0].run.gpu.as_deref(), task)
            };
            let system = match &fitted {
                Some(fitted) if usual.is_some() => {
                    bundled()?.edit(|spec| spec.training = fitted.spec().training.clone())?
                }
                Some(fitted) => fitted.clone(),
                None => bundled()?,
            };
            let (judged, of_devices) = compare(&system, &own, &setup, &|| meter(1.0 / cases.len() as f64))?;
            assumed.extend(of_devices);
            let family = system.spec().nccl.as_ref().and_then(|it| defaults.family_of(&it.gpu));
            let gpus = own.iter().filter_map(|case| case.run.gpu.as_deref());
            let strangers = gpus.filter(|gpu| defaults.family_of(gpu).zip(family).is_some_and(|(its, own)| its != own));
            task.notes(
                strangers
                    .filter(|_| is_given)
                    .map(|gpu| format!("some runs are on {gpu}, which is not the GPU of {}", system.name())),
            );
            for (name, data) in files {
                let (own, rows): (Vec<&RunCase>, Vec<_>) =
                    own.iter().copied().zip(judged.iter().cloned()).filter(|it| it.0.file == name).unzip();
                let Some(first) = own.first() else { continue };
                let section = &system.spec().training;
                let fitted = match section.compute {
                    Some(_) => section.fit.iter().flat_map(|fit| fit.data.clone()).collect(),
                    None => defaults.data_of(first.run.gpu.as_deref().unwrap_or_default()),
                };
                let seen = Seen::of([data], &fitted);
                tables.push(Overview::of(name, &rows, seen));
            }
            rows.extend(indices.into_iter().zip(judged));
        }
        rows.sort_by_key(|&(index, _)| index);
        task.assume(assumed.into_iter().filter(|_| is_given));
        task.notes(rows.iter().filter_map(|(_, row)| row.error.as_ref()).map(|error| format!("skipped {error}")));
        Ok(Self { rows: rows.into_iter().map(|(_, row)| row).collect(), tables })
    }

    pub fn table(&self) -> Result<Table> {
        Table::of(self.tables.iter().map(|it| {
            let error = |percent: f64| (it.summary.count > 0).then_some(percent);
            json!({
                "system": it.system,
                "table": it.table,
                "timed runs": it.summary.count,
                "mean error %": error(it.summary.mean_abs_error_pct),
                "median": error(it.summary.median_abs_error_pct),
                "worst": error(it.summary.max_abs_error_pct),
                "in interval %": it.held_pct,
                "fit saw them": it.fit_saw_rows,
                "rightly fits %": it.fits_right_finished_pct,
                "rightly out of memory %": it.fits_right_failed_pct,
            })
        }))
    }

    /// For the terminal.
    pub fn brief_rows(&self) -> Result<Table> {
        Table::of(self.rows.iter().map(|Judged { run, parallel, predicted_us, error_pct, fits, .. }| {
            json!({
                "model": run.model,
                "gpus": run.gpus,
                "seq_len": run.seq_len,
                "precision": run.precision,
                "parallel": parallel,
                "step_s": run.step_us.map(|time| time.0 / 1e6),
                "predicted_s": predicted_us.map(|time| time.0 / 1e6),
                "error_pct": error_pct,
                "fits": fits,
            })
        }))
    }

    pub fn scatter(&self) -> Option<Chart> {
        let marks = |it: &Overview| {
            Series::new(format!("{} on {}", it.table, it.system), Style::Markers, it.points.iter().copied())
        };
        steps_scatter("Training runs", self.tables.iter().filter(|it| !it.points.is_empty()).map(marks))
    }
}
