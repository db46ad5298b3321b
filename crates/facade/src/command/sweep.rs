use std::num::NonZeroU32;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use collsim_base::{Error, Result, counted, printable};
use collsim_report::{Content, Format, Table};
use collsim_sim::Options;
use collsim_study::{Packer, Results, Shard, Sheet, Study, StudyRow, StudySummary, Submission, folder, in_memory};
use serde::{Serialize, Serializer};
use serde_json::json;

use super::report::Report;
use crate::bundled;
use crate::options::{Effort, Overwrite, options, required};
use crate::task::{Input, Task};

options! {
    /// Run a study that crosses systems, algorithms and sizes, and report who wins
    pub struct Sweep {
        /// A study file, or the name of a bundled one
        #[arg(value_name = "STUDY", required = true)]
        pub study: Option<Input>,
        /// The folder for results.csv, report.html and the plots; without it nothing is written, and nothing can resume
        #[arg(long, value_name = "DIR")]
        pub out: Option<PathBuf>,
        #[command(flatten)]
        pub overwrite: Overwrite,
        /// Run only the Ith of N parts
        #[arg(long, value_name = "I/N")]
        pub shard: Option<String>,
        /// Write the results of finished shards, and refuse if any is missing
        #[arg(long)]
        pub merge: bool,
        /// Submit N shards as a Slurm job array, and a job that merges them
        #[arg(long, value_name = "N")]
        pub slurm: Option<NonZeroU32>,
        /// An option for sbatch, such as --time=30; may be repeated
        #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
        pub sbatch: Vec<String>,
        #[command(flatten)]
        pub effort: Effort,
    }
}

/// The rows of a study and who wins; or the jobs that were submitted; or, of one shard, nothing.
#[derive(Debug, Default)]
pub struct Swept {
    pub(crate) outcomes: Vec<StudyRow>,
    pub(crate) conclusion: Vec<String>,
    pub(crate) notes: Vec<String>,
    /// The first paragraph of a sweep's conclusion, if there are rivals for it to decide between.
    answer: Option<String>,
    standings: Table,
    plots: Vec<String>,
}

impl Sweep {
    pub(super) fn run(&self, task: &Task) -> Result<Swept> {
        self.of(&self.read(task)?, task)
    }

    pub(super) fn read(&self, task: &Task) -> Result<Study> {
        task.refuse(&["shard", "merge", "slurm"], self.out.is_none(), "without --out")?;
        task.refuse(&["shard", "merge"], self.slurm.is_some(), "beside --slurm")?;
        task.refuse(&["shard"], self.merge, "beside --merge")?;
        task.refuse(&["sbatch"], self.slurm.is_none(), "without --slurm")?;
        task.study(required(&self.study, "study")?)
    }

    pub(crate) fn of(&self, study: &Study, task: &Task) -> Result<Swept> {
        if study.keys.goal.is_some() {
            return Err(Error::new("this study has a [goal]").with_hint("run it with `collsim design`"));
        }
        match self.gather(study, task)? {
            ControlFlow::Continue(results) => {
                let summary = self.publish(study, results.summarize(self.out.is_some())?, task)?;
                results.check()?;
                let answer = summary.conclusion.first().filter(|_| summary.standings != Table::default()).cloned();
                Ok(Swept { outcomes: results.outcomes, answer, ..summary })
            }
            ControlFlow::Break(so_far) => Ok(so_far),
        }
    }

    /// Runs or merges the points. It breaks off where other jobs have yet to run some.
    pub(super) fn gather<'a>(&self, study: &'a Study, task: &'a Task) -> Result<ControlFlow<Swept, Results<'a>>> {
        let options = Options { fidelity: study.keys.fidelity, ..self.effort.options(task) };
        let shard = self.shard.as_deref().map_or(Ok(Shard::WHOLE), str::parse)?;
        let Some(out) = &self.out else {
            let advance = task.meter("sweeping");
            return in_memory(study, options, &|| advance(1.0 / study.points() as f64)).map(ControlFlow::Continue);
        };
        task.claim_folder(out, folder::report(study), |_| true)?;
        let sweep = collsim_study::Sweep::open(study, options, out, task.is_forced())?;
        task.has_forced.update(|before| before || sweep.outdated > 0);
        task.notes((sweep.outdated > 0).then(|| {
            format!("{} holds points of another sweep or release of collsim, which are not used", out.display())
        }));
        if let Some(shards) = self.slurm {
            return self.submit(study.command(), shards, out, task).map(ControlFlow::Break);
        }
        if !self.merge {
            let work = sweep.resume(shard)?;
            let (done, left, advance) = (work.finished, work.pending.len(), task.meter("sweeping"));
            task.notes((done > 0).then(|| format!("resuming: {} done, and {left} left", counted(done, "point"))));
            work.run(&|| advance(1.0 / left as f64))?;
        }
        if shard != Shard::WHOLE {
            task.note(format!("shard {shard} is done; when all are, run the same command with --merge instead"));
            return Ok(ControlFlow::Break(Swept::default()));
        }
        sweep.merge().map(ControlFlow::Continue)
    }

    /// The result has no rows.
    pub(super) fn publish(&self, study: &Study, summary: StudySummary, task: &Task) -> Result<Swept> {
        let StudySummary { conclusion, standings, notes, files } = summary;
        task.notes(&notes);
        let plots = files.iter().filter(|(path, _)| path.extension().is_some_and(|it| it == "svg"));
        let plots = plots.map(|(_, svg)| svg.text()).collect::<Result<_>>()?;
        if let Some(out) = &self.out {
            task.write_folder(out, folder::report(study), files)?;
            task.note(format!("wrote results.csv and report.html in {}", out.display()));
        }
        Ok(Swept { outcomes: Vec::new(), conclusion, notes, answer: None, standings, plots })
    }

    fn submit(&self, verb: &str, shards: NonZeroU32, out: &Path, task: &Task) -> Result<Swept> {
        let unsaved =
            || Error::new("Slurm's jobs cannot read standard input or text").with_hint("save the study as a file");
        let name = self.study.as_ref().and_then(Input::name).filter(|name| *name != "-").ok_or_else(unsaved)?;
        let study = if bundled::STUDIES.get(name).is_some() { name.into() } else { absolute(name.as_ref())? };
        let mut command = [task.caller.program(), vec![verb.into(), study, "--out".into(), absolute(out)?]].concat();
        command.extend(self.effort.no_shortcuts.then(|| "--no-shortcuts".into()));
        command.extend(self.effort.max_connections.map(|limit| format!("--max-connections={limit}")));
        command.extend(self.effort.max_flows.map(|limit| format!("--max-flows={limit}")));
        command.extend(task.is_forced().then(|| "--force".into()));
        let logs = out.join("slurm");
        let whole = PathBuf::from(absolute(&logs)?);
        let submission = Submission { command, shards, options: &self.sbatch, folder: &whole };
        task.write_folder(&logs, folder::SCRIPTS, submission.scripts()?)?;
        let [array, merge] = submission.submit()?;
        task.note(format!("the jobs log to {}", logs.display()));
        let fields: serde_json::Map<_, _> =
            [("array_job".into(), json!(array)), ("merge_job".into(), json!(merge))].into_iter().collect();
        let (standings, outcomes) = (Table::of([&fields])?, vec![Packer::default().pack(0, fields)]);
        Ok(Swept { standings, outcomes, ..Swept::default() })
    }
}

impl Serialize for Swept {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (!self.outcomes.is_empty()).then(|| Sheet::of(&self.outcomes)).serialize(serializer)
    }
}

impl Report for Swept {
    fn answer(&self) -> Option<String> {
        self.answer.clone()
    }

    fn text(&self) -> Result<Content<'_>> {
        let rest = self.conclusion.iter().skip(self.answer.iter().len());
        let conclusion = rest.map(|paragraph| printable(paragraph) + "\n").collect();
        let mut parts = vec![conclusion, self.standings.render(Format::Table)];
        parts.retain(|part| !part.is_empty());
        Ok(parts.join("\n").into())
    }

    fn csv(&self) -> Result<Content<'_>> {
        Ok(Sheet::of(&self.outcomes).csv())
    }

    fn plots(&self) -> Result<Vec<String>> {
        Ok(self.plots.clone())
    }
}

fn absolute(path: &Path) -> Result<String> {
    let text = std::path::absolute(path).ok().and_then(|path| path.into_os_string().into_string().ok());
    text.ok_or_else(|| Error::new(format!("cannot write {} in a script", path.display())))
}
