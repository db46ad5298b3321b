mod files;
mod report;
mod training;

use std::path::PathBuf;

use collsim_calibrate::{Comparison, Seen, Summary, compare, held_pct};
use collsim_measure::Data;
use collsim_report::{Format, Table, json};
use collsim_sim::Options;
use collsim_system::System;
use collsim_terms::{Error, Result};
use serde::Serialize;
use serde_json::json;

use super::args::{BatchArgs, DataArgs, EffortArgs, SystemArgs};
use super::{Answer, console};
use crate::bundled;
use crate::inputs::Inputs;
pub use files::compare_files;
use training::Training;

/// Compare a system's predictions with measurements; with no arguments, every bundled system with its own
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  collsim validate
  collsim validate --system abci-v100 --out report
  collsim validate --system cluster.toml 8-nodes.log --max-error 10
  collsim validate --system ascend-910b3 --workload my-model.toml peak_memory.csv")]
pub struct Args {
    #[command(flatten)]
    system: SystemArgs,
    #[command(flatten)]
    data: DataArgs,
    /// The workload that step traces, step times or memory tables were measured with
    #[arg(long, value_name = "NAME|FILE")]
    workload: Option<String>,
    #[command(flatten)]
    batch: BatchArgs,
    /// Also write a CSV, plots and an HTML report to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Exit with 1 if a system's mean absolute error is above this, or if it cannot run some row
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    max_error: Option<f64>,
    #[command(flatten)]
    effort: EffortArgs,
}

fn percent(text: &str) -> Result<f64> {
    let value = text.trim().trim_end_matches('%').trim().parse::<f64>().ok().filter(|value| *value >= 0.0);
    value.ok_or_else(|| Error::new("write a percentage, such as 5"))
}

/// One system against its data.
struct Validation {
    system: System,
    files: Vec<String>,
    seen: Seen,
    rows: Vec<Comparison>,
    skipped: usize,
}

#[derive(Serialize)]
struct Overview<'a> {
    system: &'a str,
    #[serde(flatten)]
    summary: Summary,
    /// The share of the rows that lie within their intervals.
    held_pct: Option<f64>,
    skipped: usize,
    fit_saw_rows: Seen,
    /// From the system's calibration, on rows that were held out of it.
    held_out_mean_abs_error_pct: Option<f64>,
    held_out_median_abs_error_pct: Option<f64>,
}

impl Validation {
    fn new(system: System, files: &[(String, Data)], options: &Options) -> Result<Self> {
        let usable = compare_files(&system, files, |system, rows| {
            let bar = console::progress("validating", rows.len() as u64);
            compare(system, rows, options, &|| bar.inc(1))
        })?;
        let seen = Seen::by(&system, files);
        let (files, rows) = (
            files.iter().map(|(name, _)| name.clone()).collect(),
            usable.rows.into_iter().map(|(_, row)| row).collect(),
        );
        Ok(Self { system, files, seen, rows, skipped: usable.skipped })
    }

    fn overview(&self) -> Overview<'_> {
        let calibration = self.system.spec().calibration.as_ref();
        Overview {
            system: self.system.name(),
            summary: Summary::of(self.rows.iter().map(|row| row.error_pct)),
            held_pct: held_pct(&self.rows),
            skipped: self.skipped,
            fit_saw_rows: self.seen,
            held_out_mean_abs_error_pct: calibration.and_then(|it| it.mean_abs_error_pct),
            held_out_median_abs_error_pct: calibration.and_then(|it| it.median_abs_error_pct),
        }
    }
}

impl Args {
    pub fn run(self, inputs: &Inputs, format: Format) -> Result<Answer> {
        let (validations, training) = self.validations(inputs)?;
        if let Some(folder) = &self.out {
            inputs.write_all(folder, &report::files(&validations, &training)?)?;
            console::note(format!("wrote {}, the rows as CSV, and plots", folder.join("report.html").display()));
        }
        match format {
            Format::Json => console::print(as_json(&validations, &training))?,
            _ if validations.is_empty() => training.print(format, !self.data.files.is_empty())?,
            _ => print(&validations, &training, format, !self.data.files.is_empty())?,
        }
        let mut answer = Answer::Done;
        let of_systems = validations.iter().map(Validation::overview).map(|it| (it.system.to_owned(), it.summary));
        let of_workloads =
            training.workloads.iter().map(|it| (format!("{}, {}", it.workload, it.quantity), it.summary));
        for (system, summary) in of_systems.chain(of_workloads) {
            if let Some(limit) = self.max_error.filter(|&limit| summary.mean_abs_error_pct > limit) {
                console::say(format!(
                    "{system}: the mean error of {:.2}% is above {limit}%",
                    summary.mean_abs_error_pct
                ));
                answer = Answer::No;
            }
        }
        for it in validations.iter().filter(|it| it.skipped > 0 && self.max_error.is_some()) {
            console::say(format!(
                "{}: {} rows were skipped, so their error is not known",
                it.system.name(),
                it.skipped
            ));
            answer = Answer::No;
        }
        Ok(answer)
    }

    fn validations(&self, inputs: &Inputs) -> Result<(Vec<Validation>, Training)> {
        let (mut validations, mut training, options) = (Vec::new(), Training::default(), self.effort.options());
        let mut add = |system: &System, workload: Option<&str>, files: &[(String, Data)]| match workload {
            Some(workload) => training.add(system, &self.batch.workload(workload, inputs)?, files, &options),
            None => Validation::new(system.clone(), files, &options).map(|it| validations.push(it)),
        };
        let wanted = self.workload.as_deref();
        if self.data.files.is_empty() {
            let names: Vec<&str> =
                self.system.system.as_deref().map_or(bundled::SYSTEMS.names().collect(), |it| vec![it]);
            for name in names {
                let system = self.system.apply(&inputs.system(name)?)?;
                for (workload, files) in bundled::measurements(name)? {
                    if wanted.is_none() || wanted == workload {
                        add(&system, workload, &files)?;
                    }
                }
            }
        } else {
            let system = self.data.system(&self.system, inputs)?;
            add(&system, wanted, &self.data.read(inputs, self.system.nodes, Some(&system))?)?;
        }
        if validations.is_empty() && training.rows.is_empty() {
            return Err(Error::new("no data is given, and none is bundled for this system")
                .with_hint("name one or more logs or tables"));
        }
        Ok((validations, training))
    }
}

/// `rows` and `summary` are of the collectives or, where there are none, of training.
fn as_json(validations: &[Validation], training: &Training) -> String {
    let timed: Vec<_> = validations.iter().flat_map(|validation| &validation.rows).collect();
    let (rows, summary) = match timed.is_empty() {
        true => (json!(training.rows), Summary::of(training.rows.iter().map(|row| row.error_pct))),
        false => (json!(timed), Summary::of(timed.iter().map(|row| row.error_pct))),
    };
    let mut summary = json!(summary);
    summary["held_pct"] = json!(held_pct(timed.iter().copied()));
    summary["skipped"] = validations.iter().map(|validation| validation.skipped).sum::<usize>().into();
    json(&json!({
        "rows": rows,
        "summary": summary,
        "systems": validations.iter().map(Validation::overview).collect::<Vec<_>>(),
        "workloads": training.workloads,
        "training_rows": training.rows,
    }))
}

fn print(validations: &[Validation], training: &Training, format: Format, with_rows: bool) -> Result<()> {
    let rows: Vec<_> = validations.iter().flat_map(|validation| &validation.rows).collect();
    let overviews: Vec<_> = validations.iter().map(Validation::overview).collect();
    match format {
        Format::Csv => {
            if let Some(first) = training.workloads.first() {
                console::note(format!("training rows have other columns; `--system {}` prints them", first.system));
            }
            console::print_rows(rows, &[], format)
        }
        _ => {
            if with_rows {
                let mut details =
                    vec!["system", "algorithm", "protocol", "dtype", "channels", "gpus_per_process", "nccl_formula_us"];
                if rows.iter().all(|row| row.predicted_low_us.is_none()) {
                    details.extend(["predicted_low_us", "predicted_high_us"]);
                }
                details.extend(rows.iter().all(|row| row.topology.is_none()).then_some("topology"));
                console::print(Table::of(&rows)?.without(&details).render(format) + "\n")?;
            }
            console::print(report::overview_table(&overviews)?.render(format))?;
            if !training.rows.is_empty() {
                console::print(format!("\n{}", training.table()?.render(format)))?;
            }
            console::print(
                "\nErrors are absolute, in % of what was measured. Held-out errors come from the system's calibration,\non rows that its fit was not shown.\n",
            )
        }
    }
}
