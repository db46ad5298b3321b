use collsim_calibrate::health::{self, Finding, Severity};
use collsim_measure::Data;
use collsim_report::{Format, json};
use collsim_terms::{Error, Result, printable};

use super::args::{DataArgs, EffortArgs, SystemArgs};
use super::{Answer, console};
use crate::bundled;
use crate::inputs::Inputs;

/// Judge benchmark logs and MPI profiles: is the machine healthy, and if not, why?
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  collsim check all_reduce.log
  collsim check --system h100-cluster pairs/*.log
  collsim check app.mpiP

Exit status: 0 healthy, 1 unhealthy, 2 bad input.")]
pub struct Args {
    #[command(flatten)]
    system: SystemArgs,
    #[command(flatten)]
    data: DataArgs,
    #[command(flatten)]
    effort: EffortArgs,
}

impl Args {
    pub fn run(self, inputs: &Inputs, format: Format) -> Result<Answer> {
        let is_given = self.system.system.is_some() || !self.system.set.is_empty();
        let system = is_given.then(|| self.data.system(&self.system, inputs)).transpose()?;
        let (files, options) = (self.data.read(inputs, self.system.nodes, system.as_ref())?, self.effort.options());
        let (mut runs, mut findings) = (Vec::new(), Vec::new());
        for (name, data) in &files {
            match data {
                Data::Timings(timings) => runs.extend(timings.runs.iter().map(|run| (name.as_str(), run))),
                Data::Profile(profile) => findings.extend(health::of_profile(name, profile, system.as_ref(), &options)),
                _ => {
                    let hint = "check takes benchmark logs, measurement tables and mpiP reports";
                    return Err(Error::new(format!("{name} holds no timed collectives")).with_hint(hint));
                }
            }
        }
        findings.extend(health::of_runs(&runs, system.as_ref(), &bundled::catalog()?, &options));
        findings.sort_by_key(|finding| finding.severity);
        let healthy = health::is_healthy(&findings);
        match format {
            Format::Json => console::print(json(&serde_json::json!({ "healthy": healthy, "findings": findings })))?,
            Format::Csv => console::print_rows(&findings, &[], format)?,
            Format::Table => console::print(verdict(&findings, system.is_some()))?,
        }
        Ok(if healthy { Answer::Done } else { Answer::No })
    }
}

fn verdict(findings: &[Finding], knows_system: bool) -> String {
    let headline = match findings.iter().map(|finding| finding.severity).min() {
        Some(Severity::Problem) => "unhealthy\n",
        Some(Severity::Warning) => "healthy as far as the data shows, with warnings\n",
        Some(Severity::Note) if knows_system => "healthy\n",
        Some(Severity::Note) => "healthy as far as the data shows\n",
        None => "healthy as far as the data shows: no row moves data between ranks\n",
    };
    let reason = |finding: &Finding| {
        let severity = match finding.severity {
            Severity::Problem => "problem",
            Severity::Warning => "warning",
            Severity::Note => "note",
        };
        let line = finding.line.map(|line| format!(":{line}")).unwrap_or_default();
        format!("\n{severity}: {}{line}\n  {}\n", printable(&finding.file), printable(&finding.message))
    };
    [headline.to_owned()].into_iter().chain(findings.iter().map(reason)).collect()
}
