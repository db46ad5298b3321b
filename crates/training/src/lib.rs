//! One training step of a transformer: its graph, its time on the engine, and its memory.
//!
//! A [`Layout`] splits a [`Workload`] over the ranks. The step becomes a graph with a role for each pipeline stage,
//! whose kernels are priced by their shapes and whose calls run on the system's links.

mod account;
mod advice;
mod defaults;
mod device;
mod layout;
mod memory;
mod model;
mod outcome;
mod search;
mod shard;
mod step;
mod trainer;
mod workload;

pub use account::{Breakdown, Event, Exposed};
pub use advice::Advice;
pub use defaults::Defaults;
pub use device::{Device, features};
pub use layout::{Layout, Recompute};
pub use memory::Memory;
pub use model::{Model, Shape};
pub use outcome::{Step, StepRow};
pub use step::{Pass, Stream, Task};
pub use trainer::{Prepared, Setup, Trainer};
pub use workload::{ContextParallel, Gradients, Precision, Workload};
