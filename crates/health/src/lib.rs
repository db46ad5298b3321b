//! Health verdicts: a file for each kind of finding.

mod bandwidth;
mod busbw;
mod device;
mod finding;
mod hosts;
mod mpi_calls;
mod mpi_waiting;
mod outliers;
mod results;
mod series;
mod sinking;

use std::sync::Arc;

use collsim_measure::{Profile, Run};
use collsim_sim::Options;
use collsim_system::{Catalog, System};
use rayon::prelude::*;

pub use finding::{Finding, Severity};
use series::Series;

/// The findings on `runs`, each given with its file's name. Without `system`, one is assumed for each sweep.
pub fn of_runs(
    runs: &[(&str, &Run)],
    system: Option<&System>,
    catalog: &Arc<Catalog>,
    options: &Options,
) -> Vec<Finding> {
    let all = Series::of(runs);
    let of_series = |series: &Series| {
        let mut findings = bandwidth::find(series, system, catalog, options);
        findings.extend([outliers::find(series), sinking::find(series)].into_iter().flatten());
        findings
    };
    let mut findings: Vec<_> = runs.iter().flat_map(|&(file, run)| results::find(file, run)).collect();
    findings.extend(runs.iter().filter_map(|&(file, run)| device::find(file, run, system?)));
    findings.extend(all.par_iter().flat_map_iter(of_series).collect::<Vec<_>>());
    findings.extend(hosts::find(runs, &all));
    findings
}

pub fn of_profile(file: &str, profile: &Profile, system: Option<&System>, options: &Options) -> Vec<Finding> {
    let mut findings = mpi_waiting::find(file, profile);
    findings.extend(system.into_iter().flat_map(|system| mpi_calls::find(file, profile, system, options)));
    findings
}

pub fn is_healthy(findings: &[Finding]) -> bool {
    findings.iter().all(|finding| finding.severity != Severity::Problem)
}
