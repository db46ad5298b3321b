//! Systems against measurements: how wrong a system is, the parameters that make it less so, and health verdicts.

mod calibration;
mod compare;
mod confidence;
mod fit;
pub mod health;
mod hold_out;
pub mod least_squares;
mod predict;
pub mod start;
mod summary;
pub mod training;

pub use calibration::{Calibrated, Fold, calibrate};
pub use compare::{Comparison, check_rows, compare, runs};
pub use confidence::{Confidence, confidence};
pub use fit::Fitted;
pub use hold_out::HoldOut;
pub use predict::{Case, cases};
pub use summary::{Summary, error_pct};
