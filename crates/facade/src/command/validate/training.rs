//! Training runs against their step traces, step times and memory tables.

use collsim_base::Result;
use collsim_infer::calibrate::training::{Compared, Values, compare, summary};
use collsim_infer::calibrate::{Accuracy, Seen};
use collsim_machine::System;
use collsim_measure::Data;
use collsim_report::{Chart, Series, Style, Table};
use collsim_sim::Options;
use collsim_workload::training::{Accelerator, Workload};
use serde::Serialize;
use serde_json::json;

use super::plots::steps_scatter;
use crate::bundled::Files;
use crate::task::Task;

/// Of any number of systems and workloads.
#[derive(Clone, Debug, Default)]
pub struct Training {
    pub rows: Vec<Compared>,
    pub workloads: Vec<Overview>,
}

/// One quantity of one workload.
#[derive(Clone, Debug, Serialize)]
pub struct Overview {
    pub system: String,
    pub workload: String,
    pub quantity: &'static str,
    #[serde(flatten)]
    pub summary: Accuracy,
    pub fit_saw_rows: Seen,
    held_out_mean_abs_error_pct: Option<f64>,
    held_out_max_abs_error_pct: Option<f64>,
}

impl Training {
    pub fn add(
        &mut self,
        system: &System,
        workload: &Workload,
        files: &Files,
        options: Options,
        task: &Task,
    ) -> Result<()> {
        let setup = task.training(options)?;
        let rows = compare(system, workload, &setup, files)?;
        if rows.iter().any(|row| row.quantity == "step") {
            task.assume(Accelerator::of(system, workload, &setup.defaults, None)?.assumptions);
        }
        let workload = workload.name.as_str();
        let fit = system.spec().training.workload.iter().rfind(|it| it.name == workload).and_then(|it| it.fit.as_ref());
        let timed = files.iter().map(|(_, data)| data).filter(|data| !matches!(data, Data::PeakMemory(_)));
        let seen = Seen::of(timed, fit.map_or(&[], |fit| &fit.data));
        let overviews = Compared::QUANTITIES.into_iter().map(|quantity| {
            let of_steps = fit.filter(|_| quantity == "step");
            Overview {
                system: system.name().into(),
                workload: workload.into(),
                quantity,
                summary: summary(&rows, quantity),
                fit_saw_rows: if quantity == "peak_memory" { Seen::No } else { seen },
                held_out_mean_abs_error_pct: of_steps.and_then(|fit| fit.mean_abs_error_pct),
                held_out_max_abs_error_pct: of_steps.and_then(|fit| fit.max_abs_error_pct),
            }
        });
        self.workloads.extend(overviews.filter(|overview| overview.summary.count > 0));
        self.rows.extend(rows);
        Ok(())
    }

    pub fn table(&self) -> Result<Table> {
        Table::of(self.workloads.iter().map(|it| {
            json!({
                "system": it.system,
                "workload": it.workload,
                "quantity": it.quantity,
                "rows": it.summary.count,
                "mean error %": it.summary.mean_abs_error_pct,
                "worst": it.summary.max_abs_error_pct,
                "fit saw them": it.fit_saw_rows,
                "held-out mean": it.held_out_mean_abs_error_pct,
                "held-out worst": it.held_out_max_abs_error_pct,
            })
        }))
    }

    /// `None` if there is only memory.
    pub fn scatter(&self) -> Option<Chart> {
        let marks = |quantity: &'static str| {
            let seconds = self.rows.iter().filter(|row| row.quantity == quantity).filter_map(|row| match row.values {
                Values::Time { time_us, predicted_us } => Some((time_us.0 / 1e6, predicted_us.0 / 1e6)),
                Values::Memory { .. } => None,
            });
            Some(Series::new(quantity, Style::Markers, seconds)).filter(|series| !series.points.is_empty())
        };
        steps_scatter("Training steps", Compared::QUANTITIES.into_iter().filter_map(marks))
    }
}
