use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use collsim_report::Format;
use collsim_study::{Results, Shard, Submission, Sweep};
use collsim_terms::{Error, Result, printable};
use serde_json::json;

use super::args::{EffortArgs, parsed};
use super::{Answer, console};
use crate::bundled;
use crate::inputs::Inputs;

/// Run a study that crosses systems, algorithms and sizes, and report who wins
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  collsim sweep topologies --out results
  collsim sweep study.toml --out results --shard 2/3
  collsim sweep study.toml --out results --merge
  collsim sweep study.toml --out results --slurm 16 --sbatch=--cpus-per-task=32

A study file:
  format = 1
  system = \"sip6\"
  nodes = [4, 16, 64]
  algorithm = [\"lrab\", \"ring\"]
  size = \"1KiB..1MiB\"
  set.sip.topology = [\"ring\", \"torus\"]

Run the same command again to resume. A study has at most 1,000,000 points.")]
pub struct Args {
    /// A study file, or the name of a bundled one
    #[arg(value_name = "STUDY")]
    study: String,
    /// The folder for results.csv, report.html and the plots
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Run only the Ith of N parts
    #[arg(long, value_name = "I/N", group = "mode", value_parser = parsed::<Shard>)]
    shard: Option<Shard>,
    /// Write the results of finished shards, and refuse if any is missing
    #[arg(long, group = "mode")]
    merge: bool,
    /// Submit N shards as a Slurm job array, and a job that merges them
    #[arg(long, value_name = "N", group = "mode")]
    slurm: Option<NonZeroU32>,
    /// An option for sbatch, such as --time=30; may be repeated
    #[arg(long, value_name = "OPTION", requires = "slurm", allow_hyphen_values = true)]
    sbatch: Vec<String>,
    #[command(flatten)]
    effort: EffortArgs,
}

impl Args {
    pub fn run(self, inputs: &Inputs, format: Format) -> Result<Answer> {
        let study = inputs.study(&self.study)?;
        let sweep = Sweep::open(&study, self.effort.options(), &self.out)?;
        if let Some(shards) = self.slurm {
            return self.submit(shards, format);
        }
        let shard = self.shard.unwrap_or(Shard::WHOLE);
        if !self.merge {
            let work = sweep.resume(shard)?;
            if work.finished > 0 {
                console::note(format!(
                    "resuming: {} points are done and {} are left",
                    work.finished,
                    work.pending.len()
                ));
            }
            let bar = console::progress("sweeping", work.pending.len() as u64);
            work.run(|| bar.inc(1))?;
        }
        if shard != Shard::WHOLE {
            console::note(format!("shard {shard} is done; when all are, run the same command with --merge instead"));
            return Ok(Answer::Done);
        }
        self.publish(&sweep.merge()?, inputs, format)
    }

    fn publish(&self, results: &Results, inputs: &Inputs, format: Format) -> Result<Answer> {
        let summary = results.summarize()?;
        inputs.write_all(&self.out, &summary.files)?;
        summary.notes.iter().for_each(console::note);
        console::note(format!("wrote results.csv and report.html in {}", self.out.display()));
        results.check()?;
        let text = match format {
            Format::Table => {
                let paragraphs = summary.conclusion.iter().map(|paragraph| printable(paragraph) + "\n");
                let standings = Some(summary.standings.render(format)).filter(|table| !table.is_empty());
                standings.map(|table| table + "\n").into_iter().chain(paragraphs).collect()
            }
            _ => results.table()?.render(format),
        };
        console::print(text).map(|()| Answer::Done)
    }

    fn submit(&self, shards: NonZeroU32, format: Format) -> Result<Answer> {
        if self.study == "-" {
            return Err(Error::new("Slurm's jobs cannot read standard input").with_hint("save the study as a file"));
        }
        let program = std::env::current_exe().map_err(|cause| Error::new(format!("cannot find collsim: {cause}")))?;
        let is_bundled = bundled::STUDIES.get(&self.study).is_some();
        let study = if is_bundled { self.study.clone() } else { absolute(self.study.as_ref())? };
        let mut command = vec![absolute(&program)?, "sweep".into(), study, "--out".into(), absolute(&self.out)?];
        let effort = self.effort.options();
        command.extend((!effort.shortcuts).then(|| "--no-shortcuts".into()));
        command.push(format!("--max-connections={}", effort.limits.connections));
        command.push(format!("--max-flows={}", effort.limits.flows));
        let folder = self.out.join("slurm");
        let [array, merge] = Submission { command, shards, options: &self.sbatch, folder: &folder }.submit()?;
        console::note(format!("the jobs log to {}", folder.display()));
        console::print_rows([json!({ "array_job": array, "merge_job": merge })], &[], format).map(|()| Answer::Done)
    }
}

fn absolute(path: &Path) -> Result<String> {
    let text = std::path::absolute(path).ok().and_then(|path| path.into_os_string().into_string().ok());
    text.ok_or_else(|| Error::new(format!("cannot write {} in a script", path.display())))
}
