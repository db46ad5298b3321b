use std::path::Path;

use collsim_base::{Result, Source};
use collsim_collectives::schedule::{Correctness, verify};
use collsim_sim::Options;

use super::{Prediction, Request, Verdict};
use crate::bundled;
use crate::task::Task;

/// A machine, as a system file describes it.
#[derive(Clone, Debug)]
pub struct System(pub(super) collsim_machine::System);

impl System {
    /// A bundled system by its name, or a file by its path.
    pub fn load(name_or_path: impl AsRef<Path>) -> Result<Self> {
        Task::quiet().system(&name_or_path.as_ref().into()).map(Self)
    }

    /// From the text of a system file.
    pub fn from_toml(text: &str) -> Result<Self> {
        collsim_machine::System::parse("system", &Source::new("the system", text), bundled::catalog()?).map(Self)
    }

    /// As a system file, which reads back to the same system.
    pub fn to_toml(&self) -> Result<String> {
        self.0.to_toml()
    }

    /// A copy with one key changed, written as for `--set`: `sip.topology=ring`.
    pub fn with(&self, setting: &str) -> Result<Self> {
        self.with_all([setting])
    }

    /// A copy with several keys changed at once, which those of a fault have to be.
    pub fn with_all(&self, settings: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let settings = settings.into_iter().map(|setting| setting.as_ref().parse()).collect::<Result<Vec<_>>>()?;
        self.0.with(&settings).map(Self)
    }

    /// A copy whose outermost level has `nodes` members.
    pub fn with_nodes(&self, nodes: u32) -> Result<Self> {
        self.0.with_nodes(nodes).map(Self)
    }

    /// How many ranks take part in a call.
    pub fn ranks(&self) -> u32 {
        self.0.fabric().ranks()
    }

    /// Times a call on all ranks. Whether a schedule of your own gives the right result is for [`System::verify`] to say.
    pub fn simulate(&self, request: &Request) -> Result<Prediction> {
        let options = Options { shortcuts: request.shortcuts, fidelity: request.fidelity, ..Options::default() };
        let prediction = collsim_sim::predict(&self.0, &request.on(&self.0), &options)?;
        let (interval, run, confidence) = (prediction.timing().interval, prediction.outcome, prediction.confidence);
        let caveat = self.0.spec().calibration.as_ref().and_then(|record| record.caveat(self.0.name()));
        Ok(Prediction {
            time: run.time,
            fidelity: run.fidelity,
            bound: confidence.bound,
            interval: interval.map(|[low, high]| low..=high),
            extrapolations: confidence.warnings.into_iter().chain(caveat).collect(),
            algorithm: run.algorithm_name().into(),
            protocol: run.protocol,
            bytes_sent: run.bytes_sent,
            messages: run.effort.flows,
        })
    }

    /// Runs a call's schedule on symbols, to see whether every rank ends up with the right result.
    pub fn verify(&self, request: &Request) -> Result<Verdict> {
        let plan = collsim_sim::plan(&self.0, &request.on(&self.0))?;
        Ok(match verify(&plan.schedule)? {
            Correctness::Correct { .. } => Verdict::Correct,
            Correctness::Wrong(flaw) => Verdict::Wrong { reason: flaw.to_string() },
        })
    }
}
