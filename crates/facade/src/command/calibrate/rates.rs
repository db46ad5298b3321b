//! What `calibrate` says of a fit to training steps.

use collsim_base::{Result, counted};
use collsim_infer::calibrate::Accuracy;
use collsim_infer::calibrate::training::{self, CalibratedRates, Compared};
use collsim_report::Table;
use collsim_workload::training::Workload;
use serde::Serialize;
use serde_json::{Value, json};

use super::Fit;
use crate::command::report::aligned;
use crate::task::Task;

/// Of one workload.
pub fn fit(workload: &Workload, calibrated: &CalibratedRates, task: &Task) -> Result<Fit> {
    let splits = [("held_out", &calibrated.held_out), ("seen", &calibrated.fitted)];
    let errors = splits.map(|(split, rows)| Compared::QUANTITIES.map(|it| (split, it, training::summary(rows, it))));
    report(json!(workload.name), calibrated, errors.as_flattened(), task)
}

/// The rates, with their `errors` by split and quantity.
pub fn report<Row: Serialize>(
    workload: Value,
    calibrated: &CalibratedRates<Row>,
    errors: &[(&str, &str, Accuracy)],
    task: &Task,
) -> Result<Fit> {
    advise(calibrated, task);
    let CalibratedRates { estimates, held_out, record, .. } = calibrated;
    let errors = errors.iter().filter(|(.., summary)| summary.count > 0);
    let of_steps = |split: &str| errors.clone().find(|it| (it.0, it.1) == (split, "step")).map(|it| it.2);
    let by_quantity = Vec::from_iter(errors.clone().map(|(split, quantity, summary)| {
        json!({
            "split": split,
            "quantity": quantity,
            "count": summary.count,
            "mean_abs_error_pct": summary.mean_abs_error_pct,
            "max_abs_error_pct": summary.max_abs_error_pct,
        })
    }));
    let findings = json!({
        "workload": workload,
        "parameters": estimates,
        "undetermined": record.undetermined,
        "hold_out": record.hold_out,
        "held_out": of_steps("held_out"),
        "held_out_rows": held_out,
        "seen": of_steps("seen"),
        "by_quantity": by_quantity,
    });
    let (count, hold_out) = (record.configurations, &record.hold_out);
    let in_words = format!(
        "The fit has {}. Held out in turn: {hold_out}.\n{}",
        counted(count, "configuration"),
        aligned(by_quantity, &[])?
    );
    Ok(Fit {
        findings,
        system: calibrated.system.to_toml()?,
        parameters: Table::of(estimates)?,
        held_out: of_steps("held_out"),
        in_words,
        details: String::new(),
        shows_parameters: false,
    })
}

/// What the data cannot determine.
fn advise<Row>(calibrated @ CalibratedRates { record, .. }: &CalibratedRates<Row>, task: &Task) {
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
