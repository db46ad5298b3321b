//! nccl-tests and rccl-tests: their command lines, their output, and a writer of that output.

mod command;
mod completion;
mod draft;
pub(crate) mod header;
mod hosts;
mod inference;
pub(crate) mod json;
mod launch;
pub(crate) mod log;
pub(crate) mod report;
mod row;
mod seats;
mod size_step;
mod split;
mod startup;
mod steering;
mod sweep;
pub(crate) mod words;
mod writer;

pub use command::Command;
pub use launch::Launch;
pub use seats::Seat;
pub use size_step::SizeStep;
pub use split::CommunicatorSplit;
pub use sweep::BenchmarkCase;
pub use words::program_name;
pub use writer::SimulatedRun;
