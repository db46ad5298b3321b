use collsim_health::{self as health, Finding, Severity};
use collsim_measure::Data;
use collsim_terms::{Error, Result, printable};
use serde::Serialize;

use super::report::{Report, csv};
use crate::bundled;
use crate::options::{DataOptions, Effort, SystemOptions, options};
use crate::task::Task;

options! {
    /// Judge benchmark logs and MPI profiles: is the machine healthy, and if not, why?
    pub struct Check {
        #[command(flatten)]
        pub system: SystemOptions,
        #[command(flatten)]
        pub data: DataOptions,
        #[command(flatten)]
        pub effort: Effort,
    }
}

/// A verdict, and its reasons.
#[derive(Clone, Debug, Serialize)]
pub struct Health {
    healthy: bool,
    findings: Vec<Finding>,
    #[serde(skip)]
    knows_system: bool,
}

impl Check {
    pub(super) fn run(&self, task: &Task) -> Result<Health> {
        let knows_system = self.system.system.is_some() || !self.system.set.is_empty();
        let system = knows_system.then(|| self.data.system(&self.system, task)).transpose()?;
        // Another known GPU than the system's is a finding.
        match self.data.generation() {
            Err(unknown) if knows_system => return Err(unknown),
            Err(unknown) => task.note(format!("{}, so one with only PCIe is assumed", unknown.message())),
            Ok(_) => task.note_idle(&["gpu"], knows_system, "beside --system, but to compare it with the system's"),
        }
        let (files, options) = (self.data.read(self.system.nodes, system.as_ref(), task)?, self.effort.options(task));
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
        task.note_idle(&["gpu", "domain", "nodes"], runs.is_empty() && !knows_system, "on a profile without --system");
        Ok(Health { healthy: health::is_healthy(&findings), findings, knows_system })
    }
}

impl Report for Health {
    fn text(&self) -> Result<String> {
        let headline = match self.findings.iter().map(|finding| finding.severity).min() {
            Some(Severity::Problem) => "unhealthy\n",
            Some(Severity::Warning) => "healthy as far as the data shows, with warnings\n",
            Some(Severity::Note) if self.knows_system => "healthy\n",
            Some(Severity::Note) => "healthy as far as the data shows\n",
            None => "healthy as far as the data shows: no row moves data between ranks\n",
        };
        let reason = |Finding { severity, file, line, message, .. }: &Finding| {
            let line = line.map(|line| format!(":{line}")).unwrap_or_default();
            format!("\n{severity}: {}{line}\n  {}\n", printable(file), printable(message))
        };
        Ok([headline.to_owned()].into_iter().chain(self.findings.iter().map(reason)).collect())
    }

    fn csv(&self) -> Result<String> {
        csv(&self.findings)
    }

    fn is_yes(&self) -> bool {
        self.healthy
    }
}
