//! The `[training]` section: a device's memory, and the rates that training achieves on it.

use std::collections::BTreeMap;

use collsim_base::{Bandwidth, Bytes, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::system::{Amount, DataFile, FlopRate, Fraction, Proportion};

/// Declares each rate twice: as it is for one workload, and as an optional key of the section.
macro_rules! rates {
    ($($(#[doc = $doc:literal])* $(#[serde($($serde:tt)*)])? $key:ident: $type:ty,)+) => {
        /// What training achieves on one system. Without the keys that have defaults, every kernel runs at `compute`
        /// and only sharded weights' traffic is overlapped.
        #[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct Rates {
            $($(#[doc = $doc])* $(#[serde($($serde)*)])? pub $key: $type,)+
        }

        /// The device, and the rates that it reaches in a training step. A rate that is left out comes from the
        /// defaults of the GPU's generation.
        #[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub struct Training {
            /// The GPU's full name as a log gives it, such as `NVIDIA H200`, which supplies `memory` and `peak`. By
            /// default `nccl.gpu` does.
            pub device: Option<String>,
            /// The memory of one device.
            pub memory: Option<Bytes>,
            /// The share of `memory` that the allocator, the driver and the libraries keep for themselves. By default
            /// it is 0.1.
            pub reserve: Option<Proportion>,
            /// The bytes that the loss keeps for each logit. By default it is 6 on GPUs, and otherwise 10.
            pub logit_bytes: Option<Amount>,
            /// The device's peak rate for dense 16-bit products, against which MFU is counted.
            pub peak: Option<FlopRate>,
            $($(#[doc = $doc])* pub $key: Option<$type>,)+
            /// Written by a fit to runs on several kinds of GPU: the rates of each kind.
            #[serde(skip_serializing_if = "BTreeMap::is_empty")]
            pub gpu: BTreeMap<String, Rates>,
            /// Written by a fit to runs: what it saw, and its error.
            pub fit: Option<TrainingFit>,
            /// Written by a fit to one workload: rates that serve only the workload of that name.
            pub workload: Vec<WorkloadRates>,
        }

        impl Rates {
            pub const KEYS: &[&str] = &[$(stringify!($key)),+];
        }

        impl Training {
            pub fn set_rates(&mut self, rates: Rates) {
                $(self.$key = Some(rates.$key);)+
            }

            /// `base`, with the rates that this section gives.
            pub fn laid_over(&self, base: Rates) -> Rates {
                Rates { $($key: self.$key.unwrap_or(base.$key)),+ }
            }
        }
    };
}

rates! {
    /// The rate that large 16-bit matrix products reach.
    compute: FlopRate,
    /// The rate of the loss's kernels, which are taken to go through ten bytes for each logit.
    loss_bandwidth: Bandwidth,
    /// Inside a step a collective shares the GPU, so it is slower than in a benchmark. This is the share of the
    /// benchmark's bandwidth that it gets: at 0.8, a transfer of 10 ms takes 12.5.
    collective_efficiency: Fraction,
    /// A time that is added to each collective that the GPU waits for.
    collective_launch: Time,
    /// The CPU's time to launch the kernels of one layer, forward and backward.
    dispatch: Time,
    /// What context parallelism adds to `dispatch`.
    context_dispatch: Time,
    /// The share of the CPU's time that belongs to the forward pass.
    forward_share: Fraction,
    /// What a layer of experts adds to `dispatch`.
    #[serde(default, skip_serializing_if = "Time::is_zero")]
    expert_dispatch: Time,
    /// The share of `expert_dispatch` that remains with `expert-relay`, which needs fewer kernels.
    #[serde(default = "whole", skip_serializing_if = "is_whole")]
    relay_share: Fraction,
    /// What a layer of experts adds to the CPU's time when it runs beside another micro-batch.
    #[serde(default, skip_serializing_if = "Time::is_zero")]
    paired_dispatch: Time,
    /// The share of `compute` that attention reaches.
    #[serde(default = "whole", skip_serializing_if = "is_whole")]
    attention_efficiency: Fraction,
    /// The share of their usual rate that the matrix products of routed experts reach, since they are many and padded.
    #[serde(default = "whole", skip_serializing_if = "is_whole")]
    expert_efficiency: Fraction,
    /// The time to choose one expert for one token and to sort it there, forward and backward.
    #[serde(default, skip_serializing_if = "Time::is_zero")]
    routing: Time,
    /// Small matrix products are less efficient. This is the width of square matrices whose product reaches half of
    /// `compute`.
    #[serde(default, skip_serializing_if = "is_default")]
    half_width: Amount,
    /// The rate of norms, activation functions, casts and the optimizer. Without it they take no time.
    #[serde(default = "unlimited", skip_serializing_if = "is_unlimited")]
    memory_bandwidth: Bandwidth,
    /// What fp8 adds to the rate of a layer's products, as a share: 1 doubles it.
    #[serde(default, skip_serializing_if = "is_default")]
    fp8_gain: Amount,
    /// The share of tensor parallelism's traffic that runs beside matrix products.
    #[serde(default, skip_serializing_if = "is_default")]
    tensor_overlap: Proportion,
    /// The share of the experts' traffic that runs beside matrix products.
    #[serde(default, skip_serializing_if = "is_default")]
    expert_overlap: Proportion,
    /// The share of the experts' traffic that is hidden when two micro-batches run side by side, as with
    /// `overlap_experts` or `dual`.
    #[serde(default = "most", skip_serializing_if = "is_most")]
    paired_overlap: Proportion,
    /// The share of the gradients that is reduced during the last backward pass.
    #[serde(default, skip_serializing_if = "is_default")]
    gradient_overlap: Proportion,
    /// The share of the weights that ZeRO 1 and 2 gather during the first forward pass.
    #[serde(default, skip_serializing_if = "is_default")]
    parameter_overlap: Proportion,
    /// A job goes at the pace of its slowest GPU. Each doubling of the ranks beyond 8 adds this share to the time of
    /// every kernel.
    #[serde(default, skip_serializing_if = "is_default")]
    straggling: Proportion,
    /// Whether ZeRO 3 gathers the next layer's weights while a layer runs. By default it does.
    #[serde(default = "yes", skip_serializing_if = "Clone::clone")]
    prefetch: bool,
}

fn whole() -> Fraction {
    Fraction(1.0)
}

fn is_whole(share: &Fraction) -> bool {
    *share == whole()
}

fn most() -> Proportion {
    Proportion(0.7)
}

fn is_most(share: &Proportion) -> bool {
    *share == most()
}

fn unlimited() -> Bandwidth {
    Bandwidth::UNLIMITED
}

fn is_unlimited(rate: &Bandwidth) -> bool {
    *rate == unlimited()
}

fn yes() -> bool {
    true
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WorkloadRates {
    pub name: String,
    pub rates: Rates,
    pub fit: Option<TrainingFit>,
}

/// What a calibration saw, and how wrong it was on the step times that it held out.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TrainingFit {
    pub data: Vec<DataFile>,
    pub configurations: usize,
    /// The least and the greatest, as is the next.
    pub parameters: [u64; 2],
    pub sequence: [u32; 2],
    /// What some run used of `ep`, `vp`, `fsdp`, `mb`, `noSP`, `SRC`, `fp8`, `zb` and `dual`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub features: Vec<String>,
    /// The least and the greatest, as are the next four.
    pub nodes: [u32; 2],
    pub dp: [u32; 2],
    pub tp: [u32; 2],
    pub pp: [u32; 2],
    pub cp: [u32; 2],
    /// What was held out, in words.
    pub hold_out: String,
    pub mean_abs_error_pct: Option<f64>,
    pub max_abs_error_pct: Option<f64>,
    /// The rates that the data did not determine.
    #[serde(default)]
    pub undetermined: Vec<String>,
}
