//! The result of `validate`.

use collsim_base::{Result, counted};
use collsim_infer::calibrate::training::runs;
use collsim_infer::calibrate::{Accuracy, Comparison, Seen, held_pct};
use collsim_report::{Content, Figure, Format, Plot};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::plots::{curves, scatter};
use super::runs::Runs;
use super::timings::{Validation, overview_table};
use super::training::Training;
use crate::command::report::{Report, aligned, csv};
use crate::command::words::mean_error;

/// Predictions beside measurements, and their errors.
#[derive(Clone, Debug, Default)]
pub struct Validated {
    pub(super) systems: Vec<Validation>,
    pub(super) training: Training,
    pub(super) runs: Runs,
    /// Bundled data has too many rows for the terminal.
    pub(super) shows_rows: bool,
    /// `None` without a limit on the error.
    pub(super) passed: Option<bool>,
}

impl Validated {
    fn rows(&self) -> impl Iterator<Item = &Comparison> {
        self.systems.iter().flat_map(|validation| &validation.rows)
    }

    /// Of the collectives or, where there are none, of training.
    fn accuracy(&self) -> Accuracy {
        match self.systems.is_empty() {
            true if !self.runs.rows.is_empty() => runs::summary(&self.runs.rows),
            true => Accuracy::of(self.training.rows.iter().map(|row| row.error_pct)),
            false => Accuracy::of(self.rows().map(|row| row.error_pct)),
        }
    }

    /// Whether a fit saw any of the rows of [`Self::accuracy`].
    fn was_fitted(&self) -> bool {
        match self.systems.is_empty() {
            true if !self.runs.rows.is_empty() => self.runs.tables.iter().any(|it| it.fit_saw_rows != Seen::No),
            true => self.training.workloads.iter().any(|it| it.fit_saw_rows != Seen::No),
            false => self.systems.iter().any(|it| it.seen != Seen::No),
        }
    }
}

impl Serialize for Validated {
    /// `rows` and `summary` are of the collectives or, where there are none, of training.
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut all = serializer.serialize_map(None)?;
        match self.systems.is_empty() {
            true if !self.runs.rows.is_empty() => all.serialize_entry("rows", &self.runs.rows)?,
            true => all.serialize_entry("rows", &self.training.rows)?,
            false => all.serialize_entry("rows", &Vec::from_iter(self.rows()))?,
        }
        let mut summary = json!(self.accuracy());
        summary["held_pct"] = json!(held_pct(self.rows()));
        let skipped = self.systems.iter().map(|it| it.skipped).chain(self.runs.tables.iter().map(|it| it.skipped));
        summary["skipped"] = skipped.sum::<usize>().into();
        all.serialize_entry("summary", &summary)?;
        all.serialize_entry("systems", &Vec::from_iter(self.systems.iter().map(Validation::overview)))?;
        all.serialize_entry("workloads", &self.training.workloads)?;
        all.serialize_entry("training_rows", &self.training.rows)?;
        all.serialize_entry("run_tables", &self.runs.tables)?;
        all.serialize_entry("run_rows", &self.runs.rows)?;
        all.serialize_entry("passed", &self.passed)?;
        all.end()
    }
}

impl Report for Validated {
    fn answer(&self) -> Option<String> {
        let accuracy = Some(self.accuracy()).filter(|it| it.count > 0)?;
        let subject = match &self.systems[..] {
            [] => "The training model predicts".into(),
            [only] => format!("{} predicts", only.system.name()),
            several => format!("The {} systems predict", several.len()),
        };
        let verdict = self.passed.map_or("", |passed| if passed { "Passed. " } else { "Failed. " });
        let doubt = if self.was_fitted() { "; that includes rows which the calibration saw" } else { "" };
        Some(format!(
            "{verdict}{subject} {} with {}{doubt}.",
            counted(accuracy.count, "measurement"),
            mean_error(accuracy)
        ))
    }

    fn text(&self) -> Result<Content<'_>> {
        let (mut parts, mut legend) = (Vec::new(), "Errors are absolute, in % of what was measured.".to_owned());
        let mut timings = Vec::new();
        if self.shows_rows {
            let mut details = vec!["system", "workload", "nccl_formula_us"];
            details.extend(["algorithm", "protocol", "dtype", "channels", "gpus_per_process"]);
            let has_intervals = self.rows().any(|row| row.predicted_low_us.is_some());
            details.extend(["predicted_low_us", "predicted_high_us"].into_iter().filter(|_| !has_intervals));
            details.extend(self.rows().all(|row| row.topology.is_none()).then_some("topology"));
            if self.rows().next().is_some() {
                timings = vec![Content::rows(Format::Table, &details, || self.rows()), String::from("\n").into()];
            }
            parts.push(aligned(&self.training.rows, &details)?);
            parts.push(self.runs.brief_rows()?.render(Format::Table));
        }
        let overviews = Vec::from_iter(self.systems.iter().map(Validation::overview));
        parts.extend(
            [overview_table(&overviews)?, self.training.table()?, self.runs.table()?]
                .map(|table| table.render(Format::Table)),
        );
        if !self.systems.is_empty() {
            legend += " Held-out errors come from the system's calibration,\non rows that its fit was not shown. \
                About 90% of the measurements should lie in their predictions' intervals.";
        }
        parts.retain(|part| !part.is_empty());
        Ok(timings.into_iter().chain([format!("{}\n{legend}\n", parts.join("\n")).into()]).collect())
    }

    fn csv(&self) -> Result<Content<'_>> {
        match self.systems.is_empty() {
            true if !self.runs.rows.is_empty() => csv(&self.runs.rows),
            true => csv(&self.training.rows),
            false => Ok(Content::rows(Format::Csv, &[], || self.rows())),
        }
    }

    fn is_yes(&self) -> bool {
        self.passed != Some(false)
    }

    fn figures(&self, width: f64) -> Result<Vec<Figure>> {
        let all = (!self.systems.is_empty()).then(|| scatter(&self.systems)).into_iter().chain(self.training.scatter());
        let all = all.map(|it| it.figure(width)).chain(self.systems.iter().map(|it| curves(it).figure(width)));
        all.chain(self.runs.scatter().map(|it| it.figure(width))).collect()
    }
}
