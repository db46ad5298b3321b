//! Schedules to and from MSCCL XML, the format of microsoft/msccl; and from lists of steps in JSON.
//!
//! XML goes both ways through an [`MscclProgram`], which mirrors the file: GPUs hold thread blocks, which hold
//! instructions.

mod export;
mod lanes;
mod loaded;
mod program;
mod progress;
mod read;
mod runtimes;
mod signals;
mod steps;
mod write;

pub use export::export;
pub use loaded::Loaded;
pub use program::MscclProgram;
pub use read::read;
pub use write::exported_name;
