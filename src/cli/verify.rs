use std::path::Path;

use collsim_report::{Format, json};
use collsim_schedule::{Verdict, verify};
use collsim_sim::{Algorithm, Request, plan};
use collsim_terms::{Collective, Protocol, Rank, Result, Source};
use collsim_units::Bytes;
use serde::Serialize;

use super::args::{SystemArgs, parsed};
use super::{Answer, console};

/// Prove that a schedule gives every rank the right result, or name its flaw
#[derive(clap::Args)]
#[command(after_help = "Example:\n  collsim verify --system abci-v100 --nodes 3 --algorithm nccl-tree")]
pub struct Args {
    #[command(flatten)]
    system: SystemArgs,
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

/// The algorithm in an MSCCL XML file. One that cannot run to its end is refused, with the place.
#[allow(dead_code)]
pub fn schedule_file(path: &Path) -> Result<Algorithm> {
    let source = Source::read(path)?;
    let program = collsim_msccl::read(&source)?;
    program.check_progress(&source)?;
    Ok(Algorithm::Custom(program.into_algorithm()))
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
    pub fn run(self, format: Format) -> Result<Answer> {
        let system = self.system.load()?;
        let request =
            Request::new(&system, self.collective.unwrap_or(system.spec().collective), self.size, self.algorithm)?;
        let plan = plan(&system, &Request { protocol: self.protocol, root: self.root, ..request }, None)?;
        let (messages, flaw) = match verify(&plan.schedule)? {
            Verdict::Correct { messages } => (Some(messages), None),
            Verdict::Wrong(flaw) => (None, Some(flaw.to_string())),
        };
        let (call, correct) = (plan.schedule.call, flaw.is_none());
        let finding = Finding {
            algorithm: plan.algorithm,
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
}

impl Finding {
    fn sentence(&self) -> String {
        let subject = format!("{} {} on {} ranks", self.algorithm, self.collective, self.ranks);
        match &self.flaw {
            Some(flaw) => format!("{subject} is wrong. {flaw}\n"),
            None => format!(
                "{subject} is correct: after {} messages every input is counted once.\n",
                self.messages.unwrap_or(0)
            ),
        }
    }
}
