//! What fused kernels cost on a GPU.

use std::num::NonZeroU32;

use collsim_base::{Bandwidth, Bytes, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

/// The `[nccl.fused]` table of a system.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FusedSettings {
    /// The streaming multiprocessors (SMs) that `expert-relay` may use when a call names no number.
    pub sms: NonZeroU32,
    /// `fewest-shots` takes one shot while all ranks' buffers together are smaller than this, and always on two ranks.
    pub one_shot_below: Bytes,
    /// The costs of a dispatch by `expert-direct`.
    pub direct_dispatch: FusedCosts,
    /// The costs of a combine by `expert-direct`.
    pub direct_combine: FusedCosts,
    /// The costs of a dispatch by `expert-relay`.
    pub relay_dispatch: FusedCosts,
    /// The costs of a combine by `expert-relay`.
    pub relay_combine: FusedCosts,
    /// The costs of a one-shot all-reduce.
    pub one_shot: FusedCosts,
    /// The costs of a two-shot all-reduce.
    pub two_shot: FusedCosts,
}

/// What one kernel costs that writes straight into other GPUs' memory.
#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FusedCosts {
    /// The time of a call without data, inside one NVLink domain.
    pub launch: Time,
    /// What each other rank adds to each round of an all-reduce.
    #[serde(default)]
    pub peer_step: Time,
    /// The share of the nominal rate of a GPU's NVLinks that the kernel reaches.
    pub efficiency: f64,
    /// The rate at which one SM delivers tokens in a job inside one NVLink domain. By default the SMs are no limit.
    pub sm_bandwidth: Option<Bandwidth>,
    /// That rate in a job across domains, where some SMs are busy forwarding.
    pub network_sm_bandwidth: Option<Bandwidth>,
    /// What a second domain adds to `launch`.
    #[serde(default)]
    pub network_latency: Time,
    /// What each further doubling of the domains adds to `launch`.
    #[serde(default)]
    pub doubling_latency: Time,
}

/// A kernel with its own [`FusedCosts`], named as its table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum FusedKernel {
    DirectDispatch,
    DirectCombine,
    RelayDispatch,
    RelayCombine,
    OneShot,
    TwoShot,
}

impl FusedSettings {
    pub fn costs(&self, kernel: FusedKernel) -> FusedCosts {
        *self.clone().costs_mut(kernel)
    }

    pub fn costs_mut(&mut self, kernel: FusedKernel) -> &mut FusedCosts {
        match kernel {
            FusedKernel::DirectDispatch => &mut self.direct_dispatch,
            FusedKernel::DirectCombine => &mut self.direct_combine,
            FusedKernel::RelayDispatch => &mut self.relay_dispatch,
            FusedKernel::RelayCombine => &mut self.relay_combine,
            FusedKernel::OneShot => &mut self.one_shot,
            FusedKernel::TwoShot => &mut self.two_shot,
        }
    }
}
