//! What `calibrate` prints of a fit to collectives.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use collsim_calibrate::{Advice, Calibrated, Comparison, Summary, error_pct};
use collsim_report::{Format, Table, json};
use collsim_terms::{Collective, Result, printable};
use serde::Serialize;

use crate::cli::console;

pub fn print(
    calibrated: &Calibrated,
    advice: Option<Advice>,
    skipped: usize,
    out: &Path,
    format: Format,
) -> Result<()> {
    let Calibrated { parameters, choices, doubts, folds, .. } = calibrated;
    let errors: Vec<_> = folds.iter().flat_map(|fold| Errors::by_collective(&fold.held_out, &fold.rows)).collect();
    let held_out: Vec<_> = folds.iter().flat_map(|fold| &fold.rows).collect();
    let (unseen, seen) = (calibrated.held_out(), calibrated.seen_errors());
    let misses = calibrated.misses();
    match format {
        Format::Csv => {
            choices.iter().chain(doubts).chain(&misses).for_each(console::note);
            advice.iter().for_each(|advice| console::note(advice.to_string().replace("\n ", "")));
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
            "missed_rows": calibrated.missed(),
            "next_measurement": advice,
            "skipped": skipped,
        }))),
        Format::Table => {
            let mut text = Table::of(parameters)?.render(format) + "\n";
            choices
                .iter()
                .chain(doubts)
                .chain(&misses)
                .for_each(|sentence| _ = writeln!(text, "- {}", printable(sentence)));
            if let Some(unseen) = unseen {
                _ = writeln!(text, "\n{}\nHeld out of the fit: {unseen}.", Table::of(&errors)?.render(format));
            }
            _ = writeln!(text, "Fitted on all rows, and judged on the same: {seen}.\nWrote {}.", out.display());
            advice.iter().for_each(|advice| _ = writeln!(text, "\n{advice}"));
            console::print(text)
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
