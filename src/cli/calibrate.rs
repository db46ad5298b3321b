use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;

use collsim_calibrate::start::given_or_assumed;
use collsim_calibrate::{Calibrated, Comparison, HoldOut, Summary, calibrate, error_pct, health, runs, training};
use collsim_measure::Measurement;
use collsim_report::{Format, Table, json};
use collsim_sim::Options;
use collsim_system::System;
use collsim_terms::{Collective, Error, Result, printable};
use collsim_training::{Setup, Workload};
use serde::Serialize;

use super::args::{BatchArgs, DataArgs, SystemArgs, parsed};
use super::validate::compare_files;
use super::{Answer, console, train};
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
        train::print_calibration(workload, &calibrated, format)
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
        if !health::is_healthy(&health::of_runs(&logs, None, &catalog, &Options::default())) {
            console::note("`collsim check` finds these logs unhealthy, and the fit takes a fault for normal");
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
        self.print(&calibrated, usable.skipped, format)
    }

    fn print(&self, calibrated: &Calibrated, skipped: usize, format: Format) -> Result<()> {
        let Calibrated { parameters, choices, doubts, folds, .. } = calibrated;
        let errors: Vec<_> = folds.iter().flat_map(|fold| Errors::by_collective(&fold.held_out, &fold.rows)).collect();
        let held_out: Vec<_> = folds.iter().flat_map(|fold| &fold.rows).collect();
        let (unseen, seen) = (calibrated.held_out(), calibrated.seen_errors());
        match format {
            Format::Csv => {
                choices.iter().chain(doubts).for_each(console::note);
                errors.iter().for_each(|it| {
                    console::note(format!("{} on {}, held out: {}", it.collective, it.held_out, it.summary))
                });
                console::print_rows(parameters, &[], format)
            }
            Format::Json => console::print(json(&serde_json::json!({
                "parameters": parameters,
                "choices": choices,
                "undetermined": calibrated.system.spec().calibration.as_ref().map(|record| &record.undetermined),
                "doubts": doubts,
                "held_out": unseen,
                "held_out_by_collective": errors,
                "held_out_rows": held_out,
                "seen": seen,
                "skipped": skipped,
            }))),
            Format::Table => {
                let mut text = Table::of(parameters)?.render(format) + "\n";
                choices.iter().chain(doubts).for_each(|sentence| _ = writeln!(text, "- {}", printable(sentence)));
                if let Some(unseen) = unseen {
                    _ = writeln!(text, "\n{}\nHeld out of the fit: {unseen}.", Table::of(&errors)?.render(format));
                }
                _ = writeln!(
                    text,
                    "Fitted on all rows, and judged on the same: {seen}.\nWrote {}.",
                    self.out.display()
                );
                console::print(text)
            }
        }
    }
}

#[derive(Serialize)]
struct Errors<'a> {
    held_out: &'a str,
    collective: Collective,
    #[serde(flatten)]
    summary: Summary,
    /// Of NCCL's own formula, with nothing fitted.
    nccl_formula_mean_abs_error_pct: Option<f64>,
}

impl<'a> Errors<'a> {
    fn by_collective(held_out: &'a str, rows: &[Comparison]) -> impl Iterator<Item = Self> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        rows.iter().for_each(|row| groups.entry(row.collective).or_default().push(row));
        groups.into_iter().map(move |(collective, rows)| {
            let formula = Summary::of(rows.iter().filter_map(|row| Some(error_pct(row.nccl_formula_us?, row.time_us))));
            let summary = Summary::of(rows.iter().map(|row| row.error_pct));
            Self {
                held_out,
                collective,
                summary,
                nccl_formula_mean_abs_error_pct: (formula.count > 0).then_some(formula.mean_abs_error_pct),
            }
        })
    }
}
