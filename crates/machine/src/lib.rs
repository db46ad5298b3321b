//! The machine that is simulated: a [`Fabric`] of links, and the [`System`] of devices, hosts and libraries around it.
//!
//! `file/` is the door. TOML is read, converted, changed by key and written there, and all other code sees types.

mod catalog;
pub mod document;
mod fabric;
mod file;
mod system;

pub use catalog::{Catalog, Gpu, TypicalNode};
pub use fabric::*;
pub use file::{Setting, SystemFile};
pub use system::*;
