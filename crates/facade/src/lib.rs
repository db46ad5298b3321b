//! The library behind every door. The `collsim` crate gives out all of it, and nothing else.
//!
//! [`command`] has a request and a result for each command. The rest are typed values, for programs that build on
//! single calls.

mod bundled;
pub mod command;
mod options;
mod task;
mod typed;

pub use collsim_base::{Bytes, Collective, Error, ErrorKind, Fidelity, Protocol, Result, Time, UnitError};
pub use typed::{
    Accuracy, Algorithm, Calibration, HoldOut, Lane, Measurements, Prediction, Request, Study, Sweep, SweepRow, System,
    Validation, Verdict,
};
