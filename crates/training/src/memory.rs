//! The most memory that a rank's tensors take during a step.

use collsim_units::Bytes;

use crate::stage::{BF16, BYTES_PER_LOGIT, FP32, Shard, bytes, only};
use crate::{ContextParallel, Layout, Workload};

/// Flash attention keeps a maximum and a sum for each token and head, each padded to eight values.
const SOFTMAX_STATE: f64 = 2.0 * 8.0 * FP32;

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

    pub(crate) fn of(shard: Shard) -> Self {
        let Shard { workload: Workload { model, sequence, .. }, layout: Layout { tp, pp, recompute, .. }, .. } = shard;
        let (hidden, gathered) = (shard.activation(model.hidden), only(tp > 1, shard.gathered()));
        let layer = kept_by_a_layer(shard);
        let micro_batch = match recompute {
            true => f64::from(shard.layers()) * hidden + FP32 * f64::from(*sequence) * f64::from(model.head_width),
            false => f64::from(shard.layers()) * layer,
        };
        let in_flight = f64::from((pp - shard.stage).min(shard.micro_batches())) * micro_batch;
        let at_the_ends = hidden * if pp > 1 { 4.0 } else { 2.0 };
        let table_gradient = (BF16 + FP32) * shard.embedding();

        // A layer's backward pass, the loss or the head's gradient, and the embedding's gradient never coincide.
        let in_a_layer = only(recompute, layer) + 2.0 * shard.activation(model.ffn) + 2.0 * hidden + 3.0 * gathered;
        let in_the_head = table_gradient.max(BYTES_PER_LOGIT * shard.elements(model.vocabulary)) + gathered;
        let moments = [
            shard.is_last().then_some((micro_batch, at_the_ends + in_the_head)),
            shard.is_first().then_some((in_flight - micro_batch, at_the_ends + table_gradient + 3.0 * gathered)),
        ];
        let larger = |a: (f64, f64), b: (f64, f64)| if a.0 + a.1 >= b.0 + b.1 { a } else { b };
        let (activations, transient) = moments.into_iter().flatten().fold((in_flight, in_a_layer), larger);

        let parameters = shard.parameters();
        let sharers = if shard.workload.distributed_optimizer { shard.replicas() } else { 1 };
        Self {
            weights: bytes(BF16 * parameters),
            gradients: bytes(FP32 * parameters),
            optimizer: bytes(3.0 * FP32 * parameters / f64::from(sharers)),
            activations: bytes(activations),
            transient: bytes(transient),
        }
    }
}

fn kept_by_a_layer(shard: Shard) -> f64 {
    let model = shard.workload.model;
    let queries = shard.activation(model.query_width());
    let norms = 4.0 * shard.activation(model.hidden);
    let attention = 2.0 * queries
        + 2.0 * shard.activation(model.key_width())
        + SOFTMAX_STATE * shard.elements(model.heads)
        + only(shard.uses(ContextParallel::Ulysses), queries);
    // A cosine and a sine, for the queries and for the keys.
    let rotary = 4.0 * BF16 * shard.tokens() * f64::from(model.head_width);
    norms + attention + rotary + 3.0 * shard.activation(model.ffn)
}
