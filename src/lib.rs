//! A fast, self-calibrating simulator of collective communication.

mod bundled;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
