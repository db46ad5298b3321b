//! A training step's time in any layout, and the search for the best one.

mod account;
mod advice;
mod outcome;
mod search;
mod trainer;

pub use account::{Breakdown, Event, Exposed};
pub use advice::Advice;
pub use outcome::{Step, StepRow};
pub use trainer::{Prepared, Setup, Trainer};
