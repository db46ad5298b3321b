//! The settings of a training run that are one of a few words.

use collsim_base::read_by_name;
use strum::{Display, EnumMessage, IntoStaticStr, VariantArray};

/// How ranks that each hold a part of the sequence attend to all of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum ContextParallel {
    /// Keys and values travel round a ring while attention runs.
    #[default]
    Ring,
    /// All-to-alls trade a part of the sequence for a part of the heads, and back.
    Ulysses,
}

read_by_name!(ContextParallel as "context parallelism");

/// Of the matrix products in a layer. The rest is 16 bits wide in either.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Precision {
    /// Also stands for fp16.
    #[default]
    Bf16,
    Fp8,
}

read_by_name!(Precision as "precision");

/// How gradients are kept and reduced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Gradients {
    #[default]
    Fp32,
    Bf16,
}

read_by_name!(Gradients as "type of gradients");

/// How tokens reach their experts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumMessage, IntoStaticStr, VariantArray)]
pub enum Dispatcher {
    /// A copy for each expert, by NCCL.
    #[default]
    #[strum(to_string = "all_to_all")]
    AllToAll,
    /// A copy for each domain and each rank, as by DeepEP and HybridEP.
    #[strum(to_string = "expert-relay", serialize = "deepep", serialize = "hybridep")]
    Relay,
}

read_by_name!(Dispatcher as "dispatcher");

/// A part of a layer that selective recomputation can work out again. Most have Megatron's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Module {
    /// Attention's scores.
    CoreAttn,
    /// Its result and its rotary tables too, which Megatron always keeps.
    AttnOutput,
    Layernorm,
    /// The activation function of a dense layer, whose result Megatron always keeps.
    MlpAct,
    /// That of a layer of experts.
    MoeAct,
    /// The products that expand latent attention's queries, keys and values.
    MlaUpProj,
    /// The whole feed-forward part of a dense layer.
    Mlp,
    /// That of a layer of experts, with its traffic.
    Moe,
    SharedExperts,
}

read_by_name!(Module as "module");

impl Module {
    /// Those of `SRC`, unless a workload lists others: all that is cheap.
    pub const USUAL: &[Self] =
        &[Self::CoreAttn, Self::AttnOutput, Self::Layernorm, Self::MlpAct, Self::MoeAct, Self::MlaUpProj];
}

/// What a run is launched with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Framework {
    Megatron,
    Torchtitan,
}

read_by_name!(Framework as "framework");
