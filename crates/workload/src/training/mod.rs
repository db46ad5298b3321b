//! One training step of a transformer: its graph and its memory.
//!
//! A [`Layout`] splits a [`Workload`] over the ranks. The step becomes a graph with a role for each pipeline stage,
//! whose kernels are priced by their shapes and whose calls run on the system's links.

mod choices;
mod defaults;
mod device;
mod layout;
mod memory;
mod model;
pub mod shard;
pub mod step;
mod workload;

pub use choices::{ContextParallel, Dispatcher, Framework, Gradients, Module, Precision};
pub use defaults::{Defaults, GpuRatio};
pub use device::{Accelerator, features};
pub use layout::{Layout, Pipeline, Recompute};
pub use memory::Memory;
pub use model::{Model, Shape};
pub use step::{Pass, StepStream, Task};
pub use workload::Workload;
