mod parameters;
mod rates;

use std::path::PathBuf;

use collsim_calibrate::start::given_or_assumed;
use collsim_calibrate::{Advice, HoldOut, Pool, Question, advise, calibrate, health, runs, training};
use collsim_measure::Measurement;
use collsim_report::Format;
use collsim_sim::{Algorithm, Options};
use collsim_system::System;
use collsim_terms::{Collective, Error, Result};
use collsim_training::{Setup, Workload};
use collsim_units::Bytes;

use super::args::{BatchArgs, DataArgs, SystemArgs, parsed};
use super::validate::compare_files;
use super::{Answer, console};
use crate::bundled::{self, Files};
use crate::inputs::Inputs;

/// Fit a system's physical parameters to measurements, and say how wrong it is on rows held out of the fit
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  collsim calibrate 1-node.log 2-nodes.log 4-nodes.log --out cluster.toml
  collsim calibrate --system sip6 latencies.csv --hold-out topology --out mine.toml
  collsim calibrate --system ascend-910b3 --workload my-model.toml step_times.csv --out mine.toml")]
pub struct Args {
    #[command(flatten)]
    system: SystemArgs,
    #[command(flatten)]
    data: DataArgs,
    /// Fit this workload's training rates, to step traces or step times; layouts are held out in turn
    #[arg(long, value_name = "NAME|FILE")]
    workload: Option<String>,
    #[command(flatten)]
    batch: BatchArgs,
    /// Where to write the calibrated system
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// What a first fit is not shown: every other size (sizes), the largest node count or else sizes (largest), each
    /// topology in turn (topology), or none
    #[arg(long, default_value = "sizes", value_parser = parsed::<HoldOut>)]
    hold_out: HoldOut,
    /// Calibrated systems to inherit from what the data leaves open, or `none`; by default the bundled ones with the
    /// same generation of GPU
    #[arg(long, value_name = "NAMES|FILES", value_delimiter = ',', conflicts_with = "workload")]
    pool: Vec<String>,
    #[command(flatten)]
    question: QuestionArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The prediction to suggest a further measurement for")]
#[group(conflicts_with = "workload")]
struct QuestionArgs {
    /// Hosts; by default eight times the most that were measured
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    predict_nodes: Option<u32>,
    /// By default 1GiB
    #[arg(long, value_name = "SIZE", value_parser = parsed::<Bytes>)]
    predict_size: Option<Bytes>,
    /// By default all_reduce
    #[arg(long, value_name = "NAME", value_parser = parsed::<Collective>)]
    predict_collective: Option<Collective>,
    /// By default NCCL's choice
    #[arg(long, value_name = "NAME", value_parser = parsed::<Algorithm>)]
    predict_algorithm: Option<Algorithm>,
}

impl QuestionArgs {
    /// The fit is done by now, so a question that has no answer is only noted; and only if it was asked.
    fn advice(&self, system: &System) -> Option<Advice> {
        let Self { predict_nodes: nodes, predict_size: size, predict_collective: collective, .. } = *self;
        let algorithm = self.predict_algorithm.clone();
        let is_asked = nodes.is_some() || size.is_some() || collective.is_some() || algorithm.is_some();
        let question = Question {
            collective: collective.unwrap_or_default(),
            nodes,
            size: size.unwrap_or(Bytes::gib(1)),
            algorithm,
        };
        let advice =
            advise(system, &question).and_then(|it| it.ok_or_else(|| Error::new("nccl-tests cannot run that call")));
        advice
            .inspect_err(|error| {
                if is_asked {
                    console::note(format!("no measurement is suggested: {}", error.message()))
                }
            })
            .ok()
    }
}

impl Args {
    pub fn run(self, inputs: &Inputs, format: Format) -> Result<Answer> {
        let wants_system = self.system.system.is_some() || self.workload.is_some();
        let given = wants_system.then(|| self.data.system(&self.system, inputs)).transpose()?;
        let files = self.data.read(inputs, self.system.nodes, given.as_ref())?;
        let workload = self.workload.as_ref().map(|name| self.batch.workload(name, inputs)).transpose()?;
        inputs.protect(&self.out)?;
        match given.as_ref().zip(workload) {
            Some((system, workload)) => self.fit_training(system, &workload, &files, inputs, format),
            None => self.fit_collectives(given.as_ref(), &files, inputs, format),
        }
        .map(|()| Answer::Done)
    }

    fn fit_training(
        &self,
        system: &System,
        workload: &Workload,
        files: &Files,
        inputs: &Inputs,
        format: Format,
    ) -> Result<()> {
        if ![HoldOut::default(), HoldOut::None].contains(&self.hold_out) {
            let message = format!("`--hold-out {}` is for collectives; training holds out layouts", self.hold_out);
            return Err(Error::new(message).with_hint("leave the option out, or pass `--hold-out none`"));
        }
        let setup = Setup::new(bundled::training_defaults()?);
        let calibrated = training::calibrate(system, workload, &setup, files, self.hold_out != HoldOut::None)?;
        inputs.write(&self.out, calibrated.system.to_toml()?)?;
        console::note(format!("wrote {}", self.out.display()));
        rates::print(workload, &calibrated, format)
    }

    fn pool(&self, heir: &System, files: &Files, inputs: &Inputs) -> Result<Pool> {
        let member = |name: &String| {
            let system = inputs.system(name)?;
            let is_fitted = system.has_nccl_section() && system.spec().calibration.iter().any(|it| it.spread.is_some());
            let unfitted = || {
                Error::new(format!("{name} has nothing to inherit"))
                    .with_hint("name GPU systems that this release has calibrated")
            };
            is_fitted.then_some(system).ok_or_else(unfitted)
        };
        Ok(match self.pool.as_slice() {
            [] => Pool::of_generation(bundled::systems()?, heir, files),
            [none] if none == "none" => Pool::default(),
            names => Pool(names.iter().map(member).collect::<Result<_>>()?),
        })
    }

    fn fit_collectives(&self, given: Option<&System>, files: &Files, inputs: &Inputs, format: Format) -> Result<()> {
        let (named_runs, catalog) = (runs(files)?, bundled::catalog()?);
        let runs: Vec<_> = named_runs.iter().map(|&(_, run)| run).collect();
        let start = |seen: &[&Measurement]| {
            let (system, said) = given_or_assumed(given, &runs, seen, catalog.clone())?;
            Ok::<_, Error>((if given.is_some() { system } else { self.system.apply_for_data(&system)? }, said))
        };
        let (whole, assumptions) = start(&runs.iter().flat_map(|run| &run.rows).collect::<Vec<_>>())?;
        assumptions.iter().for_each(console::note);
        let logs: Vec<_> = named_runs.into_iter().filter(|(_, run)| run.library.is_some()).collect();
        if !health::is_healthy(&health::of_runs(&logs, given, &catalog, &Options::default())) {
            console::note(
                "`collsim check` finds these logs unhealthy; if it is right, the fit takes a fault for normal",
            );
        }

        // Rows that the system cannot run are named here, and left out.
        let usable = compare_files(&whole, files, collsim_calibrate::check_rows)?;
        let rows: Vec<&Measurement> = usable.rows.iter().map(|(row, ())| *row).collect();
        let pool = self.pool(&whole, files, inputs)?;
        pool.note().into_iter().for_each(console::note);
        let bar = console::progress("calibrating", 100);
        let calibrated = calibrate(&|seen| Ok(start(seen)?.0), &pool, &rows, files, self.hold_out, &|share| {
            bar.set_position((100.0 * share) as u64)
        })?;
        drop(bar);
        calibrated.cautions.iter().for_each(console::note);
        inputs.write(&self.out, calibrated.system.to_toml()?)?;
        if calibrated.folds.is_empty() && self.hold_out != HoldOut::None {
            console::note("the data has only one size, so nothing could be held out");
        }
        parameters::print(&calibrated, self.question.advice(&calibrated.system), usable.skipped, &self.out, format)
    }
}
