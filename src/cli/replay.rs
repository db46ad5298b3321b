use std::path::PathBuf;

use collsim_calibrate::job::Job;
use collsim_measure::{Data, Hints};
use collsim_report::Format;
use collsim_sim::Row;
use collsim_terms::{Error, Result};
use serde::Serialize;

use super::args::{EffortArgs, SystemArgs};
use super::{Answer, console, nccl_tests};
use crate::inputs::Inputs;

const MOST_ROWS: usize = 1_000_000;
const DETAILS: [&str; 8] = ["system", "topology", "bytes_sent", "requested", "channels", "dtype", "nodes", "levels"];

/// Simulate every nccl-tests command of a run manifest; nothing is executed
#[derive(clap::Args)]
#[command(after_help = "Example:\n  collsim replay --system v100x4 manifest.txt --format csv")]
pub struct Args {
    #[command(flatten)]
    system: SystemArgs,
    /// Lines such as `command_01=all_reduce_perf -b 1M -e 64M -f 2 -g 4`; - is standard input
    manifest: PathBuf,
    #[command(flatten)]
    effort: EffortArgs,
}

#[derive(Serialize)]
struct Replayed {
    #[serde(flatten)]
    row: Row,
    command: u32,
    cycle: u32,
}

impl Args {
    pub fn run(self, inputs: &Inputs, format: Format) -> Result<Answer> {
        let (system, source) = (self.system.load(inputs)?, inputs.file(&self.manifest)?);
        let Data::Manifest(manifest) = inputs.data(&source, &Hints::default())? else {
            return Err(Error::new(format!("{} is no run manifest", source.name))
                .with_hint("it needs lines such as `command_01=all_reduce_perf -b 1M -e 64M -f 2 -g 4`"));
        };
        let (mut jobs, mut count) = (Vec::new(), 0);
        for numbered in &manifest.commands {
            let here = |error: Error| error.at(source.line(numbered.line));
            let job = Job::new(&system, &numbered.command, manifest.world_size).map_err(here)?;
            count += job.cases.len();
            if count > MOST_ROWS {
                return Err(here(Error::new(format!("the commands have more than {MOST_ROWS} rows"))));
            }
            jobs.push(job);
        }
        let rows = nccl_tests::simulate(&jobs.iter().collect::<Vec<_>>(), &self.effort.options())?;
        let replayed = manifest.commands.iter().zip(&jobs).zip(rows).flat_map(|((numbered, job), rows)| {
            job.cases.iter().zip(rows).map(|(case, row)| Replayed { row, command: numbered.number, cycle: case.cycle })
        });
        console::print_rows(replayed, &DETAILS, format).map(|()| Answer::Done)
    }
}
