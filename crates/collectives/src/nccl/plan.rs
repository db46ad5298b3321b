//! What NCCL makes of a call.

use collsim_base::Protocol;

use crate::nccl::costs::KernelFamily;
use crate::nccl::tuner::TunerEstimate;
use crate::schedule::Schedule;

/// NCCL's way of running one call.
#[derive(Clone)]
pub struct NcclPlan {
    pub schedule: Schedule,
    /// `None` for sends and receives, which the tuner has no part in.
    pub choice: Option<TunerEstimate>,
    pub protocol: Protocol,
    pub kernel: KernelFamily,
    pub channels: u32,
    /// Of the job that it was made for.
    pub nodes: u32,
}
