//! Traces of real jobs, as graphs.
//!
//! A reader gives each rank's nodes and what they depend on. Linking then pairs the ranks' collectives and messages,
//! finds an order that cannot deadlock, and deals the nodes to streams. Nothing here knows a fabric.

pub mod chakra;
mod coverage;
mod gap;
mod goal;
mod input;
mod link;
mod profile;
mod recognition;
mod recording;
mod simai;
mod timings;

use collsim_base::{Error, Result};
pub use coverage::TraceCoverage;
pub use input::{Proceed, TraceInput};
pub use link::{RecordedCall, ReplayTarget, Replayable, elapsed};
pub use recording::{Recording, TraceCensus, TraceFormat};
pub use timings::{ProfiledTiming, ProfiledTimings};

/// Reads the files of one job, which are opened one after the other. A file of Chakra's groups may be among them.
pub fn read<'a>(inputs: impl IntoIterator<Item = Result<TraceInput<'a>>>, proceed: Proceed) -> Result<Recording> {
    let (mut recording, mut first) = (Recording::default(), None::<(TraceFormat, String)>);
    for input in inputs {
        let input = input?;
        let (name, format) = (input.name.clone(), input.format()?);
        match first.as_ref().filter(|_| format != TraceFormat::Groups) {
            Some((known, other)) if *known != format || matches!(format, TraceFormat::Goal | TraceFormat::SimAi) => {
                let message = format!("{other} and {name} are not the ranks of one job");
                return Err(Error::new(message).with_hint("replay each by itself, or list them in a jobs file"));
            }
            _ => first = first.or((format != TraceFormat::Groups).then_some((format, name))),
        }
        match format {
            TraceFormat::Chakra => chakra::read(input, &mut recording, proceed),
            TraceFormat::Groups => chakra::read_groups(input, &mut recording),
            TraceFormat::Goal => goal::read(input, &mut recording, proceed),
            TraceFormat::Profile => profile::read(input, &mut recording, proceed),
            TraceFormat::SimAi => simai::read(input, &mut recording),
        }?;
    }
    recording.format = Some(first.ok_or_else(|| Error::new("there is no trace among the files"))?.0);
    recording.finish()
}

impl Recording {
    fn finish(mut self) -> Result<Self> {
        self.parts.sort_by_key(|part| part.rank);
        if self.format == Some(TraceFormat::Profile) {
            profile::join(&mut self);
        }
        match self.parts.array_windows().find(|[a, b]| a.rank == b.rank) {
            Some([a, b]) => Err(Error::new(format!("rank {} comes twice: in {} and in {}", a.rank, a.file, b.file))
                .with_hint("give the files of one job and one recording")),
            None => Ok(self),
        }
    }
}
