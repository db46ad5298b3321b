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
//! | do all that a command does | [`command`] | `cargo run --example commands` |
//! | add an algorithm of your own | [`Algorithm::new`], [`Lane`] | `cargo run --example own_algorithm` |
//!
//! What this crate documents is its whole public API. The `collsim-*` crates under it are internal. The library
//! prints nothing, and `default-features = false` leaves out the command line.

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

#[doc(inline)]
pub use collsim_facade::*;
