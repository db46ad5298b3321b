//! What NCCL makes of a call.

use collsim_base::Protocol;

use crate::nccl::costs::Kernel;
use crate::nccl::tuner::Estimate;
use crate::schedule::Schedule;

/// NCCL's way of running one call.
#[derive(Clone)]
pub struct Plan {
    pub schedule: Schedule,
    /// `None` for sends and receives, which the tuner has no part in.
    pub choice: Option<Estimate>,
    pub protocol: Protocol,
    pub kernel: Kernel,
    pub channels: u32,
}
