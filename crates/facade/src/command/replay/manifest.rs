//! The commands of a run manifest.

use collsim_base::{Error, Result, Source};
use collsim_jobs::nccl_tests::BenchmarkJob;
use collsim_measure::{Data, Hints};
use collsim_report::Table;
use collsim_sim::{CallRow, extrapolations};
use serde::Serialize;

use super::Replay;
use crate::command::{Rows, nccl_tests};
use crate::options::WOULD_QUEUE;
use crate::task::Task;

const MOST_ROWS: usize = 1_000_000;
const DETAILS: [&str; 8] = ["system", "topology", "bytes_sent", "requested", "channels", "dtype", "nodes", "levels"];

#[derive(Serialize)]
struct Replayed {
    #[serde(flatten)]
    row: CallRow,
    command: u32,
    cycle: u32,
}

impl Replay {
    pub(super) fn of_manifest(&self, source: &Source, task: &Task) -> Result<Rows> {
        task.refuse(&["groups", "placement", "trace", "plot", "explain"], true, "on a manifest")?;
        let system = self.job.system(&self.system, self.placement.as_ref(), task)?;
        let Data::Manifest(manifest) = task.data(source, &Hints::default())? else {
            return Err(Error::new(format!("{} is no run manifest, trace or jobs file", source.name))
                .with_hint("a manifest has lines such as `command_01=all_reduce_perf -b 1M -e 64M -f 2 -g 4`"));
        };
        let (mut jobs, mut count) = (Vec::new(), 0);
        for numbered in &manifest.commands {
            let here = |error: Error| error.at(source.line(numbered.line));
            let job = BenchmarkJob::new(&system, &numbered.command, self.job.ranks().or(manifest.world_size))
                .map_err(here)?;
            count += job.cases.len();
            if count > MOST_ROWS {
                return Err(here(Error::too_large(format!("the commands have more than {MOST_ROWS} rows"))));
            }
            jobs.push(job);
        }
        let is_overruled = manifest.commands.iter().all(|it| it.command.ranks().is_some());
        task.note_idle(&["ranks"], is_overruled, "where a command names its own ranks");
        let rows = nccl_tests::simulate(&system, &Vec::from_iter(&jobs), &self.job.options(&self.effort, task)?, task)?;
        task.notes(rows.iter().flatten().any(|row| row.would_queue).then_some(WOULD_QUEUE));
        for job in &jobs {
            task.notes(job.cases.iter().flat_map(|case| extrapolations(&job.system, &job.request(case))));
        }
        self.job.label(rows.iter().flatten().map(|row| row.fidelity), task);
        let replayed = manifest.commands.iter().zip(&jobs).zip(rows).flat_map(|((numbered, job), rows)| {
            job.cases.iter().zip(rows).map(|(case, row)| Replayed { row, command: numbered.number, cycle: case.cycle })
        });
        Ok(Rows { table: Table::of(replayed)?, details: &DETAILS })
    }
}
