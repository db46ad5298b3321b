//! What `calibrate` says of a fit to collectives.

use std::collections::BTreeMap;

use collsim_base::{Collective, Result, counted, error_pct, printable};
use collsim_infer::calibrate::{Accuracy, Calibrated, Comparison, MeasuringAdvice};
use collsim_report::Table;
use serde::Serialize;

use super::Fit;
use crate::command::report::aligned;
use crate::command::words::mean_error;

/// And what its table of parameters leaves unsaid, a line each.
pub fn fit(calibrated: &Calibrated, advice: Option<MeasuringAdvice>, skipped: usize) -> Result<(Fit, Vec<String>)> {
    let Calibrated { parameters, choices, doubts, folds, .. } = calibrated;
    let errors: Vec<_> = folds.iter().flat_map(|fold| Errors::by_collective(&fold.held_out, &fold.rows)).collect();
    let held_out: Vec<_> = folds.iter().flat_map(|fold| &fold.rows).collect();
    let (unseen, seen) = (calibrated.held_out(), calibrated.seen_errors());
    let misses = calibrated.misses();
    let listed = |sentences: &[String]| String::from_iter(sentences.iter().map(|it| format!("- {}\n", printable(it))));
    let (rows, error) = (counted(seen.count, "row"), mean_error(seen));
    let mut in_words = format!("The system that is written is fitted on all {rows}, and has {error} on them.\n");
    in_words.extend(advice.iter().map(|advice| format!("\n{advice}\n")));
    if unseen.is_some() {
        in_words += &format!("\nHeld out of the fit:\n{}", aligned(errors.iter().map(Errors::brief), &[])?);
    }
    let remarks = [&choices[..], &misses].concat();
    in_words.extend((!remarks.is_empty()).then(|| format!("\n{}", listed(&remarks))));
    let mut lines = [&remarks[..], doubts].concat();
    lines.extend(advice.iter().map(|advice| advice.to_string().replace("\n ", "").replace('\n', " ")));
    lines.extend(errors.iter().map(|it| format!("{} on {}, held out: {}", it.collective, it.held_out, it.summary)));
    let findings = serde_json::json!({
        "parameters": parameters,
        "choices": choices,
        "undetermined": calibrated.system.spec().calibration.as_ref().map(|record| &record.undetermined),
        "doubts": doubts,
        "problems": calibrated.system.spec().calibration.as_ref().map(|record| &record.problems),
        "held_out": unseen,
        "held_out_by_collective": errors,
        "held_out_rows": held_out,
        "seen": seen,
        "missed_rows": calibrated.missed(),
        "next_measurement": advice,
        "skipped": skipped,
    });
    let (system, parameters, details) =
        (calibrated.system.to_toml()?, Table::of(parameters)?, format!("\n{}", listed(doubts)));
    Ok((Fit { findings, system, parameters, held_out: unseen, in_words, details, shows_parameters: false }, lines))
}

#[derive(Serialize)]
struct Errors<'a> {
    held_out: &'a str,
    collective: Collective,
    #[serde(flatten)]
    summary: Accuracy,
    /// Of NCCL's own formula, with nothing fitted.
    nccl_formula_mean_abs_error_pct: Option<f64>,
}

impl<'a> Errors<'a> {
    /// For the terminal.
    fn brief(&self) -> serde_json::Value {
        serde_json::json!({
            "split": self.held_out,
            "collective": self.collective,
            "rows": self.summary.count,
            "mean error %": self.summary.mean_abs_error_pct,
            "median %": self.summary.median_abs_error_pct,
            "worst %": self.summary.max_abs_error_pct,
            "mean error % of NCCL's own formula": self.nccl_formula_mean_abs_error_pct,
        })
    }

    fn by_collective(held_out: &'a str, rows: &[Comparison]) -> impl Iterator<Item = Self> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        rows.iter().for_each(|row| groups.entry(row.collective).or_default().push(row));
        groups.into_iter().map(move |(collective, rows)| {
            let formula =
                Accuracy::of(rows.iter().filter_map(|row| Some(error_pct(row.nccl_formula_us?, row.time_us))));
            let summary = Accuracy::of(rows.iter().map(|row| row.error_pct));
            let nccl_formula_mean_abs_error_pct = (formula.count > 0).then_some(formula.mean_abs_error_pct);
            Self { held_out, collective, summary, nccl_formula_mean_abs_error_pct }
        })
    }
}
