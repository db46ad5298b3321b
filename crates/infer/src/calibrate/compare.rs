//! Measured against predicted, row by row.

use collsim_base::{
    Collective, Dtype, Error, GatingColumns, Micros, OptionName, Protocol, Rank, Result, error_pct, percent_true,
};
use collsim_collectives::Algorithm;
use collsim_machine::System;
use collsim_measure::{Data, Measurement, Run};
use collsim_sim::{Options, admit, predict};
use serde::Serialize;

use crate::calibrate::repeats::once_each;

/// The columns of a measurement table, and then the prediction.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    pub collective: Collective,
    pub ranks: Rank,
    pub nodes: u32,
    /// `auto` where the library chose, as for the next.
    pub algorithm: String,
    pub protocol: String,
    pub dtype: Dtype,
    pub size_bytes: u64,
    pub time_us: Micros,
    pub channels: Option<u32>,
    pub gpus_per_process: Option<u32>,
    pub topology: Option<String>,
    pub predicted_us: Micros,
    pub error_pct: f64,
    pub system: String,
    pub simulated_algorithm: Option<Algorithm>,
    pub simulated_protocol: Option<Protocol>,
    /// What NCCL's own tuning formula expects, as a baseline.
    pub nccl_formula_us: Option<Micros>,
    /// The interval, if the system is calibrated.
    pub predicted_low_us: Option<Micros>,
    pub predicted_high_us: Option<Micros>,
    #[serde(flatten)]
    pub gating: Option<GatingColumns>,
}

/// The share of the rows with an interval that lie within it.
pub fn held_pct<'a>(rows: impl IntoIterator<Item = &'a Comparison>) -> Option<f64> {
    let holds = |row: &Comparison| Some((row.predicted_low_us?.0..=row.predicted_high_us?.0).contains(&row.time_us.0));
    percent_true(rows.into_iter().filter_map(holds))
}

/// Each run, with the name of its file.
pub fn runs(files: &[(String, Data)]) -> Result<Vec<(&str, &Run)>> {
    let mut runs = Vec::new();
    for (name, data) in files {
        let Data::Timings(timings) = data else {
            let hint = format!(
                "training tables need {}; for the rest see `collsim import`, `check` and `replay`",
                OptionName::Workload
            );
            return Err(Error::new(format!("{name} holds no timings of collectives")).with_hint(hint));
        };
        runs.extend(timings.runs.iter().map(|run| (name.as_str(), run)));
    }
    Ok(runs)
}

/// What a comparison needs of a simulation. It is small, since there may be a million.
#[derive(Clone, Debug)]
pub struct Predicted {
    time: Micros,
    algorithm: Option<Algorithm>,
    protocol: Option<Protocol>,
    nccl_formula: Option<Micros>,
    interval: [Option<Micros>; 2],
}

/// A prediction for each row, or why `system` cannot run it. `done` is called after each.
pub fn predict_rows(
    system: &System,
    rows: &[&Measurement],
    options: &Options,
    done: &(dyn Fn() + Sync),
) -> Vec<Result<Predicted>> {
    once_each(system, rows, |case, count| {
        let prediction = case.and_then(|case| predict(&case.system, &case.request, options));
        (0..count).for_each(|_| done());
        prediction.map(|it| Predicted {
            time: it.outcome.time.into(),
            interval: it.timing().interval_us(),
            algorithm: it.outcome.algorithm,
            protocol: it.outcome.protocol,
            nccl_formula: it.outcome.tuner_time,
        })
    })
}

impl Comparison {
    pub fn new(system: &System, row: &Measurement, predicted: Predicted) -> Self {
        let [predicted_low_us, predicted_high_us] = predicted.interval;
        Self {
            collective: row.collective,
            ranks: row.ranks,
            nodes: row.nodes,
            algorithm: row.algorithm.clone().unwrap_or_else(|| "auto".into()),
            protocol: row.protocol.map_or("auto", Protocol::name).into(),
            dtype: row.dtype,
            size_bytes: row.size.0,
            time_us: row.time,
            channels: row.channels,
            gpus_per_process: row.gpus_per_process,
            topology: row.topology.clone(),
            predicted_us: predicted.time,
            error_pct: error_pct(predicted.time, row.time),
            system: system.name().into(),
            simulated_algorithm: predicted.algorithm,
            simulated_protocol: predicted.protocol,
            nccl_formula_us: predicted.nccl_formula,
            predicted_low_us,
            predicted_high_us,
            gating: GatingColumns::of(row.gating, row.size, row.dtype),
        }
    }
}

/// Like [`predict_rows`], with each prediction beside its row.
pub fn compare(
    system: &System,
    rows: &[&Measurement],
    options: &Options,
    done: &(dyn Fn() + Sync),
) -> Vec<Result<Comparison>> {
    let predictions = predict_rows(system, rows, options, done).into_iter().zip(rows);
    predictions.map(|(predicted, row)| Ok(Comparison::new(system, row, predicted?))).collect()
}

/// For each row, whether `system` has a schedule for it. Nothing is simulated.
pub fn check_rows(system: &System, rows: &[&Measurement]) -> Vec<Result<()>> {
    once_each(system, rows, |case, _| case.and_then(|case| admit(&case.system, &case.request, &Options::default())))
}
