//! The most memory that a rank's tensors take during a step.

use collsim_base::Bytes;

use crate::training::model::Layer;
use crate::training::shard::{BF16, BYTES_PER_GATHERED_LOGIT, FP32, ModelShard, Unit, bytes, only};
use crate::training::step::{PassKind, Turn, early_rounds};
use crate::training::{ContextParallel, Gradients, Layout, Module, Precision, Recompute};

/// Flash attention keeps a maximum and a sum for each token and head, each padded to eight values.
const SOFTMAX_STATE: f64 = 2.0 * 8.0 * FP32;
/// Other attention keeps the softmax, the mask of its dropout and their product.
const KEPT_PER_SCORE: f64 = 2.0 * BF16 + 1.0;

/// The parts of the peak.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Memory {
    pub weights: Bytes,
    pub gradients: Bytes,
    /// Master weights and Adam's two moments.
    pub optimizer: Bytes,
    /// Kept for the backward passes of the micro-batches in flight.
    pub activations: Bytes,
    /// What the operation that sets the peak needs while it runs.
    pub transient: Bytes,
}

impl Memory {
    pub fn peak(&self) -> Bytes {
        self.weights + self.gradients + self.optimizer + self.activations + self.transient
    }

    /// The highest peak of the `stages`.
    pub fn fullest(stages: &[Self]) -> Bytes {
        stages.iter().map(Self::peak).max().unwrap_or(Bytes::ZERO)
    }

    /// The loss keeps `logit_bytes` for each logit.
    pub fn of(shard: ModelShard, stage: u32, logit_bytes: f64) -> Self {
        let chunks = Vec::from_iter((0..shard.layout.chunks()).map(|chunk| shard.units(stage, chunk)));
        let kept = Vec::from_iter(chunks.iter().map(|units| kept_by_a_chunk(shard, units)));
        let needs = |units: &Vec<(Unit, u32)>| {
            Vec::from_iter(units.iter().map(|it| (it.0, transient(shard, it.0, logit_bytes))))
        };
        let needs = Vec::from_iter(chunks.iter().map(needs));

        // A layer's backward pass, the loss or the head's gradient, and the embedding's gradient never coincide.
        let (mut in_flight, mut peak) = (0.0, (0.0, 0.0));
        for Turn { pass_kind, chunk, .. } in early_rounds(shard, stage).into_iter().flat_map(|it| it.turns).flatten() {
            let own = kept[chunk as usize];
            for &(unit, transient) in
                needs[chunk as usize].iter().filter(|_| matches!(pass_kind, PassKind::Backward | PassKind::Inputs))
            {
                let activations = in_flight - only(unit == Unit::Embedding, own);
                peak = if activations + transient > peak.0 + peak.1 { (activations, transient) } else { peak };
            }
            in_flight += only(pass_kind == PassKind::Forward, own) - only(pass_kind.gives_gradients(), own);
        }
        // Megatron's optimizer works on a copy of 16-bit gradients at full precision.
        let updating = only(shard.workload.gradients == Gradients::Bf16, FP32 * shard.owned_parameters(stage, 1));
        peak = if updating > peak.0 + peak.1 { (0.0, updating) } else { peak };

        // Sharded weights are whole for the unit that runs and the next, and sharded gradients for the one that runs.
        let largest = chunks.iter().flatten().map(|&(unit, _)| shard.unit_parameters(unit)).fold(0.0, f64::max);
        let all = shard.owned_parameters(stage, u8::MAX);
        Self {
            weights: bytes(match shard.zero() {
                // FSDP casts what it gathers from the master weights.
                3 => BF16 * all.min(2.0 * largest),
                _ => (BF16 + only(shard.is_fp8(), 1.0)) * all,
            }),
            gradients: bytes(shard.gradient_bytes() * all.min(shard.owned_parameters(stage, 2) + largest)),
            optimizer: bytes(3.0 * FP32 * shard.owned_parameters(stage, 1)),
            activations: bytes(peak.0),
            transient: bytes(peak.1),
        }
    }
}

fn transient(shard: ModelShard, unit: Unit, logit_bytes: f64) -> f64 {
    let Layout { tp, pp, recompute, sequence_parallel, .. } = shard.layout;
    let gathered = only(tp > 1 && sequence_parallel, shard.gathered());
    let at_the_ends = shard.hidden() * if pp > 1 { 4.0 } else { 2.0 };
    let table_gradient = (BF16 + shard.gradient_bytes()) * shard.embedding();
    let logits =
        logit_bytes * shard.elements(shard.model.vocabulary) + BYTES_PER_GATHERED_LOGIT * shard.gathered_logits();
    match unit {
        Unit::Embedding => at_the_ends + table_gradient + 3.0 * gathered,
        Unit::Head | Unit::Prediction => {
            at_the_ends + table_gradient.max(logits * f64::from(1 + shard.model.mtp_layers)) + gathered
        }
        Unit::Layer(layer) => {
            let [whole, kept] = [Recompute::None, recompute].map(|mode| kept_by_a_layer(shard, layer, mode));
            let recomputed = if recompute == Recompute::Full { whole } else { whole - kept };
            recomputed + 2.0 * shard.feed_forward(layer) + 2.0 * shard.hidden() + 3.0 * gathered
        }
    }
}

/// For one micro-batch.
fn kept_by_a_chunk(shard: ModelShard, units: &[(Unit, u32)]) -> f64 {
    let (mode, angles) =
        (shard.layout.recompute, f64::from(shard.workload.sequence) * f64::from(shard.model.head_width));
    let of_layers = units.iter().map(|&(unit, count)| match unit {
        Unit::Layer(layer) => f64::from(count) * kept_by_a_layer(shard, layer, mode),
        _ => 0.0,
    });
    of_layers.sum::<f64>() + only(mode == Recompute::Full, FP32 * angles)
}

fn kept_by_a_layer(shard: ModelShard, layer: Layer, mode: Recompute) -> f64 {
    if mode == Recompute::Full {
        return shard.hidden();
    }
    let (model, unless) =
        (shard.model, |module, size| only(mode == Recompute::None || !shard.recomputes(Some(module)), size));
    // fp8 halves the inputs of products, and may halve those of activation functions.
    let [of_product, of_function] =
        [shard.is_fp8(), shard.workload.activations == Precision::Fp8].map(|it| if it { 0.5 } else { 1.0 });
    let of_ffn = |ffn: f64| of_function * model.branches() * ffn + unless(layer.activation_module(), of_product * ffn);
    let routed = of_product * shard.routings(layer) * shard.activation(model.hidden);
    let feed_forward = unless(layer.common_module(), of_ffn(shard.activation(model.common_ffn(layer))))
        + unless(Module::Moe, of_ffn(shard.routed_feed_forward(layer)) + routed);

    let projected = shard.activation(model.query_width()) + shard.keys_and_values();
    let inputs = model.latent.map_or(projected, |latent| {
        let latents = f64::from(latent.kv_rank + latent.query_rank.unwrap_or(0));
        BF16 * shard.own_tokens() * latents + unless(Module::MlaUpProj, projected)
    });
    let outputs = shard.activation(model.output_width()) * if shard.uses(ContextParallel::Ulysses) { 2.0 } else { 1.0 };
    // A cosine and a sine, for the queries and for the keys.
    let rotary = 4.0 * BF16 * shard.tokens() * f64::from(model.head_width);
    let attention = inputs
        + unless(Module::CoreAttn, SOFTMAX_STATE * shard.elements(model.heads) + KEPT_PER_SCORE * shard.scores())
        + unless(Module::AttnOutput, outputs + rotary);
    2.0 * shard.hidden() + unless(Module::Layernorm, of_product * 2.0 * shard.hidden()) + attention + feed_forward
}
