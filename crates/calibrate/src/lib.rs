//! Systems against measurements: how wrong a system is, the parameters that make it less so, and health verdicts.

mod calibration;
mod compare;
mod fit;
pub mod health;
mod hold_out;
pub mod job;
mod least_squares;
mod predict;
mod seen;
pub mod start;
mod summary;
pub mod training;

pub use calibration::{Calibrated, Fold, calibrate};
pub use compare::{Comparison, check_rows, compare, runs};
pub use fit::Fitted;
pub use hold_out::HoldOut;
pub use predict::{Case, cases};
pub use seen::Seen;
pub use summary::{Summary, error_pct};
