//! A fast, self-calibrating simulator of collective communication.
//!
//! ```
//! use collsim::{Algorithm, Bytes, Request, System};
//!
//! let torus = System::load("sip6")?.with_nodes(16)?;
//! let mesh = torus.with("sip.topology=mesh")?;
//! let request = Request::new(Bytes::kib(64)).algorithm(Algorithm::named("lrab")?);
//! assert!(torus.simulate(&request)?.time < mesh.simulate(&request)?.time);
//! # Ok::<(), collsim::Error>(())
//! ```
//!
//! | to | see | a whole program |
//! |---|---|---|
//! | load a system and time a call | [`System`], [`Request`] | `cargo run --example simulate` |
//! | cross systems, algorithms and sizes | [`Study`] | `cargo run --example sweep` |
//! | fit a system to measurements | [`Measurements`] | `cargo run --example calibrate` |
//! | add an algorithm of your own | [`Algorithm::new`], [`Lane`] | `cargo run --example own_algorithm` |
//!
//! What this crate documents is its whole public API. The `collsim-*` crates under it are internal. The library
//! prints nothing, and `default-features = false` leaves out the command line.

// Some of what finds inputs serves only the command line.
#![cfg_attr(not(feature = "cli"), allow(dead_code))]

mod bundled;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod facade;
mod inputs;

pub use collsim_terms::{Collective, Error, Protocol, Result};
pub use collsim_units::{Bytes, Time, UnitError};
pub use facade::{
    Accuracy, Algorithm, Calibration, HoldOut, Lane, Measurements, Prediction, Request, Study, Sweep, SweepRow, System,
    Validation, Verdict,
};
