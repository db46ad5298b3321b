//! The library's own types, which keep the inner crates free to change.

mod algorithm;
mod calibration;
mod request;
mod study;
mod system;

pub use algorithm::{Algorithm, Lane};
pub use calibration::{Accuracy, Calibration, HoldOut, Measurements, Validation};
pub use request::{Prediction, Request, Verdict};
pub use study::{Study, Sweep, SweepRow};
pub use system::System;
