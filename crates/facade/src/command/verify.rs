use std::path::{Path, PathBuf};

use collsim_base::{Bytes, Collective, Rank, Result, Source, counted};
use collsim_collectives::Algorithm;
use collsim_collectives::msccl::{self, Loaded};
use collsim_collectives::schedule::{CollectiveCall, Correctness, verify_watched};
use collsim_report::{Content, OutputKind, head};
use collsim_sim::{Plan, Request, plan};
use collsim_workload::trace::chakra;
use serde::Serialize;

use super::report::{Report, csv};
use crate::options::{CallOptions, Overwrite, SystemOptions, options};
use crate::task::{Input, Task};

/// Other tools write the same format, but not under the names of collsim's algorithms.
const EXPORT: OutputKind = OutputKind {
    name: "a schedule that collsim exported",
    is_own: |path| {
        let head = head(path);
        msccl::exported_name(&String::from_utf8_lossy(&head)).is_some_and(|it| it.parse::<Algorithm>().is_ok())
    },
};

options! {
    /// Prove that a schedule gives every rank the right result, or name its flaw
    pub struct Verify {
        #[command(flatten)]
        pub system: SystemOptions,
        /// Check this MSCCL XML or JSON file, and not an algorithm on a system
        #[arg(long, value_name = "FILE")]
        pub schedule: Option<Input>,
        /// Write the schedule, if it is right, to this file as MSCCL XML
        #[arg(long, value_name = "FILE")]
        pub export: Option<PathBuf>,
        /// Write it to this folder as Chakra's sends and receives
        #[arg(long, value_name = "DIR")]
        pub chakra: Option<PathBuf>,
        #[command(flatten)]
        pub overwrite: Overwrite,
        /// The algorithm to prove; by default the system's
        #[arg(long)]
        pub algorithm: Option<String>,
        /// The size of the call, on which NCCL's schedules depend; by default 1MiB
        #[arg(long)]
        pub size: Option<Bytes>,
        #[command(flatten)]
        pub call: CallOptions,
    }
}

/// Whether a schedule is right.
#[derive(Clone, Debug, Serialize)]
pub struct Proof {
    algorithm: String,
    collective: Collective,
    ranks: Rank,
    size_bytes: u64,
    correct: bool,
    messages: Option<u64>,
    flaw: Option<String>,
}

impl Verify {
    pub(super) fn run(&self, task: &Task) -> Result<Proof> {
        let size = self.size.unwrap_or(Bytes::mib(1));
        let of_systems = ["system", "nodes", "set", "algorithm", "collective", "protocol", "export", "chakra"];
        task.refuse(&of_systems, self.schedule.is_some(), "beside --schedule")?;
        let Some(schedule) = &self.schedule else { return self.of_algorithm(size, task) };
        let loaded = load(&task.source(schedule, "schedule")?, task)?;
        task.notes(self.size.and_then(|size| loaded.algorithm.warning(size)));
        let collective = loaded.algorithm.collectives()[0];
        let root = self.call.root(collective, &[Algorithm::Custom(loaded.algorithm.clone())], task)?;
        let proof = loaded.prove(size, root, &task.watch("verifying"))?.map_err(|flaw| flaw.to_string());
        Ok(Proof::new(loaded.algorithm.name(), CollectiveCall::new(collective, loaded.ranks, size, root), proof))
    }

    fn of_algorithm(&self, size: Bytes, task: &Task) -> Result<Proof> {
        let (system, algorithm) =
            (self.system.load_untimed(None, task)?, self.algorithm.as_deref().map(str::parse).transpose()?);
        let request = Request::new(&system, self.call.collective.unwrap_or(system.spec().collective), size, algorithm);
        let root = self.call.root(request.collective, std::slice::from_ref(&request.algorithm), task)?;
        self.export.iter().try_for_each(|path| task.claim(path, EXPORT))?;
        self.chakra.iter().try_for_each(|folder| task.claim_chakra(folder))?;
        let plan = plan(&system, &Request { protocol: self.call.protocol, root, ..request })?;
        let proof = match verify_watched(&plan.schedule, &task.watch("verifying"))? {
            Correctness::Correct { messages } => Ok(messages),
            Correctness::Wrong(flaw) => Err(flaw.to_string()),
        };
        if let Some(path) = self.export.as_ref().filter(|_| proof.is_ok()) {
            export(&plan, path, task)?;
        }
        if let Some(folder) = self.chakra.as_ref().filter(|_| proof.is_ok()) {
            task.write_chakra(folder, chakra::of_schedule(&plan.schedule, &|| task.options().proceed())?)?;
        }
        Ok(Proof::new(plan.algorithm.name(), plan.schedule.call, proof))
    }
}

fn load(source: &Source, task: &Task) -> Result<Loaded> {
    let loaded = Loaded::read(source)?;
    task.notes(loaded.obstacles.iter().map(|obstacle| format!("{}: {obstacle}", source.name)));
    Ok(loaded)
}

/// The text is proven anew, as a runtime would run it, before it is written.
fn export(plan: &Plan, path: &Path, task: &Task) -> Result<()> {
    let xml = msccl::export(plan.algorithm.name(), &plan.schedule)?.to_string();
    let (source, CollectiveCall { size, root, .. }) =
        (Source::new(path.display().to_string(), xml), plan.schedule.call);
    match load(&source, task)?.prove(size, root, &task.watch("verifying the export")) {
        Ok(proof) => _ = proof.map_err(|flaw| flaw.about("MSCCL XML cannot hold this schedule"))?,
        Err(error) => task.note(format!("the export ends, but its sums are not verified: {}", error.message())),
    }
    task.write(path, EXPORT, source.text)
}

impl Proof {
    fn new(algorithm: &str, call: CollectiveCall, proof: Result<u64, String>) -> Self {
        let CollectiveCall { collective, ranks, size, .. } = call;
        let (correct, messages, flaw) = (proof.is_ok(), proof.clone().ok(), proof.err());
        Self { algorithm: algorithm.into(), collective, ranks, size_bytes: size.0, correct, messages, flaw }
    }
}

impl Report for Proof {
    fn answer(&self) -> Option<String> {
        let verdict = if self.correct { "correct" } else { "wrong" };
        Some(format!("{} {} on {} is {verdict}.", self.algorithm, self.collective, counted(self.ranks, "rank")))
    }

    fn text(&self) -> Result<Content<'_>> {
        let messages = counted(self.messages.unwrap_or(0), "message");
        let proof = || format!("After {messages}, each result holds every input that it should, exactly once.");
        Ok((self.flaw.clone().unwrap_or_else(proof) + "\n").into())
    }

    fn csv(&self) -> Result<Content<'_>> {
        csv([self])
    }

    fn is_yes(&self) -> bool {
        self.correct
    }
}
