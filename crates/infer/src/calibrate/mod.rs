//! Systems against measurements: how wrong a system is, and the parameters that make it less so.

mod advice;
mod calibration;
mod compare;
mod fit;
mod hold_out;
mod misses;
mod model_error;
mod posterior;
mod predict;
mod record;
mod repeats;
mod seen;
mod summary;
pub mod training;

pub use advice::{MeasuringAdvice, Question, advise};
pub use calibration::{Calibrated, calibrate};
pub use compare::{Comparison, Predicted, check_rows, compare, held_pct, predict_rows, runs};
pub use fit::{Fitted, Pool};
pub use hold_out::{Fold, HoldOut};
pub use predict::{RowCall, cases};
pub use repeats::thinned;
pub use seen::Seen;
pub use summary::Accuracy;
