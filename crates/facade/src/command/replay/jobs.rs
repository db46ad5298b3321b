//! The jobs of a jobs file.

use std::path::Path;

use collsim_base::{Error, Rank, Result, Source};
use collsim_jobs::replay::Job;
use collsim_jobs::replay::file::{self, JobEntry, JobWork};
use collsim_jobs::training::{Trainer, TrainingSetup};
use collsim_machine::System;
use collsim_sim::Placement;
use collsim_workload::training::{Layout, Workload};

use super::Replay;
use crate::bundled;
use crate::task::{Input, Task};

impl Replay {
    pub(super) fn of_jobs_file(&self, source: &Source, task: &Task) -> Result<(System, Vec<Job>)> {
        task.refuse(&["groups", "placement", "ranks"], true, "on a jobs file, whose jobs say that themselves")?;
        let (entries, system) = (file::parse(source)?, self.job.system(&self.system, self.placement.as_ref(), task)?);
        let last = entries.iter().flat_map(|entry| &entry.devices).max().copied().unwrap_or(0);
        let system = if last < system.fabric().ranks() { system } else { self.grown(system, last.saturating_add(1))? };
        let folder = Path::new(&source.name).parent().unwrap_or("".as_ref());
        let job = |(index, entry): (usize, JobEntry)| {
            let at = |key: &'static str| move |error| file::locate_in(source, index, key, error);
            let placement = Placement::Listed(entry.devices.as_slice().into());
            placement.places(system.fabric(), None).map_err(at("ranks"))?;
            let key = match entry.work {
                JobWork::Collective(..) => "ranks",
                JobWork::Trace { .. } => "trace",
                JobWork::Training { .. } => "parallel",
            };
            let job = job(&entry, placement, &system, folder, task).map_err(at(key))?;
            job.starting_at(entry.start).repeated(entry.repeat).map_err(at("repeat"))
        };
        let jobs = entries.into_iter().enumerate().map(job).collect::<Result<_>>()?;
        Ok((system, jobs))
    }
}

/// Its paths count from `folder`.
fn job(
    JobEntry { name, devices, work, .. }: &JobEntry,
    placement: Placement,
    system: &System,
    folder: &Path,
    task: &Task,
) -> Result<Job> {
    let ranks = devices.len() as Rank;
    let graph = match work {
        JobWork::Collective(..) if ranks == 1 => return Err(Error::new("a collective needs two ranks or more")),
        JobWork::Collective(collective, size) => Job::collective(*collective, *size, ranks),
        JobWork::Trace { path, groups } => {
            let files = Vec::from_iter([path].into_iter().chain(groups).map(|path| Input::from(folder.join(path))));
            return Job::of_trace(name, task.linked(task.recording(&files)?, system, Some(ranks))?, system, &placement);
        }
        JobWork::Training { workload, parallel } => {
            let (own, source) = task.find(bundled::WORKLOADS, &workload.into(), folder)?;
            let (workload, layout) =
                (Workload::parse(&own, &source, |config| task.file(config))?, parallel.parse::<Layout>()?);
            layout.check(&workload, ranks)?;
            let trainer =
                Trainer::new(system, &workload, &TrainingSetup { placement, ..task.training(task.options())? })?;
            task.assume(trainer.device().assumptions.clone());
            task.notes((!trainer.fits(layout)).then(|| format!("job `{name}` does not fit in a device's memory")));
            trainer.graph(&trainer.device().rates, layout)?
        }
    };
    Ok(Job::new(name, graph, devices.clone()))
}
