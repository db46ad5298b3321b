mod jobs;
mod manifest;
mod rows;

use std::path::{Path, PathBuf};

use collsim_base::{Error, Fidelity, Result};
use collsim_jobs::replay::{Job, JobRow, Looks, file};
use collsim_machine::System;
use collsim_report::Trace;
use collsim_sim::{Options, Queues, extrapolations};
use collsim_workload::trace::TraceFormat;
use rows::ReplayRows;
pub use rows::Replayed;

use crate::options::{Effort, JobOptions, Overwrite, Pictures, SystemOptions, WOULD_QUEUE, as_footprints, options};
use crate::task::{Input, Task};

options! {
    /// Simulate a job's traces, a file of jobs that run side by side, or the nccl-tests commands of a run manifest
    pub struct Replay {
        #[command(flatten)]
        pub system: SystemOptions,
        /// PyTorch profiles, Chakra, GOAL or SimAI files, or a folder of them; a jobs file; or a manifest, with lines such as
        /// `command_01=all_reduce_perf -b 1M -e 64M -f 2 -g 4`. - is standard input, as plain text
        #[arg(required = true, value_name = "TRACE|JOBS|MANIFEST")]
        pub files: Vec<Input>,
        /// Chakra's file of communicator groups
        #[arg(long, value_name = "FILE")]
        pub groups: Option<Input>,
        /// Which device each rank gets: `packed` (the default) fills one node after another, `scattered` deals the ranks
        /// round the nodes, `shuffled` fills the nodes in a random order, or a file lists the devices
        #[arg(long)]
        pub placement: Option<Input>,
        /// Write the timeline for ui.perfetto.dev
        #[arg(long, value_name = "FILE")]
        pub trace: Option<PathBuf>,
        /// With --fidelity packets, draw the worst queues and the times of messages, as .svg or .png
        #[arg(long, value_name = "FILE")]
        pub plot: Option<PathBuf>,
        #[command(flatten)]
        pub overwrite: Overwrite,
        /// Split each job's time into compute, exposed communication, and waiting for a late rank or for the host
        #[arg(long)]
        pub explain: bool,
        #[command(flatten)]
        pub job: JobOptions,
        #[command(flatten)]
        pub effort: Effort,
    }
}

impl Replay {
    pub(super) fn run(&self, task: &Task) -> Result<Replayed> {
        let files = self.files.iter().map(|file| task.rereadable(file)).collect::<Result<Vec<_>>>()?;
        let (system, jobs) = match &files[..] {
            [] => return Err(Error::new("no trace, jobs file or manifest is given").blaming("files")),
            [file] if task.folder(file).is_none() && task.trace_format(file)?.is_none() => {
                let source = match file {
                    Input::Value(_) => task.find(crate::bundled::JOBS, file, "".as_ref())?.1,
                    _ => task.source(file, "manifest")?,
                };
                if !file::is_jobs_file(&source) {
                    return self.of_manifest(&source, task).map(|rows| Replayed(ReplayRows::Commands(rows)));
                }
                self.of_jobs_file(&source, task)?
            }
            _ => self.of_trace(files, task)?,
        };
        self.simulate(&system, jobs, task).map(|rows| Replayed(ReplayRows::Jobs(rows)))
    }

    fn of_trace(&self, mut files: Vec<Input>, task: &Task) -> Result<(System, Vec<Job>)> {
        let (system, name) = (self.job.system(&self.system, self.placement.as_ref(), task)?, name_of(&files));
        files.extend(self.groups.clone());
        let recording = task.recording(&files)?;
        task.note_idle(&["groups"], recording.format != Some(TraceFormat::Chakra), "but on Chakra's traces");
        task.note_idle(&["ranks"], recording.ranks == self.job.ranks(), "on a trace of that many");
        let trace = task.linked(recording, &system, self.job.ranks())?;
        let system = self.grown(system, trace.graph.ranks())?;
        let job = Job::of_trace(&name, trace, &system, &task.placement(self.placement.as_ref())?)?;
        Ok((system, vec![job]))
    }

    /// To hold `ranks`, unless its nodes are given.
    fn grown(&self, system: System, ranks: u32) -> Result<System> {
        if self.system.nodes.is_some() { Ok(system) } else { system.holding(ranks) }
    }

    fn simulate(&self, system: &System, jobs: Vec<Job>, task: &Task) -> Result<Vec<JobRow>> {
        task.refuse(&["plot"], !self.job.has_packets(), "without --fidelity packets, whose queues it draws")?;
        let pictures = Pictures { trace: self.trace.clone(), plot: self.plot.clone() };
        pictures.claim(task)?;
        let (used, all) = (jobs.iter().map(|job| job.devices.len()).sum::<usize>(), system.fabric().ranks() as usize);
        task.notes(
            (self.system.nodes.is_some() && used < all).then(|| format!("{used} of the {all} devices have work")),
        );
        let caller = task.caller;
        let progress = |share| caller.progress("simulating", share);
        let options = Options { progress: Some(&progress), ..self.job.options(&self.effort, task)? };
        let looks = Looks { splits: self.explain, events: self.trace.is_some(), queues: self.plot.is_some() };
        let (rows, events) = collsim_jobs::replay::run(system, jobs, &options, looks)?;
        match &rows[0] {
            row if row.is_one_call => self.job.label([row.fidelity].into_iter(), task),
            row => task.notes((row.fidelity == Fidelity::Estimated).then(|| as_footprints(used as u32))),
        }
        task.notes(rows[0].would_queue.then_some(WOULD_QUEUE));
        let calls = rows.iter().filter_map(|row| row.heaviest_call.as_ref());
        self.system.note_plan_changes((system, Some(system.fabric().ranks())), calls.clone(), task);
        task.notes(calls.flat_map(|call| extrapolations(system, call)));
        let (queues, title) = (rows[0].queues.as_ref(), format!("Queues and message times on {}", system.name()));
        queues.map(|queues| pictures.draw(&collsim_study::queue_charts(title, queues), task)).transpose()?;
        pictures.write_trace(
            || Trace { slices: events, counters: queues.map(Queues::counters).unwrap_or_default() },
            task,
        )?;
        Ok(rows)
    }
}

/// That of the one file or folder, or of the folder of several.
fn name_of(files: &[Input]) -> String {
    let path = files[0].name().and_then(|name| std::path::absolute(name).ok());
    let path = path.as_deref().and_then(|path| if files.len() > 1 { path.parent() } else { Some(path) });
    path.and_then(Path::file_name).map_or("trace".into(), |name| name.to_string_lossy().into())
}
