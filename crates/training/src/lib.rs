//! One training step of a dense transformer: its time on the engine, and its memory.
//!
//! A [`Layout`] splits a [`Workload`] over the ranks. The collectives that it needs are simulated on the system's
//! links, each once, and the step then runs as lanes: for each pipeline stage a device, a side stream and a host.

mod account;
mod hugging_face;
mod layout;
mod memory;
mod model;
mod pipeline;
mod rates;
mod stage;
mod traffic;
mod trainer;
mod workload;

pub use account::{Breakdown, Event};
pub use layout::Layout;
pub use memory::Memory;
pub use model::Model;
pub use pipeline::{Pass, Stream, Task};
pub use rates::{Defaults, Device};
pub use trainer::{Setup, Stage, Step, StepRow, Trainer};
pub use workload::{ContextParallel, Workload};
