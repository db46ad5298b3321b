//! Measured against simulated bandwidth at the large sizes.

use std::sync::Arc;

use collsim_calibrate::start::{assume, wire};
use collsim_calibrate::{Case, cases};
use collsim_measure::{Library, Measurement, Run};
use collsim_sim::Options;
use collsim_system::{Catalog, System};
use collsim_terms::{Error, Result};
use collsim_units::Bytes;

use crate::finding::rate;
use crate::{Finding, Series, Severity, busbw};

/// Shares of the expected bandwidth, on a system that the user gave.
const PROBLEM_BELOW: f64 = 0.7;
const WARNING_BELOW: f64 = 0.85;
/// The same where latency still counts, or where a node's links are assumed: cut-down models have half.
const SURELY_SLOW: f64 = 0.4;
/// Smaller sizes measure only latency, which varies with the software.
const MATTERS_FROM: Bytes = Bytes::mib(2);
/// Of one usual NIC: less than anyone would give such a node.
const NO_NIC_IS_SLOWER: f64 = 0.2;

pub fn find(series: &Series, given: Option<&System>, catalog: &Arc<Catalog>, options: &Options) -> Vec<Finding> {
    // The best of the three largest, so that one bad size is an outlier and not a slow machine.
    let large = series.rows.iter().rev().take(3).copied().filter(|row| wire::is_large(row));
    let row = large.max_by_key(|row| wire::algbw(row).bytes_per_second()).unwrap_or(series.largest());
    let compare = || {
        let system = given.cloned().map_or_else(|| assumed(series.run, row, catalog), Ok)?;
        let case = cases(&system, [row]).remove(0)?;
        let share = case.simulate(options)?.time.us() / row.time.0;
        let explained = busbw::find(series, row, &case.system, given.is_none());
        Ok([comparison(series, row, &case, share, given.is_none())].into_iter().chain(explained).collect())
    };
    compare().unwrap_or_else(|error: Error| {
        let hint = error.hint().map(|hint| format!(" ({hint})")).unwrap_or_default();
        let text = format!("busbw is {}, and is not judged: {}{hint}", rate(wire::busbw(row)), error.message());
        vec![series.finding(Severity::Warning, "not_judged", row, text)]
    })
}

fn assumed(run: &Run, row: &Measurement, catalog: &Arc<Catalog>) -> Result<System> {
    if run.library == Some(Library::Mpi) {
        return Err(Error::new("an MPI log shows nothing of the machine").with_hint("pass --system"));
    }
    let (gpu, library, nccl_version) = (run.gpu.clone(), run.library, run.nccl_version);
    let alone = Run { rows: vec![row.clone()], gpu, library, nccl_version, domain: run.domain, ..Run::default() };
    // It is shown no times, since they are to be held against it.
    assume(&[&alone], &[], catalog.clone()).map(|(system, _)| system)
}

fn comparison(series: &Series, row: &Measurement, case: &Case, share: f64, is_assumed: bool) -> Finding {
    let (measured, system) = (wire::busbw(row), &case.system);
    let expected = measured.scaled(1.0 / share);
    let (severity, basis) = match is_assumed {
        true => against_assumed(series.run, row, system, share),
        false => (against_given(row, share), system.name().to_owned()),
    };
    let small = if wire::is_large(row) { "" } else { "; latency still counts at this size, so sweep further" };
    let text = format!(
        "busbw at {} is {}, {:.0}% of the {} expected of {basis}{small}",
        row.size,
        rate(measured),
        100.0 * share,
        rate(expected)
    );
    let finding = series.finding(severity, "bandwidth", row, text);
    finding.with("measured_gb_s", measured.gb_s()).with("expected_gb_s", expected.gb_s())
}

fn against_given(row: &Measurement, share: f64) -> Severity {
    let (problem, warning) =
        if wire::is_large(row) { (PROBLEM_BELOW, WARNING_BELOW) } else { (SURELY_SLOW, PROBLEM_BELOW) };
    match share {
        share if share < problem && row.size >= MATTERS_FROM => Severity::Problem,
        share if share < warning => Severity::Warning,
        _ => Severity::Note,
    }
}

/// A shortfall against a guess is a problem only if no likely machine would show it.
fn against_assumed(run: &Run, row: &Measurement, system: &System, share: f64) -> (Severity, String) {
    let row = &wire::by_domain(row, system.hosts_per_node());
    let has_known_links = run.gpu.is_some() && system.nccl().is_ok_and(|nccl| nccl.nvlink);
    let is_beyond_doubt = match row.nodes {
        1 => share < SURELY_SLOW,
        _ => wire::through_nics(row).gb_s() < NO_NIC_IS_SLOWER * system.top().level.bandwidth.least().gb_s(),
    };
    let severity = match share < PROBLEM_BELOW {
        true if has_known_links && is_beyond_doubt && wire::is_large(row) => Severity::Problem,
        true if run.gpu.is_some() => Severity::Warning,
        _ => Severity::Note,
    };
    let guess = match (&run.gpu, row.nodes) {
        (None, _) => "the data names no GPU, so all of it is a guess",
        (_, 1) => "its links are a guess",
        _ => "the NICs are a guess",
    };
    let machine = system.spec().description.as_deref().unwrap_or_default();
    (severity, format!("a typical machine ({machine}); {guess}, and --system gives a firm verdict"))
}
