//! The machine that is simulated: the wiring of its fabric, and the system of devices, hosts and libraries around it.

mod fabric;
mod system;

pub use fabric::*;
pub use system::*;
