use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;

use collsim_calibrate::start::assume;
use collsim_calibrate::{Calibrated, Comparison, HoldOut, Summary, calibrate, error_pct, runs};
use collsim_measure::Measurement;
use collsim_report::{Format, Table, json, printable};
use collsim_terms::{Collective, Result};
use serde::Serialize;

use super::args::{DataArgs, SystemArgs, parsed};
use super::validate::compare_files;
use super::{Answer, console, train};
use crate::bundled;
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
        let files = self.data.read(inputs, self.system.nodes)?;
        if let Some(workload) = &self.workload {
            let (system, workload) = (self.system.load(inputs)?, inputs.workload(workload)?);
            inputs.protect(&self.out)?;
            let calibrated = train::calibrate(&system, &workload, &files, self.hold_out != HoldOut::None)?;
            inputs.write(&self.out, calibrated.system.to_toml()?)?;
            console::note(format!("wrote {}", self.out.display()));
            return train::print_calibration(&workload, &calibrated, format).map(|()| Answer::Done);
        }
        let given = self.system.system.is_some().then(|| self.system.load(inputs)).transpose()?;
        inputs.protect(&self.out)?;
        let runs: Vec<_> = runs(&files)?.into_iter().map(|(_, run)| run).collect();
        let start = |seen: &[&Measurement]| match &given {
            Some(system) => Ok((system.clone(), Vec::new())),
            None => assume(&runs, seen, bundled::catalog()?).and_then(|(it, said)| Ok((self.system.apply(it)?, said))),
        };
        let (whole, assumptions) = start(&runs.iter().flat_map(|run| &run.rows).collect::<Vec<_>>())?;
        assumptions.iter().for_each(console::note);

        // Rows that the system cannot run are named here, and left out.
        let usable = compare_files(&whole, &files, collsim_calibrate::check_rows)?;
        let rows: Vec<&Measurement> = usable.rows.iter().map(|(row, ())| *row).collect();
        let names: Vec<_> = files.iter().map(|(name, _)| name.as_str()).collect();
        let bar = console::progress("calibrating", 100);
        let calibrated = calibrate(&|seen| Ok(start(seen)?.0), &rows, &names, self.hold_out, &|share| {
            bar.set_position((100.0 * share) as u64)
        })?;
        drop(bar);
        calibrated.cautions.iter().for_each(console::note);
        inputs.write(&self.out, calibrated.system.to_toml()?)?;
        if calibrated.folds.is_empty() && self.hold_out != HoldOut::None {
            console::note("the data has only one size, so nothing could be held out");
        }
        self.print(&calibrated, usable.skipped, format).map(|()| Answer::Done)
    }

    fn print(&self, calibrated: &Calibrated, skipped: usize, format: Format) -> Result<()> {
        let Calibrated { parameters, choices, undetermined, folds, .. } = calibrated;
        let errors: Vec<_> = folds.iter().flat_map(|fold| Errors::by_collective(&fold.held_out, &fold.rows)).collect();
        let held_out: Vec<_> = folds.iter().flat_map(|fold| &fold.rows).collect();
        let (unseen, seen) = (calibrated.held_out(), calibrated.seen_errors());
        match format {
            Format::Csv => {
                choices.iter().chain(undetermined).for_each(console::note);
                errors.iter().for_each(|it| {
                    console::note(format!("{} on {}, held out: {}", it.collective, it.held_out, it.summary))
                });
                console::print_rows(parameters, &[], format)
            }
            Format::Json => console::print(json(&serde_json::json!({
                "parameters": parameters,
                "choices": choices,
                "undetermined": undetermined,
                "held_out": unseen,
                "held_out_by_collective": errors,
                "held_out_rows": held_out,
                "seen": seen,
                "skipped": skipped,
            }))),
            Format::Table => {
                let mut text = Table::of(parameters)?.render(format) + "\n";
                choices.iter().chain(undetermined).for_each(|sentence| _ = writeln!(text, "- {}", printable(sentence)));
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
    tuner_mean_abs_error_pct: Option<f64>,
}

impl<'a> Errors<'a> {
    fn by_collective(held_out: &'a str, rows: &[Comparison]) -> impl Iterator<Item = Self> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        rows.iter().for_each(|row| groups.entry(row.collective).or_default().push(row));
        groups.into_iter().map(move |(collective, rows)| {
            let tuner = Summary::of(rows.iter().filter_map(|row| Some(error_pct(row.tuner_us?, row.time_us))));
            let summary = Summary::of(rows.iter().map(|row| row.error_pct));
            Self {
                held_out,
                collective,
                summary,
                tuner_mean_abs_error_pct: (tuner.count > 0).then_some(tuner.mean_abs_error_pct),
            }
        })
    }
}
