use std::path::{Path, PathBuf};

use collsim_report::{Format, json, printable};
use collsim_schedule::{Call, Layout, Schedule, Verdict, verify};
use collsim_sim::{Algorithm, Request, plan};
use collsim_terms::{Collective, Error, Protocol, Rank, Result, Source};
use collsim_units::Bytes;
use serde::Serialize;

use super::args::{SystemArgs, parsed};
use super::{Answer, console};
use crate::inputs::Inputs;

/// Prove that a schedule gives every rank the right result, or name its flaw
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  collsim verify --system abci-v100 --nodes 3 --algorithm nccl-tree
  collsim verify --system v100x4 --algorithm ring --export ring.xml
  collsim verify --schedule ring.xml")]
pub struct Args {
    #[command(flatten)]
    system: SystemArgs,
    /// Check this MSCCL XML file, and not an algorithm on a system
    #[arg(long, value_name = "FILE", conflicts_with_all = ["system", "nodes", "set", "algorithm", "collective", "protocol", "export"])]
    schedule: Option<PathBuf>,
    /// Write the schedule, if it is right, to this file as MSCCL XML
    #[arg(long, value_name = "FILE")]
    export: Option<PathBuf>,
    /// By default the system's
    #[arg(long, value_parser = parsed::<Algorithm>)]
    algorithm: Option<Algorithm>,
    /// all_reduce unless the system says otherwise
    #[arg(long, value_parser = parsed::<Collective>)]
    collective: Option<Collective>,
    /// NCCL's schedules change with the size
    #[arg(long, default_value = "1MiB", value_parser = parsed::<Bytes>)]
    size: Bytes,
    /// ll, ll128 or simple; by default NCCL's tuner chooses
    #[arg(long, value_parser = parsed::<Protocol>)]
    protocol: Option<Protocol>,
    /// The root of a broadcast, a reduce or a binomial tree
    #[arg(long, value_name = "RANK", default_value_t = 0)]
    root: Rank,
}

#[derive(Serialize)]
struct Finding {
    algorithm: String,
    collective: Collective,
    ranks: Rank,
    size_bytes: u64,
    correct: bool,
    messages: Option<u64>,
    flaw: Option<String>,
}

impl Args {
    pub fn run(self, inputs: &Inputs, format: Format) -> Result<Answer> {
        let (algorithm, schedule, stall) = match &self.schedule {
            Some(path) => self.read(&inputs.file(path)?)?,
            None => self.planned(inputs)?,
        };
        let (messages, flaw) = match stall {
            Some(stall) => (None, Some(stall.to_string())),
            None => match verify(&schedule)? {
                Verdict::Correct { messages } => (Some(messages), None),
                Verdict::Wrong(flaw) => (None, Some(flaw.to_string())),
            },
        };
        if let Some(path) = self.export.as_ref().filter(|_| flaw.is_none()) {
            export(inputs, path, &algorithm, &schedule)?;
        }
        let (call, correct) = (schedule.call, flaw.is_none());
        let finding = Finding {
            algorithm,
            collective: call.collective,
            ranks: call.ranks,
            size_bytes: call.size.0,
            correct,
            messages,
            flaw,
        };
        match format {
            Format::Json => console::print(json(&finding))?,
            Format::Csv => console::print_rows([&finding], &[], format)?,
            Format::Table => console::print(finding.sentence())?,
        }
        Ok(if correct { Answer::Done } else { Answer::No })
    }

    /// A name, its schedule, and the place at which that stalls, if it does.
    fn read(&self, source: &Source) -> Result<(String, Schedule, Option<Error>)> {
        let program = collsim_msccl::read(source)?;
        let (stall, ranks, custom) = (program.check_progress(source).err(), program.ranks(), program.into_algorithm());
        if self.root >= ranks {
            return Err(Error::new(format!("there is no rank {} among {ranks} to be the root", self.root)));
        }
        let call = Call::new(custom.collectives()[0], ranks, self.size, self.root);
        Ok((custom.name().into(), custom.schedule(call, &Layout::flat(ranks))?, stall))
    }

    fn planned(&self, inputs: &Inputs) -> Result<(String, Schedule, Option<Error>)> {
        let system = self.system.load(inputs)?;
        let collective = self.collective.unwrap_or(system.spec().collective);
        let request = Request::new(&system, collective, self.size, self.algorithm.clone())?;
        let plan = plan(&system, &Request { protocol: self.protocol, root: self.root, ..request }, None)?;
        Ok((plan.algorithm, plan.schedule, None))
    }
}

fn export(inputs: &Inputs, path: &Path, name: &str, schedule: &Schedule) -> Result<()> {
    let program = collsim_msccl::export(name, schedule)?;
    inputs.write(path, program.to_string())?;
    for excess in program.exceeded_limits() {
        console::note(format!("MSCCL's runtime would refuse {}: it has {excess}", path.display()));
    }
    Ok(())
}

impl Finding {
    fn sentence(&self) -> String {
        let subject = format!("{} {} on {} ranks", printable(&self.algorithm), self.collective, self.ranks);
        match &self.flaw {
            Some(flaw) => format!("{subject} is wrong.\n{flaw}\n"),
            None => format!(
                "{subject} is correct: after {} messages every input is counted once.\n",
                self.messages.unwrap_or(0)
            ),
        }
    }
}
