//! Health verdicts: a file for each kind of finding.

mod bandwidth;
mod busbw;
mod causes;
mod device;
mod expected;
mod finding;
mod fleet;
mod hosts;
mod mpi_calls;
mod mpi_waiting;
mod noise;
mod outliers;
mod results;
mod series;
mod sinking;
mod startup;

use std::sync::Arc;

use collsim_machine::{Catalog, System};
use collsim_measure::{Profile, Run};
use collsim_sim::Options;
pub use finding::{COLUMNS, Evidence, Finding, Severity, Verdict};
pub use fleet::Pair;
pub use hosts::Host;
use series::Series;

/// What runs are held against.
pub struct Standard<'a> {
    /// Without one, every machine that a log's GPU comes in.
    pub system: Option<&'a System>,
    pub catalog: &'a Arc<Catalog>,
    pub options: &'a Options<'a>,
    pub tolerances: Tolerances,
}

/// The shares of bandwidth that may be missing. One that is not set follows the data's noise.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tolerances {
    /// Of what is expected.
    pub bandwidth: Option<f64>,
    /// Of the fleet's.
    pub host: Option<f64>,
    /// Of the neighbouring sizes'.
    pub dip: Option<f64>,
}

#[derive(Clone, Debug, Default)]
pub struct Assessment {
    pub findings: Vec<Finding>,
    pub hosts: Vec<Host>,
    pub pairs: Vec<Pair>,
}

/// Of `runs`, each given with its file's name.
pub fn of_runs(runs: &[(&str, &Run)], standard: &Standard) -> Assessment {
    let all = Series::of(runs);
    let (mut of_series, fleet) = (bandwidth::find(&all, standard), fleet::assess(runs, &all, standard));
    for (findings, series) in of_series.iter_mut().zip(&all) {
        findings.extend(outliers::find(series).or_else(|| outliers::dip(series, standard.tolerances.dip)));
        findings.extend(sinking::find(series));
    }
    let hosts = hosts::of(runs, all.iter().zip(&of_series), &fleet);
    let mut findings = fleet.findings;
    for &(file, run) in runs {
        findings.extend(results::find(file, run).into_iter().chain(startup::find(file, run)));
        findings.extend(standard.system.and_then(|system| device::find(file, run, system)));
    }
    findings.extend(of_series.into_iter().flatten());
    Assessment { findings, hosts, pairs: fleet.pairs }
}

pub fn of_profile(file: &str, profile: &Profile, standard: &Standard) -> Vec<Finding> {
    let mut findings =
        Vec::from_iter(mpi_waiting::find(file, profile).into_iter().map(|it| it.showing(Evidence::Works)));
    findings.extend(standard.system.into_iter().flat_map(|it| mpi_calls::find(file, profile, it, standard.options)));
    findings
}
