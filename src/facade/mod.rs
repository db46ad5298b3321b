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

use collsim_terms::{Error, Result};

fn as_text(name_or_path: &std::path::Path) -> Result<&str> {
    name_or_path.to_str().ok_or_else(|| Error::new(format!("the path {} is not Unicode", name_or_path.display())))
}
