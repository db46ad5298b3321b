//! A training step's time in any layout, and the search for the best one.

mod account;
mod advice;
mod outcome;
mod search;
mod trainer;

pub use account::{Breakdown, Exposed, StepEvent};
pub use advice::TrainingAdvice;
pub use outcome::{StepRow, TrainingStep};
pub use trainer::{Prepared, Trainer, TrainingSetup};
