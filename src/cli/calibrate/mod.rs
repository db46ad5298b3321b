mod parameters;
mod rates;

use std::path::PathBuf;

use collsim_calibrate::start::given_or_assumed;
use collsim_calibrate::{HoldOut, calibrate, health, runs, training};
use collsim_measure::Measurement;
use collsim_report::Format;
use collsim_sim::Options;
use collsim_system::System;
use collsim_terms::{Error, Result};
use collsim_training::{Setup, Workload};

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
}

impl Args {
    pub fn run(self, inputs: &Inputs, format: Format) -> Result<Answer> {
        let wants_system = self.system.system.is_some() || self.workload.is_some();
        let given = wants_system.then(|| self.system.load(inputs)).transpose()?;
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

    fn fit_collectives(&self, given: Option<&System>, files: &Files, inputs: &Inputs, format: Format) -> Result<()> {
        let (named_runs, catalog) = (runs(files)?, bundled::catalog()?);
        let runs: Vec<_> = named_runs.iter().map(|&(_, run)| run).collect();
        let start = |seen: &[&Measurement]| {
            let (system, said) = given_or_assumed(given, &runs, seen, catalog.clone())?;
            Ok::<_, Error>((if given.is_some() { system } else { self.system.apply(&system)? }, said))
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
        let bar = console::progress("calibrating", 100);
        let calibrated = calibrate(&|seen| Ok(start(seen)?.0), &rows, files, self.hold_out, &|share| {
            bar.set_position((100.0 * share) as u64)
        })?;
        drop(bar);
        calibrated.cautions.iter().for_each(console::note);
        inputs.write(&self.out, calibrated.system.to_toml()?)?;
        if calibrated.folds.is_empty() && self.hold_out != HoldOut::None {
            console::note("the data has only one size, so nothing could be held out");
        }
        parameters::print(&calibrated, usable.skipped, &self.out, format)
    }
}
