//! Time, bytes, rates and energy as types, with the one place that parses and prints them.

mod bandwidth;
mod bytes;
mod energy;
mod quantity;
mod time;

pub use bandwidth::Bandwidth;
pub use bytes::{Bytes, Sizes};
pub use energy::{BitEnergy, Power};
pub use quantity::UnitError;
pub use time::{Micros, PS_PER_SECOND, Time};
