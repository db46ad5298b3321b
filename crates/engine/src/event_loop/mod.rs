//! The event loop. `state.rs` has all that it keeps, and the other files each move a part of that on.

mod engine;
mod fast_forward;
mod lanes;
mod messages;
mod meters;
mod state;
mod warm;

pub(crate) use state::Engine;
