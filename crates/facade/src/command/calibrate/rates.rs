//! What `calibrate` says of a fit to training steps.

use collsim_calibrate::training::{self, Calibrated, Compared};
use collsim_report::Table;
use collsim_terms::Result;
use collsim_training::Workload;
use serde_json::{Value, json};

use super::Fit;
use crate::command::report::aligned;
use crate::task::Task;

/// The rates, with their errors.
pub fn fit(workload: &Workload, calibrated: &Calibrated, task: &Task) -> Result<Fit> {
    advise(calibrated, task);
    let Calibrated { estimates, fitted, held_out, record, .. } = calibrated;
    let errors = [summaries(held_out, "held_out"), summaries(fitted, "seen")].concat();
    let findings = json!({
        "workload": workload.name,
        "parameters": estimates,
        "undetermined": record.undetermined,
        "hold_out": record.hold_out,
        "held_out": (!held_out.is_empty()).then(|| training::summary(held_out, "step")),
        "held_out_rows": held_out,
        "seen": training::summary(fitted, "step"),
        "by_quantity": errors,
    });
    let (count, hold_out) = (record.configurations, &record.hold_out);
    let in_words = format!("{count} configurations; left out in turn: {hold_out}\n{}", aligned(errors, &[])?);
    Ok(Fit { findings, system: calibrated.system.to_toml()?, parameters: Table::of(estimates)?, in_words })
}

fn summaries(rows: &[Compared], split: &str) -> Vec<Value> {
    let all = Compared::QUANTITIES.into_iter().map(|quantity| (quantity, training::summary(rows, quantity)));
    let rows = all.filter(|(_, summary)| summary.count > 0).map(|(quantity, summary)| {
        json!({
            "split": split,
            "quantity": quantity,
            "count": summary.count,
            "mean_abs_error_pct": summary.mean_abs_error_pct,
            "max_abs_error_pct": summary.max_abs_error_pct,
        })
    });
    rows.collect()
}

/// What the data cannot determine.
fn advise(calibrated @ Calibrated { record, .. }: &Calibrated, task: &Task) {
    if !record.undetermined.is_empty() {
        let keys = record.undetermined.join(", ");
        task.note(format!("the data does not determine {keys}; other values would fit about as well"));
    }
    let degrees = [("dp", record.dp), ("tp", record.tp), ("pp", record.pp), ("cp", record.cp), ("nodes", record.nodes)];
    for (name, [least, _]) in degrees.into_iter().filter(|(_, [least, most])| least == most) {
        task.note(format!("every run has {name} = {least}, so the data says nothing of others"));
    }
    if !calibrated.spared_whole_layouts() {
        task.note("there are too few layouts to leave out a whole one, so expect larger errors on a new layout");
    }
}
