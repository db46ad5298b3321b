//! From a request to a schedule, and the devices that it runs on.

mod guest;
mod hops;
pub(crate) mod layout;
mod nccl;
mod placed;
mod planner;

pub(crate) use nccl::plan_like;
pub use nccl::{communicator, estimates};
pub use placed::Plan;
pub(crate) use placed::{NcclLaunch, Placed, Throttle};
pub use planner::plan;
pub(crate) use planner::{placed, plan_among};
