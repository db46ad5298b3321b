//! What `calibrate` and `validate` do with a workload.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use collsim_calibrate::training::{self, Calibrated, Compared};
use collsim_measure::{Data, Hints};
use collsim_report::{Format, json, write_atomically};
use collsim_system::System;
use collsim_terms::{Result, Source};
use collsim_training::Device;
use serde_json::{Value, json};

use super::setup;
use crate::bundled;
use crate::cli::console;

/// Each file's name and content.
type Files = Vec<(String, Data)>;

/// Fits the workload's rates, prints them with their errors, and writes the whole system to `out`.
pub fn calibrate(
    system: &System,
    workload: &str,
    data: &[(String, Data)],
    hold_out: bool,
    out: &Path,
    format: Format,
) -> Result<()> {
    let (file, workload) = (PathBuf::from(workload), super::workload(workload)?);
    let inputs = data.iter().map(|(name, _)| name.into()).chain([file]).chain(workload.config.clone());
    console::protect_inputs(out, inputs)?;
    let calibrated = training::calibrate(system, &workload, &setup()?, data, hold_out)?;
    write_atomically(out, calibrated.system.to_toml()?)?;
    advise(&calibrated);
    console::note(format!("wrote {}", out.display()));

    let Calibrated { estimates, fitted, held_out, record, .. } = &calibrated;
    let errors = [summaries(held_out, "held out"), summaries(fitted, "all")].concat();
    match format {
        Format::Json => console::print(json(&json!({
            "workload": workload.name,
            "parameters": estimates,
            "undetermined": record.undetermined,
            "hold_out": record.hold_out,
            "errors": errors,
            "held_out": held_out,
        }))),
        Format::Csv => console::print_rows(estimates, &[], format),
        Format::Table => {
            console::print_rows(estimates, &[], format)?;
            console::print(format!(
                "\n{} configurations; left out in turn: {}\n",
                record.configurations, record.hold_out
            ))?;
            console::print_rows(errors, &[], format)
        }
    }
}

fn summaries(rows: &[Compared], split: &str) -> Vec<Value> {
    let all = Compared::QUANTITIES.into_iter().map(|quantity| (quantity, training::summary(rows, quantity)));
    let rows = all.filter(|(_, summary)| summary.count > 0).map(|(quantity, summary)| {
        json!({
            "rows": split,
            "quantity": quantity,
            "count": summary.count,
            "mean_abs_error_pct": summary.mean_abs_error_pct,
            "max_abs_error_pct": summary.max_abs_error_pct,
        })
    });
    rows.collect()
}

/// What the data cannot determine.
fn advise(Calibrated { record, .. }: &Calibrated) {
    if !record.undetermined.is_empty() {
        let keys = record.undetermined.join(", ");
        console::note(format!("the data does not determine {keys}; other values would fit about as well"));
    }
    let degrees = [("dp", record.dp), ("tp", record.tp), ("pp", record.pp), ("cp", record.cp), ("nodes", record.nodes)];
    for (name, [least, _]) in degrees.into_iter().filter(|(_, [least, most])| least == most) {
        console::note(format!("every run has {name} = {least}, so the data says nothing of others"));
    }
    if record.hold_out == "each configuration" {
        console::note("there are too few layouts to leave out a whole one, so expect larger errors on a new layout");
    }
}

/// Every measurement in `data` beside its prediction.
pub fn compare(system: &System, workload: &str, data: &[(String, Data)]) -> Result<Vec<Compared>> {
    let (workload, setup) = (super::workload(workload)?, setup()?);
    let rows = training::compare(system, &workload, &setup, data)?;
    if rows.iter().any(|row| row.quantity == "step") {
        Device::of(system, &workload, &setup.defaults)?.assumptions.iter().for_each(console::note);
    }
    Ok(rows)
}

/// The training measurements that are bundled for `system`, by workload.
pub fn bundled_data(system: &str) -> Result<Vec<(String, Files)>> {
    let (folder, mut workloads) = (format!("validation/{system}/"), BTreeMap::<String, Files>::new());
    for (path, text) in bundled::files_in(&folder) {
        if let Some((workload, _)) = path.split_once('/') {
            let source = Source::new(format!("{folder}{path}"), text);
            let data = collsim_measure::read(&source, &Hints::default())?.data;
            workloads.entry(workload.into()).or_default().push((source.name, data));
        }
    }
    Ok(workloads.into_iter().collect())
}
