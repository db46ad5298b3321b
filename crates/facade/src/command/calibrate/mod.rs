mod collectives;
mod fit;
mod rates;
mod refit;
mod runs;

use std::num::NonZeroU32;
use std::path::PathBuf;

use collsim_base::{Bytes, Collective, Error, Fidelity, Result, printable};
use collsim_infer::assume::given_or_assumed;
use collsim_infer::calibrate::{Calibrated, HoldOut, Pool, Question, advise, calibrate, check_rows, thinned, training};
use collsim_infer::health::{Finding, Severity, Standard};
use collsim_machine::System;
use collsim_measure::{Data, Measurement, Run};
use collsim_report::Format;
use collsim_sim::Options;
use collsim_workload::training::Workload;
pub use fit::Fit;

use super::import::table_of;
use super::usable::Selection;
use crate::bundled::{self, Files};
use crate::options::{DataOptions, Overwrite, SystemOptions, WorkloadOptions, options};
use crate::task::{Input, Task, kinds};

const QUESTION: [&str; 4] = ["predict_nodes", "predict_size", "predict_collective", "predict_algorithm"];
const MOST_PROBLEMS: usize = 5;

options! {
    /// Fit a system's physical parameters to measurements, and say how wrong it is on rows held out of the fit
    pub struct Calibrate {
        #[command(flatten)]
        pub system: SystemOptions,
        #[command(flatten)]
        pub data: DataOptions,
        #[command(flatten)]
        pub training: WorkloadOptions,
        /// Where to write the calibrated system
        #[arg(long, value_name = "FILE", required = true)]
        pub out: Option<PathBuf>,
        #[command(flatten)]
        pub overwrite: Overwrite,
        /// The rows to keep out of a first fit, to measure its error on: `sizes` (every other size, the default), `largest`
        /// (the largest node count, or else the largest sizes), `topology` (each in turn) or `none`. A fit to training steps
        /// holds out layouts or models; `largest` holds out the largest runs of a run table
        #[arg(long)]
        pub hold_out: Option<HoldOut>,
        /// Calibrated systems that supply the costs which the data does not determine, or `none`; by default the bundled ones with the
        /// same generation of GPU. For a run table, `none` starts from nominal rates
        #[arg(long, value_name = "NAMES|FILES", value_delimiter = ',')]
        pub pool: Vec<Input>,
        /// The nodes of a call that you want to predict, for which the most useful next measurement is suggested; by default eight times the most that were measured
        #[arg(long, value_name = "N")]
        pub predict_nodes: Option<NonZeroU32>,
        /// The size of that call; by default 1GiB
        #[arg(long, value_name = "SIZE")]
        pub predict_size: Option<Bytes>,
        /// The collective of that call; by default all_reduce
        #[arg(long, value_name = "NAME")]
        pub predict_collective: Option<Collective>,
        /// The algorithm of that call; by default NCCL's choice
        #[arg(long, value_name = "NAME")]
        pub predict_algorithm: Option<String>,
        /// Also print each parameter's start and fitted value, and what the data leaves open
        #[arg(long)]
        pub parameters: bool,
    }
}

impl Calibrate {
    pub(super) fn run(&self, task: &Task) -> Result<Fit> {
        // A question that cannot be read is refused before the work.
        self.question()?;
        let mut fit = match self.data.files.iter().find(|it| is_calibration(it)) {
            Some(calibration) => self.fit_again(calibration, task),
            None => self.fit(task),
        }?;
        fit.shows_parameters = self.parameters;
        task.note_idle(
            &["parameters"],
            task.caller.format() != Some(Format::Table),
            "on CSV and JSON, which always have them",
        );
        if let Some(out) = &self.out {
            task.write(out, kinds::SYSTEM, fit.system.clone())?;
            task.note(format!("wrote {}", out.display()));
        }
        Ok(fit)
    }

    fn claim_output(&self, task: &Task) -> Result<()> {
        self.out.iter().try_for_each(|out| task.claim(out, kinds::SYSTEM))
    }

    fn fit(&self, task: &Task) -> Result<Fit> {
        let wants_system = self.system.system.is_some() || self.training.workload.is_some();
        let given = wants_system.then(|| self.data.system(&self.system, task)).transpose()?;
        given.iter().try_for_each(|system| self.data.check_gpu(system, task))?;
        let (files, workload) = (self.data.read(self.system.nodes, given.as_ref(), task)?, self.training.load(task)?);
        self.claim_output(task)?;
        match given.as_ref().zip(workload) {
            _ if files.iter().any(|(_, data)| matches!(data, Data::Runs(_))) => self.fit_runs(given, &files, task),
            Some((system, workload)) => self.fit_training(system, &workload, &files, task),
            None => {
                let is_own =
                    |it: &&System| it.spec().calibration.is_some() && self.system.system.iter().any(is_calibration);
                task.notes(given.iter().filter(is_own).map(|it| {
                    format!(
                        "{} is only the start of this fit; to keep its rows, name its file among the data",
                        it.name()
                    )
                }));
                self.advised(self.fit_collectives(given.as_ref(), &files, task)?, task)
            }
        }
    }

    fn fit_training(&self, system: &System, workload: &Workload, files: &Files, task: &Task) -> Result<Fit> {
        task.refuse(&[&QUESTION[..], &["pool"]].concat(), true, "beside --workload")?;
        let (holds_out, why) =
            (self.hold_out != Some(HoldOut::None), "but for collectives; training holds out layouts");
        task.refuse(&["hold_out"], holds_out && self.hold_out != Some(HoldOut::default()), why)?;
        task.note_idle(&["hold_out"], holds_out, why);
        let setup = task.training(task.options())?;
        rates::fit(workload, &training::calibrate(system, workload, &setup, files, holds_out)?, task)
    }

    fn question(&self) -> Result<Question> {
        Ok(Question {
            collective: self.predict_collective.unwrap_or_default(),
            nodes: self.predict_nodes.map(NonZeroU32::get),
            size: self.predict_size.unwrap_or(Bytes::gib(1)),
            algorithm: self.predict_algorithm.as_deref().map(str::parse).transpose()?,
        })
    }

    /// The report on a fit to collectives, which left out some `skipped` rows.
    fn advised(&self, (calibrated, skipped): (Calibrated, usize), task: &Task) -> Result<Fit> {
        // The fit is done by now, so a question that has no answer is only noted.
        let is_of_fused =
            calibrated.seen.iter().all(|row| row.simulated_algorithm.as_ref().is_some_and(|it| it.is_fused()));
        let advice =
            if is_of_fused { Ok(None) } else { advise(&calibrated.system, &self.question()?, &task.options()) };
        let advice = advice.and_then(|it| it.ok_or_else(|| Error::new("nccl-tests cannot run that call")));
        if let Err(error) = &advice {
            task.note_idle(&QUESTION, true, &format!("since no measurement is suggested: {}", error.message()));
        }
        let (fit, findings) = collectives::fit(&calibrated, advice.ok(), skipped)?;
        task.notes(findings.iter().filter(|_| task.caller.format() == Some(Format::Csv)));
        Ok(fit)
    }

    fn pool(&self, heir: &System, files: &Files, task: &Task) -> Result<Pool> {
        task.note_idle(&["pool"], !heir.has_gpus(), "on a system without an [nccl] section");
        let member = |input: &Input| {
            let system = task.system(input)?;
            let is_fitted = system.has_gpus() && system.spec().calibration.is_some();
            let unfitted = || {
                Error::new(format!("{} has nothing to inherit", system.name())).with_hint("name calibrated GPU systems")
            };
            if is_fitted { Ok(system) } else { Err(unfitted()) }
        };
        Ok(match self.pool.as_slice() {
            [] => Pool::of_generation(bundled::systems()?, heir, files),
            [none] if none.name() == Some("none") => Pool::default(),
            names => Pool(names.iter().map(member).collect::<Result<_>>()?),
        })
    }

    /// And the count of rows that the system cannot run, which are left out.
    pub(crate) fn fit_collectives(
        &self,
        given: Option<&System>,
        files: &Files,
        task: &Task,
    ) -> Result<(Calibrated, usize)> {
        let (selection, catalog) = (Selection::of(files, given, task)?, bundled::catalog()?);
        let runs: Vec<_> = selection.runs.iter().map(|&(_, run)| run).collect();
        let start = |seen: &[&Measurement]| {
            let (system, said) = given_or_assumed(given, &runs, seen, catalog.clone())?;
            Ok::<_, Error>((if given.is_some() { system } else { self.system.for_data(&system.into(), task)? }, said))
        };
        let (whole, assumptions) = start(&Vec::from_iter(selection.rows().map(|(_, row)| row)))?;
        task.assume(assumptions);
        let problems = problems(&selection.runs, given, task)?;
        let usable = selection.usable(task, |rows| check_rows(&whole, rows))?;
        let rows: Vec<&Measurement> = usable.rows.iter().map(|(row, ())| *row).collect();
        let (pool, hold_out, caller) =
            (self.pool(&whole, files, task)?, self.hold_out.unwrap_or_default(), task.caller);
        task.assume(pool.assumption());
        let progress = |share| caller.progress("calibrating", share);
        progress(0.0);
        let options = Options { progress: Some(&progress), ..task.options() };
        let calibrated = calibrate(&|seen| Ok(start(seen)?.0), &pool, &rows, files, hold_out, &options)?;
        let measurements = table_of(&thinned(&rows))?;
        let calibrated = calibrated.recording(|it| (it.problems, it.measurements) = (problems, measurements))?;
        task.notes(&calibrated.cautions);
        if calibrated.folds.is_empty() && hold_out != HoldOut::None {
            task.note("the data has only one size, so nothing could be held out");
        }
        Ok((calibrated, usable.skipped))
    }
}

/// What makes `check` find `runs` unhealthy, in words that name no folder.
fn problems(runs: &[(&str, &Run)], system: Option<&System>, task: &Task) -> Result<Vec<String>> {
    let (catalog, options) = (bundled::catalog()?, Options { fidelity: Fidelity::Auto, ..task.options() });
    // Without GPUs, a description says nothing of how fast the software should be.
    let system = system.filter(|it| it.has_gpus() || it.spec().calibration.is_some());
    let standard = Standard { system, catalog: &catalog, options: &options, tolerances: Default::default() };
    let in_words = |Finding { file, message, .. }: Finding| {
        printable(&format!("in {}, {message}", file.rsplit(['/', '\\']).next().unwrap_or_default()))
    };
    let findings = collsim_infer::health::of_runs(runs, &standard).findings.into_iter();
    let mut problems = Vec::from_iter(findings.filter(|it| it.severity == Severity::Problem).map(in_words));
    if problems.len() > MOST_PROBLEMS {
        let more = problems.drain(MOST_PROBLEMS - 1..).count();
        problems.push(format!("and {more} more"));
    }
    task.notes(problems.iter().map(|problem| format!("the data is unhealthy, and the file will say so: {problem}")));
    Ok(problems)
}

fn is_calibration(input: &Input) -> bool {
    input.label().ends_with(".toml")
}
