//! Traces of real jobs, as graphs.
//!
//! A reader gives each rank's nodes and what they depend on. Linking then pairs the ranks' collectives and messages,
//! finds an order that cannot deadlock, and deals the nodes to streams. Nothing here knows a fabric.

pub mod chakra;
mod coverage;
mod goal;
mod input;
mod link;
mod profile;
mod recording;
mod simai;

use collsim_base::{Error, Result};
pub use coverage::Coverage;
pub use input::{Format, Input};
pub use link::{Machine, RecordedCall, Replayable};
pub use profile::{Timing, Timings, elapsed};
pub use recording::{Census, Recording};

/// Asked now and then; an error stops the work.
pub type Proceed<'a> = &'a dyn Fn() -> Result<()>;

/// Reads the files of one job, which are opened one after the other. A file of Chakra's groups may be among them.
pub fn read<'a>(inputs: impl IntoIterator<Item = Result<Input<'a>>>, proceed: Proceed) -> Result<Recording> {
    let (mut recording, mut first) = (Recording::default(), None::<(Format, String)>);
    for input in inputs {
        let input = input?;
        let (name, format) = (input.name.clone(), input.format()?);
        match first.as_ref().filter(|_| format != Format::Groups) {
            Some((known, other)) if *known != format || matches!(format, Format::Goal | Format::SimAi) => {
                let message = format!("{other} and {name} are not the ranks of one job");
                return Err(Error::new(message).with_hint("replay each by itself, or list them in a jobs file"));
            }
            _ => first = first.or((format != Format::Groups).then_some((format, name))),
        }
        match format {
            Format::Chakra => chakra::read(input, &mut recording, proceed),
            Format::Groups => chakra::read_groups(input, &mut recording),
            Format::Goal => goal::read(input, &mut recording, proceed),
            Format::Profile => profile::read(input, &mut recording, proceed),
            Format::SimAi => simai::read(input, &mut recording),
        }?;
    }
    recording.format = Some(first.ok_or_else(|| Error::new("there is no trace among the files"))?.0);
    recording.finish()
}
