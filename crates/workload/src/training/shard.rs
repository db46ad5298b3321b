//! What one rank holds of a workload. Sizes are in bytes, for one micro-batch.

use collsim_base::Bytes;

use crate::training::model::{Layer, Model};
use crate::training::{ContextParallel, Gradients, Layout, Module, Pipeline, Precision, Recompute, Workload};

pub(crate) const BF16: f64 = 2.0;
pub(crate) const FP32: f64 = 4.0;
/// A loss that is not fused goes through the head's output and two copies at full precision.
pub(crate) const BYTES_PER_LOGIT: f64 = BF16 + 2.0 * FP32;
/// Gathered ones also come in parts, and their gradients are whole too.
pub(crate) const BYTES_PER_GATHERED_LOGIT: f64 = 2.0 * BF16 + 3.0 * FP32;

pub(crate) fn bytes(count: f64) -> Bytes {
    Bytes(count.ceil() as u64)
}

pub(crate) fn only(condition: bool, amount: f64) -> f64 {
    if condition { amount } else { 0.0 }
}

/// A piece of the model whose weights are gathered, and whose gradients are reduced, together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Embedding,
    Layer(Layer),
    Head,
    /// What multi-token prediction adds to its layer: a product, and a pass through the head.
    Prediction,
}

/// Weights that the same ranks have copies of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ParameterGroup {
    Common,
    Experts,
}

pub(crate) const PARAMETER_GROUPS: [ParameterGroup; 2] = [ParameterGroup::Common, ParameterGroup::Experts];

#[derive(Clone, Copy)]
pub struct ModelShard<'a> {
    pub workload: &'a Workload,
    /// With its KV heads repeated, where the tensor group has more ranks than those.
    pub model: Model,
    pub layout: Layout,
}

impl<'a> ModelShard<'a> {
    pub fn new(workload: &'a Workload, layout: Layout) -> Self {
        Self { workload, model: Model { kv_heads: workload.model.kv_heads.max(layout.tp), ..workload.model }, layout }
    }

    /// Under a pipeline, FSDP keeps a stage's weights and gradients whole through the step, as ZeRO 1 does.
    pub fn zero(&self) -> u8 {
        self.layout.zero_of(self.workload).min(if self.layout.pp > 1 { 1 } else { 3 })
    }

    /// Whether a layer's backward pass works out `module` again; for `None`, the rest of the layer.
    pub(crate) fn recomputes(&self, module: Option<Module>) -> bool {
        let lists = |module| self.workload.recompute.contains(&module);
        match self.layout.recompute {
            Recompute::None => false,
            Recompute::Selective => {
                module.is_some_and(|it| lists(it) || (it == Module::SharedExperts && lists(Module::Moe)))
            }
            Recompute::Full => true,
        }
    }

    /// Whether a forward pass and another micro-batch's backward pass hide each other's expert traffic. Megatron's way of
    /// that needs interleaving in a pipeline, and no recomputation of the experts.
    pub fn pairs_passes(&self) -> bool {
        let Layout { ep, pp, vp, pipeline, .. } = self.layout;
        let is_able = (pp == 1 || vp > 1) && !self.recomputes(Some(Module::Moe)) && pipeline == Pipeline::OneFOneB;
        ep > 1 && (pipeline == Pipeline::Dual || (self.workload.overlap_experts && is_able))
    }

    /// Its keys and values. Ulysses repeats their heads until each rank has one.
    pub(crate) fn keys_and_values(&self) -> f64 {
        let ranks = self.layout.tp * if self.uses(ContextParallel::Ulysses) { self.layout.cp } else { 1 };
        self.activation(self.model.key_value_width()) * (f64::from(ranks) / f64::from(self.model.kv_heads)).max(1.0)
    }

    pub fn is_fp8(&self) -> bool {
        self.workload.precision == Precision::Fp8
    }

    pub fn gradient_bytes(&self) -> f64 {
        if self.workload.gradients == Gradients::Fp32 { FP32 } else { BF16 }
    }

    pub fn uses(&self, kind: ContextParallel) -> bool {
        self.layout.cp > 1 && self.workload.context_parallel == kind
    }

    /// Of its tensor group.
    pub fn tokens(&self) -> f64 {
        f64::from(self.layout.micro_batch_of(self.workload)) * f64::from(self.workload.sequence / self.layout.cp)
    }

    /// Its own, where no matrix is split.
    pub fn own_tokens(&self) -> f64 {
        self.tokens() / f64::from(if self.layout.sequence_parallel { self.layout.tp } else { 1 })
    }

    /// Its elements of a tensor that is `width` wide.
    pub fn elements(&self, width: impl Into<f64>) -> f64 {
        self.tokens() * width.into() / f64::from(self.layout.tp)
    }

    pub fn activation(&self, width: impl Into<f64>) -> f64 {
        BF16 * self.elements(width)
    }

    /// Its hidden state between two layers.
    pub fn hidden(&self) -> f64 {
        BF16 * self.own_tokens() * f64::from(self.model.hidden)
    }

    /// A hidden state once the tensor group has gathered it.
    pub fn gathered(&self) -> f64 {
        BF16 * self.tokens() * f64::from(self.model.hidden)
    }

    /// How many logits it gathers from its tensor group.
    pub fn gathered_logits(&self) -> f64 {
        only(self.layout.tp > 1 && !self.workload.split_logits, self.tokens() * f64::from(self.model.vocabulary))
    }

    /// How many of attention's scores a layer writes to memory.
    pub fn scores(&self) -> f64 {
        only(!self.workload.flash_attention, self.elements(self.model.heads) * f64::from(self.workload.sequence))
    }

    /// How often the busiest rank's routed experts see each token, had it all of them.
    pub(crate) fn routings(&self, layer: Layer) -> f64 {
        let imbalance = self.workload.expert_imbalance.min(self.layout.ep.into());
        self.model.experts.filter(|_| layer == Layer::Sparse).map_or(0.0, |it| f64::from(it.top_k) * imbalance)
    }

    /// One vector inside the feed-forward part of a layer.
    pub(crate) fn feed_forward(&self, layer: Layer) -> f64 {
        self.activation(self.model.common_ffn(layer)) + self.routed_feed_forward(layer)
    }

    /// The routed experts' part of that.
    pub(crate) fn routed_feed_forward(&self, layer: Layer) -> f64 {
        self.routings(layer) * self.activation(self.model.experts.map_or(0, |experts| experts.ffn))
    }

    pub fn own_experts(&self) -> f64 {
        f64::from(self.model.experts.map_or(0, |experts| experts.count / self.layout.ep))
    }

    /// Its weights of the embedding, or of the head.
    pub fn embedding(&self) -> f64 {
        self.model.embedding() / f64::from(self.layout.tp)
    }

    /// Before ZeRO splits them.
    pub(crate) fn parameters(&self, unit: Unit, group: ParameterGroup) -> f64 {
        let (model, Layout { tp, pp, .. }) = (self.model, self.layout);
        match (unit, group) {
            (Unit::Embedding, ParameterGroup::Common) => {
                self.embedding() + f64::from(model.positions) * f64::from(model.hidden)
            }
            (Unit::Layer(layer), ParameterGroup::Common) => model.layer_parameters(layer, tp),
            (Unit::Head, ParameterGroup::Common) => {
                only(!model.tied_embeddings || pp > 1, self.embedding()) + f64::from(model.hidden)
            }
            (Unit::Prediction, ParameterGroup::Common) => model.joining().part(tp).weights(),
            (Unit::Layer(Layer::Sparse), ParameterGroup::Experts) => {
                self.own_experts() * model.expert_weights() / f64::from(self.layout.expert_tp(self.workload))
            }
            (_, ParameterGroup::Experts) => 0.0,
        }
    }

    pub(crate) fn unit_parameters(&self, unit: Unit) -> f64 {
        PARAMETER_GROUPS.into_iter().map(|group| self.parameters(unit, group)).sum()
    }

    pub(crate) fn stage_parameters(&self, stage: u32, group: ParameterGroup) -> f64 {
        let units = (0..self.layout.chunks()).flat_map(|chunk| self.units(stage, chunk));
        units.map(|(unit, count)| f64::from(count) * self.parameters(unit, group)).sum()
    }

    /// Those of a stage that are its own, of what ZeRO splits from `zero_stage` on.
    pub fn owned_parameters(&self, stage: u32, zero_stage: u8) -> f64 {
        let sharers = |group| f64::from(if self.zero() >= zero_stage { self.sharers(group) } else { 1 });
        PARAMETER_GROUPS.into_iter().map(|group| self.stage_parameters(stage, group) / sharers(group)).sum()
    }

    /// How far apart the ranks lie that hold the same weights.
    pub(crate) fn stride(&self, group: ParameterGroup) -> u32 {
        match group {
            ParameterGroup::Common => self.layout.tp,
            ParameterGroup::Experts => self.layout.expert_tp(self.workload) * self.layout.ep,
        }
    }

    /// Of those, the ones that reduce to each other in every step. ZeRO splits among them.
    pub(crate) fn sharers(&self, group: ParameterGroup) -> u32 {
        self.layout.stage_ranks() / self.stride(group) / self.layout.copies
    }

    /// The units of one of a stage's chunks, in order and with their counts.
    pub(crate) fn units(&self, stage: u32, chunk: u32) -> Vec<(Unit, u32)> {
        let (place, places) = (self.layout.place(stage, chunk), self.layout.pp * self.layout.vp);
        let predictions = self.model.mtp_layers * u32::from(place + 1 == places);
        let [start, end] = [place, place + 1].map(|place| self.workload.layers_before(place, places));
        let first_sparse = self.model.dense_layers().clamp(start, end);
        let units = [
            (Unit::Embedding, u32::from(place == 0)),
            (Unit::Layer(Layer::Dense), first_sparse - start),
            (Unit::Layer(Layer::Sparse), end - first_sparse),
            (Unit::Layer(self.model.last_layer()), predictions),
            (Unit::Prediction, predictions),
            (Unit::Head, u32::from(place + 1 == places)),
        ];
        units.into_iter().filter(|&(_, count)| count > 0).collect()
    }
}
