//! Lowering: schedules and streams become a program for the engine.

mod count;
mod ends;
mod host;
mod lanes;
mod nics;
mod packets;
mod pipe;
mod prices;
mod resources;
mod routes;
mod streams;
mod transport;

pub(crate) use count::tally;
pub(crate) use host::Batch;
pub(crate) use lanes::{LaneGate, Lowered, Start};
pub(crate) use pipe::Pipe;
pub(crate) use prices::Paid;
pub(crate) use routes::latencies;
pub use streams::Watch;
pub(crate) use streams::{Assembly, CallMaker, Legend, Side};
pub(crate) use transport::Transport;
