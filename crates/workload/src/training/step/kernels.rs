//! What kernels take: matrix products by their shapes, attention, and work that memory holds back.

use collsim_base::Time;
use collsim_machine::Rates;

use super::PassKind;
use crate::training::model::{Layer, TensorSplit, WeightMatrix};
use crate::training::shard::{BF16, BYTES_PER_GATHERED_LOGIT, BYTES_PER_LOGIT, FP32, ModelShard, Unit, bytes, only};
use crate::training::{ContextParallel, Dispatcher, Module};

/// Without flash attention, a score is written and read for the product, the softmax and the dropout.
const BYTES_PER_SCORE: f64 = 6.0 * BF16 + 1.0;
/// Adam reads and writes a master weight and two moments, reads the gradient twice, and writes the weight.
const BYTES_PER_UPDATE: f64 = 6.0 * FP32 + 2.0 * FP32 + BF16;

#[derive(Clone, Copy)]
pub(super) struct Kernels<'a> {
    pub shard: ModelShard<'a>,
    pub rates: &'a Rates,
}

impl Kernels<'_> {
    /// How often a pass does what a layer's forward pass does once, without weights: `backward` times, and once more if its
    /// `module` is recomputed.
    pub fn repeats(&self, pass_kind: PassKind, backward: f64, module: Option<Module>) -> f64 {
        match pass_kind {
            PassKind::Forward => 1.0,
            PassKind::Backward | PassKind::Inputs => backward + only(self.shard.recomputes(module), 1.0),
            PassKind::Weights => 0.0,
        }
    }

    /// The `time` of a kernel on the slowest of the job's ranks, for which the others wait.
    pub fn straggled(&self, time: Time) -> Time {
        time.scaled(1.0 + self.rates.straggling.0 * (f64::from(self.shard.layout.ranks()) / 8.0).max(1.0).log2())
    }

    pub fn matmuls(&self, layer: Layer, pass_kind: PassKind) -> Time {
        let times =
            |matrix: WeightMatrix| self.repeats(pass_kind, 1.0, matrix.module) + only(pass_kind.gives_gradients(), 1.0);
        let (shard, speedup) = (self.shard, 1.0 + only(self.shard.is_fp8(), self.rates.fp8_gain.0));
        let common = shard.model.matrices(layer).into_iter().map(|matrix| {
            let tokens = if matrix.split == TensorSplit::Neither { shard.own_tokens() } else { shard.tokens() };
            times(matrix) * self.product(tokens, matrix.part(shard.layout.tp))
        });
        let expert_tp = shard.layout.expert_tp(shard.workload);
        let tokens = shard.routings(layer) * shard.elements(expert_tp) / shard.own_experts();
        let experts = shard.model.expert().into_iter().filter(|_| layer == Layer::Sparse);
        let routed =
            experts.map(|matrix| times(matrix) * shard.own_experts() * self.product(tokens, matrix.part(expert_tp)));
        let operations = (common.sum::<f64>() + routed.sum::<f64>() / self.rates.expert_efficiency.0) / speedup;
        self.rates.compute.time_for(operations)
    }

    /// The operations of a large product that takes as long. Besides multiplying, it moves its three matrices.
    fn product(&self, tokens: f64, WeightMatrix { inputs, outputs, .. }: WeightMatrix) -> f64 {
        let elements = tokens * inputs + inputs * outputs + tokens * outputs;
        2.0 * (tokens * inputs * outputs + self.rates.half_width.0 * elements / 3.0)
    }

    pub fn attention(&self, pass_kind: PassKind) -> Time {
        let ModelShard { model, workload, .. } = self.shard;
        // Flash attention skips what is masked, and works its scores out again: five products against two.
        let (attended, backward) = if workload.flash_attention {
            (model.attended(workload.sequence), 2.5)
        } else {
            (workload.sequence.into(), 2.0)
        };
        let forward = 2.0 * self.shard.elements(model.query_width() + model.output_width()) * attended;
        let repeats = self.repeats(pass_kind, backward, Some(Module::CoreAttn));
        self.rates.compute.time_for(forward * repeats / self.rates.attention_efficiency.0)
            + self.moving(BYTES_PER_SCORE * self.shard.scores() * self.repeats(pass_kind, 1.0, Some(Module::CoreAttn)))
    }

    pub fn elementwise(&self, layer: Layer, pass_kind: PassKind) -> Time {
        let (shard, model) = (self.shard, self.shard.model);
        let (ffn, routed) = (shard.feed_forward(layer), shard.routings(layer) * shard.activation(model.hidden));
        let [queries, keys, outputs] =
            [model.query_width(), model.key_value_width(), model.output_width()].map(|width| shard.activation(width));
        // Each term counts the reads and writes of one tensor.
        let ring_steps = only(shard.uses(ContextParallel::Ring), f64::from(shard.layout.cp - 1));
        let merging = ring_steps * (queries + keys + 5.0 * outputs);
        let casts = only(shard.is_fp8(), 2.0 * (2.0 * shard.hidden() + outputs + ffn + routed));
        let rest = 6.0 * shard.hidden() + 2.0 * (queries + keys) + 4.0 * routed + casts;
        let parts = [
            (4.0 * shard.hidden(), Some(Module::Layernorm)),
            ((model.branches() + 1.0) * ffn, Some(layer.activation_module())),
            (merging, Some(Module::CoreAttn)),
            (rest, None),
        ];
        let activations: f64 =
            parts.into_iter().map(|(moved, module)| moved * self.repeats(pass_kind, 2.0, module)).sum();
        let choices = shard.routings(layer) * shard.elements(1) * self.repeats(pass_kind, 1.0, Some(Module::Moe));
        self.moving(activations + self.resharding(Unit::Layer(layer), pass_kind))
            + self.rates.routing.scaled(choices / 2.0)
    }

    /// ZeRO 3 copies weights out of what it gathers, and ZeRO 2 gradients into what it reduces.
    fn resharding(&self, unit: Unit, pass_kind: PassKind) -> f64 {
        let gradients =
            only(self.shard.zero() >= 2 && pass_kind == PassKind::Backward, BF16 + self.shard.gradient_bytes());
        self.shard.unit_parameters(unit) * (only(self.shard.zero() == 3, 2.0 * BF16) + gradients)
    }

    /// Of the head or of a prediction, with half of the loss.
    pub fn head(&self, unit: Unit, pass_kind: PassKind) -> Time {
        let ModelShard { model, layout, .. } = self.shard;
        let matrices = [model.head()].into_iter().chain((unit == Unit::Prediction).then(|| model.joining()));
        let products: f64 = matrices.map(|matrix| self.product(self.shard.tokens(), matrix.part(layout.tp))).sum();
        let (logits, of_loss) =
            (BYTES_PER_LOGIT * self.shard.elements(model.vocabulary), only(pass_kind != PassKind::Weights, 0.5));
        self.rates.compute.time_for(products * if pass_kind == PassKind::Backward { 2.0 } else { 1.0 })
            + self.rates.loss_bandwidth.time_for(bytes(logits * of_loss))
            + self.moving(
                self.resharding(unit, pass_kind) + BYTES_PER_GATHERED_LOGIT * self.shard.gathered_logits() * of_loss,
            )
    }

    pub fn optimizer(&self, stage: u32) -> Time {
        self.moving(BYTES_PER_UPDATE * self.shard.owned_parameters(stage, 1))
    }

    /// The host's time to queue a chunk.
    pub fn dispatch(&self, units: &[(Unit, u32)], pass_kind: PassKind) -> Time {
        let Rates { dispatch, context_dispatch, expert_dispatch, relay_share, paired_dispatch, forward_share, .. } =
            *self.rates;
        let of_experts =
            expert_dispatch.scaled(if self.shard.workload.dispatch == Dispatcher::Relay { relay_share.0 } else { 1.0 });
        let of_experts = of_experts + paired_dispatch * self.shard.pairs_passes().into();
        let of_units = units.iter().map(|&(unit, count)| {
            let Unit::Layer(layer) = unit else { return Time::ZERO };
            let [is_split, is_sparse] = [self.shard.layout.cp > 1, layer == Layer::Sparse].map(u64::from);
            (dispatch + context_dispatch * is_split + of_experts * is_sparse) * count.into()
        });
        let forward = forward_share.0;
        of_units.sum::<Time>().scaled(forward * self.repeats(pass_kind, (1.0 - forward) / forward, None))
    }

    fn moving(&self, count: f64) -> Time {
        self.rates.memory_bandwidth.time_for(bytes(count))
    }
}
