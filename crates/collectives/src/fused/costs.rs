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
    /// The streaming multiprocessors of `expert-relay`, where a call names none.
    pub sms: NonZeroU32,
    /// `fewest-shots` takes one shot while all ranks' buffers together are smaller than this, and always on two ranks.
    pub one_shot_below: Bytes,
    pub direct_dispatch: FusedCosts,
    pub direct_combine: FusedCosts,
    pub relay_dispatch: FusedCosts,
    pub relay_combine: FusedCosts,
    pub one_shot: FusedCosts,
    pub two_shot: FusedCosts,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FusedCosts {
    /// The time of a call without data, inside one NVLink domain.
    pub launch: Time,
    /// What each other rank adds to each of its rounds.
    #[serde(default)]
    pub peer_step: Time,
    /// The share of the nominal rate of a GPU's NVLinks that it reaches.
    pub efficiency: f64,
    /// The copies that one streaming multiprocessor delivers in a job inside one domain. By default they are no limit.
    pub sm_bandwidth: Option<Bandwidth>,
    /// The same in a job across domains, where some of them forward.
    pub network_sm_bandwidth: Option<Bandwidth>,
    /// What a second domain adds to `launch`.
    #[serde(default)]
    pub network_latency: Time,
    /// What each further doubling of the domains adds.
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
