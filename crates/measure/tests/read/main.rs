#![allow(clippy::unwrap_used)]

mod commands;
mod crashes;
mod logs;
mod mutations;
mod nodes;
mod profiles;
mod samples;
mod tables;

use collsim_base::{Collective, Error, Source};
use collsim_measure::{Data, Hints, Measurement, Reading, Run, read};

const LOG: &str = include_str!("fixtures/all_reduce.log");
const JSON: &str = include_str!("fixtures/all_gather.json");
const OSU: &str = include_str!("fixtures/osu.txt");
const REPORT: &str = include_str!("fixtures/rccl-report.csv");
const JSON_REPORT: &str = include_str!("fixtures/rccl-report.json");
const TABLE: &str = include_str!("fixtures/table.csv");
const MANIFEST: &str = include_str!("fixtures/manifest.txt");
const MATRIX: &str = include_str!("fixtures/topo.txt");
const XML: &str = include_str!("fixtures/topo.xml");
const VERBOSE: &str = include_str!("fixtures/verbose.mpiP");
const CONCISE: &str = include_str!("fixtures/concise.mpiP");

fn all_reduce_on(ranks: u32, nodes: u32) -> Hints {
    Hints { collective: Some(Collective::AllReduce), ranks: Some(ranks), nodes: Some(nodes), ..Hints::default() }
}

fn reading_with(text: &str, hints: &Hints) -> Reading {
    read(&Source::new("file", text), hints).unwrap_or_else(|error| panic!("{error}"))
}

fn reading(text: &str) -> Reading {
    reading_with(text, &Hints::default())
}

fn error_with(text: &str, hints: &Hints) -> Error {
    read(&Source::new("file", text), hints).unwrap_err()
}

fn error(text: &str) -> Error {
    error_with(text, &Hints::default())
}

fn runs(reading: Reading) -> Vec<Run> {
    let Data::Timings(timings) = reading.data else { panic!("not timings: {:?}", reading.data) };
    timings.runs
}

/// Without their lines, so that differently laid out files compare equal.
fn rows(reading: Reading) -> Vec<Measurement> {
    runs(reading).into_iter().flat_map(|run| run.rows).map(|row| Measurement { line: 0, ..row }).collect()
}

fn sizes_and_times(reading: Reading) -> Vec<(u64, f64)> {
    rows(reading).iter().map(|row| (row.size.0, row.time.0)).collect()
}

#[track_caller]
fn assert_says(said: impl ToString, phrase: &str) {
    assert!(said.to_string().contains(phrase), "`{phrase}` is not in: {}", said.to_string());
}
