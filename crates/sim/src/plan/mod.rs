//! From a request to a schedule, and the devices that it runs on.

mod choice;
mod fused;
mod guest;
mod hops;
pub(crate) mod layout;
mod nccl;
mod placed;
mod planner;

pub use choice::{NcclDecision, PlanChange};
pub(crate) use fused::expert_traffic;
pub use nccl::{communicator, estimates};
pub(crate) use nccl::{doublings, plan_like};
pub use placed::Plan;
pub(crate) use placed::{FusedLaunch, NcclLaunch, Placed, Throttle};
pub use planner::plan;
pub(crate) use planner::{placed, plan_among};
