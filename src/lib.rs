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
//! What this crate documents is its whole public API. The `collsim-*` crates under it are internal.

mod bundled;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod facade;

pub use collsim_terms::{Collective, Error, Protocol, Result};
pub use collsim_units::{Bytes, Time};
pub use facade::{Algorithm, Prediction, Request, System};
