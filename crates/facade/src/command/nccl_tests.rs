use std::collections::BTreeSet;

use collsim_calibrate::job::{Job, simulate_jobs};
use collsim_measure::nccl_tests::{Command, SimulatedRun};
use collsim_sim::{Options, Row};
use collsim_system::System;
use collsim_terms::Result;
use serde::Serialize;

use super::report::{Report, csv};
use crate::options::{Effort, SystemOptions, options};
use crate::task::Task;

options! {
    /// Print what an nccl-tests command would, from a simulation; nothing is executed
    pub struct NcclTests {
        #[command(flatten)]
        pub system: SystemOptions,
        /// The command line, with its variables and launcher if it has any
        #[arg(last = true, required = true)]
        pub command: Vec<String>,
        #[command(flatten)]
        pub effort: Effort,
    }
}

/// A simulated run of nccl-tests: its rows, and its log.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Benchmark {
    rows: Vec<Row>,
    #[serde(skip)]
    log: String,
}

impl NcclTests {
    pub(super) fn run(&self, task: &Task) -> Result<Benchmark> {
        let words = if let [line] = &self.command[..] { shlex::split(line) } else { None };
        let (command, whole) = (Command::parse(words.as_ref().unwrap_or(&self.command))?, self.system.load(task)?);
        let job = Job::new(&whole, &command, None)?;
        let rows = simulate(&whole, &[&job], &self.effort.options(task), task)?.concat();
        let Job { system, nodes, cases, .. } = job;
        let gpu = if system.has_nccl_section() { system.nccl()?.gpu.to_uppercase() } else { "Device".into() };
        let times: Vec<_> = cases.into_iter().zip(&rows).map(|(case, row)| (case, row.time_us)).collect();
        let log = SimulatedRun { command: &command, ranks: system.fabric().ranks(), nodes, gpu: &gpu, rows: &times };
        Ok(Benchmark { log: log.to_string(), rows })
    }
}

impl Report for Benchmark {
    fn text(&self) -> Result<String> {
        Ok(self.log.clone())
    }

    fn csv(&self) -> Result<String> {
        csv(&self.rows)
    }
}

/// The rows of each job. A note that several jobs share is given once.
pub(super) fn simulate(whole: &System, jobs: &[&Job], options: &Options, task: &Task) -> Result<Vec<Vec<Row>>> {
    let mut said = BTreeSet::new();
    task.notes(jobs.iter().flat_map(|job| &job.notes).filter(|note| said.insert(*note)));
    let is_overruled = jobs.iter().all(|job| job.system.fabric().ranks() != whole.fabric().ranks());
    task.note_idle(&["nodes"], is_overruled, "where a command names its own ranks");
    let advance = task.meter("simulating");
    simulate_jobs(jobs, options, &|all| advance(1.0 / all as f64))
}
