mod plots;
mod report;
mod runs;
mod timings;
mod training;
mod validated;

use std::path::PathBuf;

use collsim_base::{Error, Result, counted};
use collsim_machine::System;
use collsim_measure::Data;
use collsim_report::Format;
use collsim_workload::training::Workload;
use runs::Runs;
use timings::Validation;
pub use validated::Validated;

use crate::bundled;
use crate::bundled::Files;
use crate::options::{DataOptions, Effort, Overwrite, SystemOptions, WorkloadOptions, options};
use crate::task::{Input, Task};

/// The options that describe data.
const OF_DATA: [&str; 7] = ["job", "nodes", "collective", "ranks", "gpu", "domain", "column"];

options! {
    /// Compare a system's predictions with measurements; with no arguments, every bundled system with its own
    pub struct Validate {
        #[command(flatten)]
        pub system: SystemOptions,
        #[command(flatten)]
        pub data: DataOptions,
        #[command(flatten)]
        pub training: WorkloadOptions,
        /// Also write a CSV, plots and an HTML report to this folder
        #[arg(long, value_name = "DIR")]
        pub out: Option<PathBuf>,
        #[command(flatten)]
        pub overwrite: Overwrite,
        /// Exit with 1 if a system's mean absolute error is above this, or if it cannot run some row
        #[arg(long, value_name = "PERCENT", value_parser = percent)]
        pub max_error: Option<f64>,
        #[command(flatten)]
        pub effort: Effort,
    }
}

#[cfg(feature = "clap")]
fn percent(text: &str) -> Result<f64> {
    let value = text.trim().trim_end_matches('%').trim().parse::<f64>().ok().filter(|value| *value >= 0.0);
    value.ok_or_else(|| Error::new("write a percentage, such as 5"))
}

impl Validate {
    pub(super) fn run(&self, task: &Task) -> Result<Validated> {
        task.refuse(&OF_DATA, self.data.files.is_empty(), "without data: the bundled rows bring their own")?;
        let mut validated = self.compare(task)?;
        let Validated { systems, training, runs, .. } = &validated;
        if systems.is_empty() && training.rows.is_empty() && runs.rows.is_empty() {
            let message = "no data is given, and none is bundled for this system";
            return Err(Error::new(message).with_hint("name one or more logs or tables"));
        }
        if let Some(folder) = &self.out {
            task.write_folder(folder, report::MEMBERS, report::files(systems, training, runs)?)?;
            task.note(format!("wrote {}, the rows as CSV, and plots", folder.join("report.html").display()));
        }
        let hidden =
            training.workloads.first().filter(|_| !systems.is_empty() && task.caller.format() == Some(Format::Csv));
        task.notes(hidden.map(|it| format!("training rows have other columns; `--system {}` prints them", it.system)));
        validated.passed = self.max_error.map(|limit| passes(&validated, limit, task));
        Ok(validated)
    }

    fn compare(&self, task: &Task) -> Result<Validated> {
        let (cases, run_tables) = if self.data.files.is_empty() { self.bundled(task)? } else { self.given(task)? };
        self.claim(&cases, run_tables.is_some(), task)?;
        let mut all = Validated { shows_rows: !self.data.files.is_empty(), ..Validated::default() };
        let options = self.effort.options(task);
        for SystemData { system, workload, files } in cases {
            match workload {
                Some(workload) => all.training.add(&system, &workload, &files, options, task)?,
                None => all.systems.push(Validation::new(system, &files, &options, task)?),
            }
        }
        if let Some(files) = run_tables {
            all.runs = Runs::new(&files, &self.system, &self.data, options, task)?;
        }
        Ok(all)
    }

    /// The one case that the options name, or else their run tables.
    fn given(&self, task: &Task) -> Result<(Vec<SystemData>, Option<Files>)> {
        let workload = self.training.load(task)?;
        let given = self.system.system.as_ref().map(|_| self.data.system(&self.system, task)).transpose()?;
        given.iter().try_for_each(|system| self.data.check_gpu(system, task))?;
        let files = self.data.read(self.system.nodes, given.as_ref(), task)?;
        if files.iter().any(|(_, data)| matches!(data, Data::Runs(_))) {
            task.refuse(&["workload"], true, "on a run table")?;
            return Ok((Vec::new(), Some(files)));
        }
        let system = given.map_or_else(|| self.data.system(&self.system, task), Ok)?;
        Ok((vec![SystemData { system, workload, files }], None))
    }

    /// The bundled cases that the options leave, and the bundled run tables if they leave all.
    fn bundled(&self, task: &Task) -> Result<(Vec<SystemData>, Option<Files>)> {
        self.training.load(task)?;
        let (wanted, mut cases) = (self.training.workload.as_ref(), Vec::new());
        let all = || bundled::SYSTEMS.names().map(Input::from).collect();
        for input in self.system.system.clone().map_or_else(all, |it| vec![it]) {
            let system = self.system.for_data(&task.system_file(&input, "".as_ref())?, task)?;
            for (name, files) in bundled::measurements(input.name().unwrap_or_default())? {
                let name = name.map(Input::from);
                if wanted.is_none() || wanted == name.as_ref() {
                    let workload = name.map(|name| self.training.of(&name, task)).transpose()?;
                    cases.push(SystemData { system: system.clone(), workload, files });
                }
            }
        }
        Ok((cases, (self.system.system.is_none() && wanted.is_none()).then(bundled::run_tables).transpose()?))
    }

    fn claim(&self, cases: &[SystemData], has_run_tables: bool, task: &Task) -> Result<()> {
        let is_due = |name: &str| {
            let stem = name.split_once('.').map_or(name, |(stem, _)| stem);
            let is_of = |case: &SystemData| match case.workload {
                Some(_) => stem == "training",
                None => ["validation", "measured-against-predicted", &report::curves_of(&case.system)].contains(&stem),
            };
            stem == "report" || (stem == "runs" && has_run_tables) || cases.iter().any(is_of)
        };
        self.out.iter().try_for_each(|folder| task.claim_folder(folder, report::MEMBERS, is_due))
    }
}

/// A system and its data, which is of training if there is a workload.
struct SystemData {
    system: System,
    workload: Option<Workload>,
    files: Files,
}

/// Says why not.
fn passes(Validated { systems, training, runs, .. }: &Validated, limit: f64, task: &Task) -> bool {
    let of_systems = systems.iter().map(Validation::overview).map(|it| (it.system.to_owned(), it.summary));
    let of_workloads = training.workloads.iter().map(|it| (format!("{}, {}", it.workload, it.quantity), it.summary));
    let of_runs = runs.tables.iter().map(|it| (format!("{} on {}", it.table, it.system), it.summary));
    let means = of_systems.chain(of_workloads).chain(of_runs).map(|(name, summary)| (name, summary.mean_abs_error_pct));
    let above = means.filter(|(_, mean)| *mean > limit || limit.is_nan());
    let mut reasons =
        Vec::from_iter(above.map(|(name, mean)| format!("{name}: the mean error of {mean:.2}% is above {limit}%")));
    let skipping = systems.iter().map(|it| (it.system.name(), it.skipped));
    let skipping = skipping.chain(runs.tables.iter().map(|it| (it.table.as_str(), it.skipped))).filter(|it| it.1 > 0);
    reasons.extend(
        skipping.map(|(name, count)| format!("{name}: skipped {}, whose error is not known", counted(count, "row"))),
    );
    task.notes(&reasons);
    reasons.is_empty()
}
