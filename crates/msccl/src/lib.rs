//! Schedules to and from MSCCL XML, the format of microsoft/msccl.
//!
//! Both ways go through a [`Program`], which mirrors the file: GPUs hold thread blocks, which hold instructions.

mod lanes;
mod program;
mod progress;
mod read;

pub use program::Program;
pub use read::read;
