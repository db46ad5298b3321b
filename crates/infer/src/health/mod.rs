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

use collsim_measure::{Profile, Run};
pub use expected::{Standard, Tolerances};
pub use finding::{COLUMNS, Evidence, Finding, Severity, Verdict};
pub use fleet::HostPair;
pub use hosts::HostHealth;
use series::SizeSeries;

#[derive(Clone, Debug, Default)]
pub struct Assessment {
    pub findings: Vec<Finding>,
    pub hosts: Vec<HostHealth>,
    pub pairs: Vec<HostPair>,
}

/// Of `runs`, each given with its file's name.
pub fn of_runs(runs: &[(&str, &Run)], standard: &Standard) -> Assessment {
    let all = SizeSeries::of(runs);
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
