//! Schedules as data: what each rank sends, receives and adds, in lanes with loops. Nothing here knows of time.
//!
//! A collective's buffer is cut into *stripes*, each an independent small instance of the collective (a channel's
//! pass, a direction of a ring), and a stripe into *blocks*. Timing and the [verifier](verify) read the same steps.

pub mod algorithms;
mod call;
mod call_schedule;
mod chunks;
mod cursor;
mod hop;
mod lane;
mod layout;
pub mod packing;
mod ring_order;
mod sends;
pub mod synthesis;
mod verify;

pub use call::CollectiveCall;
pub(crate) use call_schedule::even_parts;
pub use call_schedule::{Actor, Growth, ReducingSwitch, Schedule, Stripe};
pub use chunks::{Blocks, Buffer, Chunks, Stride};
pub use hop::Hop;
pub use lane::{Lane, Peer, Step, Work};
pub use layout::{Hierarchy, HierarchyLevel, Join, LevelAlgorithm, LevelAxis, LevelLinks};
pub use ring_order::RingOrder;
pub use sends::Sends;
pub use verify::{Correctness, Flaw, verify, verify_watched};
