use std::path::{Path, PathBuf};

use collsim_msccl::Loaded;
use collsim_report::{Format, json};
use collsim_schedule::{Call, Schedule, Verdict, verify};
use collsim_sim::{Algorithm, Request, plan};
use collsim_terms::{Collective, Protocol, Rank, Result, Source, printable};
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
        let finding = match &self.schedule {
            Some(path) => self.of_file(&inputs.file(path)?)?,
            None => self.of_algorithm(inputs)?,
        };
        match format {
            Format::Json => console::print(json(&finding))?,
            Format::Csv => console::print_rows([&finding], &[], format)?,
            Format::Table => console::print(finding.sentence())?,
        }
        Ok(if finding.correct { Answer::Done } else { Answer::No })
    }

    fn of_file(&self, source: &Source) -> Result<Finding> {
        let loaded = Loaded::read(source)?;
        let proof = loaded.prove(self.size, self.root)?.map_err(|flaw| flaw.to_string());
        let call = Call::new(loaded.algorithm.collectives()[0], loaded.ranks, self.size, self.root);
        Ok(Finding::new(loaded.algorithm.name(), call, proof))
    }

    fn of_algorithm(&self, inputs: &Inputs) -> Result<Finding> {
        let system = self.system.load(inputs)?;
        let collective = self.collective.unwrap_or(system.spec().collective);
        let request = Request::new(&system, collective, self.size, self.algorithm.clone())?;
        let plan = plan(&system, &Request { protocol: self.protocol, root: self.root, ..request }, None)?;
        let proof = match verify(&plan.schedule)? {
            Verdict::Correct { messages } => Ok(messages),
            Verdict::Wrong(flaw) => Err(flaw.to_string()),
        };
        if let Some(path) = self.export.as_ref().filter(|_| proof.is_ok()) {
            export(inputs, path, &plan.algorithm, &plan.schedule)?;
        }
        Ok(Finding::new(&plan.algorithm, plan.schedule.call, proof))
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
    fn new(algorithm: &str, Call { collective, ranks, size, .. }: Call, proof: Result<u64, String>) -> Self {
        let (correct, messages, flaw) = (proof.is_ok(), proof.clone().ok(), proof.err());
        Self { algorithm: algorithm.into(), collective, ranks, size_bytes: size.0, correct, messages, flaw }
    }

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
