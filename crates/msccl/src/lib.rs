//! Schedules to and from MSCCL XML, the format of microsoft/msccl.
//!
//! Both ways go through a [`Program`], which mirrors the file: GPUs hold thread blocks, which hold instructions.

mod export;
mod lanes;
mod program;
mod progress;
mod read;
mod write;

pub use export::export;
pub use program::Program;
pub use read::read;

use collsim_schedule::algorithms::Custom;
use collsim_terms::{Result, Source};

/// The algorithm in a file. One that cannot run to its end is refused, with the place.
pub fn runnable(source: &Source) -> Result<Custom> {
    let program = read(source)?;
    program.check_progress(source)?;
    Ok(program.into_algorithm())
}
