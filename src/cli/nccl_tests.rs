use std::collections::BTreeSet;

use collsim_calibrate::job::{Job, simulate_jobs};
use collsim_measure::nccl_tests::{Command, SimulatedRun};
use collsim_report::Format;
use collsim_sim::{Options, Row};
use collsim_terms::Result;

use super::args::{EffortArgs, SystemArgs};
use super::{Answer, console};
use crate::inputs::Inputs;

/// Print what an nccl-tests command would, from a simulation; nothing is executed
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  collsim nccl-tests --system v100x4 -- all_reduce_perf -b 8 -e 1G -f 2 -g 4
  collsim nccl-tests --system h100-cluster -- NCCL_ALGO=Tree mpirun -np 32 all_reduce_perf -b 1M -e 1G -f 4")]
pub struct Args {
    #[command(flatten)]
    system: SystemArgs,
    /// The command line, with its variables and launcher if it has any
    #[arg(last = true, required = true)]
    command: Vec<String>,
    #[command(flatten)]
    effort: EffortArgs,
}

impl Args {
    pub fn run(self, inputs: &Inputs, format: Format) -> Result<Answer> {
        let command = Command::parse(&self.command)?;
        let job = Job::new(&self.system.load(inputs)?, &command, None)?;
        let rows = simulate(&[&job], &self.effort.options())?.concat();
        if format != Format::Table {
            return console::print_rows(rows, &[], format).map(|()| Answer::Done);
        }
        let Job { system, nodes, cases, .. } = &job;
        let gpu = if system.has_nccl_section() { system.nccl()?.gpu.to_uppercase() } else { "Device".into() };
        let rows: Vec<_> = cases.iter().zip(rows).map(|(case, row)| (*case, row.time_us)).collect();
        let run =
            SimulatedRun { command: &command, ranks: system.fabric().ranks(), nodes: *nodes, gpu: &gpu, rows: &rows };
        console::print(run.to_string()).map(|()| Answer::Done)
    }
}

/// The rows of each job. A note that several jobs share is given once.
pub(super) fn simulate(jobs: &[&Job], options: &Options) -> Result<Vec<Vec<Row>>> {
    let mut said = BTreeSet::new();
    jobs.iter().flat_map(|job| &job.notes).filter(|note| said.insert(*note)).for_each(console::note);
    let bar = console::progress("simulating", 1);
    simulate_jobs(jobs, options, &|all| {
        bar.set_length(all as u64);
        bar.inc(1);
    })
}
