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

        /// The rates here serve the workloads that have none of their own.
        #[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub struct Training {
            /// As a log names it, such as `NVIDIA A100-SXM4-40GB`. It gives the defaults in place of `nccl.gpu`.
            pub device: Option<String>,
            /// Of one device.
            pub memory: Option<Bytes>,
            /// The share of it that the allocator, the driver and the libraries keep from tensors.
            pub reserve: Option<Proportion>,
            /// What the loss keeps for each logit.
            pub logit_bytes: Option<Amount>,
            /// Dense, at 16 bits. MFU counts against it.
            pub peak: Option<FlopRate>,
            $($(#[doc = $doc])* pub $key: Option<$type>,)+
            /// From a fit to a table with several kinds of GPU: the rates of each.
            #[serde(skip_serializing_if = "BTreeMap::is_empty")]
            pub gpu: BTreeMap<String, Rates>,
            /// Of the rates here, to tables of runs.
            pub fit: Option<TrainingFit>,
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
    /// In large matrix products, at 16 bits.
    compute: FlopRate,
    /// At which the loss goes through ten bytes for each logit.
    loss_bandwidth: Bandwidth,
    /// The share of its speed on an idle system that a collective keeps within a step.
    collective_efficiency: Fraction,
    /// What each collective costs beyond that.
    collective_launch: Time,
    /// The host's time to queue one layer, forward and backward.
    dispatch: Time,
    /// What context parallelism adds to that.
    context_dispatch: Time,
    /// The forward pass's share of the host's time.
    forward_share: Fraction,
    /// What a layer of experts adds to the host's time.
    #[serde(default, skip_serializing_if = "Time::is_zero")]
    expert_dispatch: Time,
    /// The share of that which is left where `expert-relay` moves the tokens, in fewer kernels.
    #[serde(default = "whole", skip_serializing_if = "is_whole")]
    relay_share: Fraction,
    /// What running it beside another micro-batch adds to either.
    #[serde(default, skip_serializing_if = "Time::is_zero")]
    paired_dispatch: Time,
    /// The share of `compute` that attention reaches.
    #[serde(default = "whole", skip_serializing_if = "is_whole")]
    attention_efficiency: Fraction,
    /// The share of their rate that routed experts' products keep, for padding and for being many.
    #[serde(default = "whole", skip_serializing_if = "is_whole")]
    expert_efficiency: Fraction,
    /// What choosing an expert for a token and sorting it takes, forward and backward, whatever its width.
    #[serde(default, skip_serializing_if = "Time::is_zero")]
    routing: Time,
    /// The width of square matrices whose product reaches half of `compute`.
    #[serde(default, skip_serializing_if = "is_default")]
    half_width: Amount,
    /// Achieved in norms, activations, casts and the optimizer. Without it they take no time.
    #[serde(default = "unlimited", skip_serializing_if = "is_unlimited")]
    memory_bandwidth: Bandwidth,
    /// By how much fp8 raises `compute` in a layer's products; 1 doubles it.
    #[serde(default, skip_serializing_if = "is_default")]
    fp8_gain: Amount,
    /// The share of tensor parallelism's traffic that runs beside matrix products.
    #[serde(default, skip_serializing_if = "is_default")]
    tensor_overlap: Proportion,
    /// The same for expert parallelism.
    #[serde(default, skip_serializing_if = "is_default")]
    expert_overlap: Proportion,
    /// The share of the experts' traffic that a pair of passes hides, with `overlap_experts` or `dual`.
    #[serde(default = "most", skip_serializing_if = "is_most")]
    paired_overlap: Proportion,
    /// The share of the gradients that is reduced during the last backward pass.
    #[serde(default, skip_serializing_if = "is_default")]
    gradient_overlap: Proportion,
    /// The share of the weights that ZeRO 1 and 2 gather during the first forward pass.
    #[serde(default, skip_serializing_if = "is_default")]
    parameter_overlap: Proportion,
    /// What each doubling of the ranks, from 8 on, adds to the time of every kernel: all go at the pace of the slowest.
    #[serde(default, skip_serializing_if = "is_default")]
    straggling: Proportion,
    /// Whether ZeRO 3 gathers the next layer's weights while a layer runs.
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
