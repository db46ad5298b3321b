use std::path::{Path, PathBuf};

use collsim_base::Result;
use collsim_jobs::nccl_tests::{BenchmarkJob, simulate_jobs};
use collsim_machine::System;
use collsim_measure::LoggedVersion;
use collsim_measure::nccl_tests::{Command, SimulatedRun};
use collsim_report::{Content, Format, OutputKind, has_columns, head};
use collsim_sim::{CallRow, Options};
use serde::Serialize;

use super::report::{Report, csv};
use crate::options::{Effort, Overwrite, SystemOptions, options};
use crate::task::Task;

/// A log or rows, whichever it is this time.
const OUTPUT: OutputKind = OutputKind {
    name: "a log or table that this command wrote",
    is_own: |path| {
        head(path).starts_with(b"# SIMULATED by collsim") || has_columns(path, &["bytes_sent", "requested", "levels"])
    },
};

options! {
    /// Print what an nccl-tests command would, from a simulation; nothing is executed
    pub struct NcclTests {
        #[command(flatten)]
        pub system: SystemOptions,
        /// The command line, with its variables and launcher if it has any
        #[arg(last = true, required = true)]
        pub command: Vec<String>,
        /// Write the log to this file and print nothing; for a name in .csv or .json, the rows
        #[arg(long, value_name = "FILE")]
        pub out: Option<PathBuf>,
        #[command(flatten)]
        pub overwrite: Overwrite,
        #[command(flatten)]
        pub effort: Effort,
    }
}

/// A simulated run of nccl-tests: its rows, and its log. It is empty once it has been written to a file.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(transparent)]
pub struct Benchmark {
    rows: Option<Vec<CallRow>>,
    #[serde(skip)]
    log: String,
}

impl NcclTests {
    pub(super) fn run(&self, task: &Task) -> Result<Benchmark> {
        let words = if let [line] = &self.command[..] { shlex::split(line) } else { None };
        let (command, whole) = (Command::parse(words.as_ref().unwrap_or(&self.command))?, self.system.load(task)?);
        let job = BenchmarkJob::new(&whole, &command, None)?;
        self.out.iter().try_for_each(|out| task.claim(out, OUTPUT))?;
        let rows = simulate(&whole, &[&job], &self.effort.options(task), task)?.concat();
        let BenchmarkJob { system, ranks_by_node, cases, .. } = job;
        let nccl = system.spec().nccl.as_ref();
        let gpu = nccl.map_or("Device".into(), |nccl| nccl.gpu.to_uppercase());
        let nccl_version =
            nccl.and_then(|it| it.version.numbers()).map(|(minor, patch)| LoggedVersion { major: 2, minor, patch });
        let times: Vec<_> = cases.into_iter().zip(&rows).map(|(case, row)| (case, row.time_us)).collect();
        let log =
            SimulatedRun { command: &command, ranks_by_node: &ranks_by_node, gpu: &gpu, nccl_version, rows: &times };
        let benchmark = Benchmark { log: log.to_string(), rows: Some(rows) };
        let Some(out) = &self.out else { return Ok(benchmark) };
        task.write(out, OUTPUT, benchmark.content(format_of(out, task))?).map(|()| Benchmark::default())
    }
}

fn format_of(out: &Path, task: &Task) -> Format {
    match out.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("csv") => Format::Csv,
        Some("json") => Format::Json,
        Some("log" | "txt") => Format::Table,
        _ => task.caller.format().unwrap_or(Format::Table),
    }
}

impl Report for Benchmark {
    fn text(&self) -> Result<Content<'_>> {
        Ok(self.log.clone().into())
    }

    fn csv(&self) -> Result<Content<'_>> {
        self.rows.as_ref().map_or(Ok(String::new().into()), csv)
    }
}

/// The rows of each job.
pub(super) fn simulate(
    whole: &System,
    jobs: &[&BenchmarkJob],
    options: &Options,
    task: &Task,
) -> Result<Vec<Vec<CallRow>>> {
    task.notes(jobs.iter().flat_map(|job| &job.notes));
    let is_overruled = jobs.iter().all(|job| job.system.fabric().ranks() != whole.fabric().ranks());
    task.note_idle(&["nodes"], is_overruled, "where a command names its own ranks");
    let advance = task.meter("simulating");
    simulate_jobs(jobs, options, &|all| advance(1.0 / all as f64))
}
