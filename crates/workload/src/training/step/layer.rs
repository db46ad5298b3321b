//! A layer's kernels, and the calls among them.

use collsim_base::Collective::{self, AllGather, AllReduce, AllToAll, Combine, Dispatch, ReduceScatter, SendRecv};
use collsim_base::{Dtype, Gating};
use collsim_collectives::fused::Fused;

use super::plan::{Item, StagePlan};
use super::traffic::RepeatedCall;
use super::{PassKind, Task};
use crate::graph::{CallId, Exchange, ExpertCall};
use crate::training::model::Layer;
use crate::training::shard::{BF16, ModelShard, only};
use crate::training::{ContextParallel, Dispatcher, Module};

impl StagePlan<'_> {
    /// What the device does, and the calls that float beside a pair of passes.
    pub(super) fn layer(&mut self, layer: Layer, pass_kind: PassKind, is_paired: bool) -> (Vec<Item>, Vec<CallId>) {
        let (shard, model, kernels, pass) = (self.shard, self.shard.model, self.kernels, pass_kind.pass());
        let repeats = |backward, module| kernels.repeats(pass_kind, backward, module) as u32;
        let (context, keys) = (shard.context_groups(), shard.keys_and_values());
        // The gradients of the keys and values travel with them.
        let ring_steps = (shard.layout.cp - 1) * repeats(2.0, Some(Module::CoreAttn));
        let ring = context.calls(SendRecv, only(shard.uses(ContextParallel::Ring), keys), ring_steps);
        let (exchanges, queries) =
            (2 * repeats(1.0, None), shard.activation(model.query_width() + model.output_width()));
        let ulysses = [queries, keys]
            .map(|pair| context.calls(AllToAll, only(shard.uses(ContextParallel::Ulysses), pair / 2.0), exchanges));

        let tensor = |collectives: Vec<Collective>, times: u32| {
            let of_size = |(size, places): (f64, u32)| {
                collectives.iter().map(move |&it| shard.tensor_groups().calls(it, size, places * times))
            };
            Vec::from_iter(tensor_exchanges(shard, layer).into_iter().flat_map(of_size))
        };
        let split = |calls: Vec<RepeatedCall>, overlap: f64| -> (Vec<_>, Vec<_>) {
            calls.into_iter().map(|calls| <(_, _)>::from(calls.split(overlap))).unzip()
        };
        let (hidden, exposed) =
            split(tensor(self.tensor_collectives(), repeats(1.0, None)), self.rates.tensor_overlap.0);
        // The inputs are gathered again for the weights' gradients.
        let again = tensor(vec![AllGather], u32::from(pass_kind.gives_gradients() && shard.layout.sequence_parallel));
        let overlap = if is_paired { self.rates.paired_overlap } else { self.rates.expert_overlap };
        let (hidden_routing, routing) = split(routing(shard, layer, repeats(1.0, Some(Module::Moe))), overlap.0);

        let (ring, mut hidden) =
            (self.calls([ring], Task::Context, pass), self.calls([hidden, again].concat(), Task::Tensor, pass));
        let mut floating = self.calls(hidden_routing, Task::Expert, pass);
        if !is_paired {
            hidden.append(&mut floating);
        }
        let mut items = vec![
            self.kernel(Task::Attention, pass, kernels.attention(pass_kind), ring),
            self.kernel(Task::Elementwise, pass, kernels.elementwise(layer, pass_kind), Vec::new()),
            self.kernel(Task::Matmuls, pass, kernels.matmuls(layer, pass_kind), hidden),
        ];
        items.extend(self.awaited(exposed, Task::Tensor, pass));
        items.extend(self.awaited(ulysses, Task::Context, pass));
        items.extend(self.awaited(routing, Task::Expert, pass));
        (items, floating)
    }

    /// What a split product's input and output go through.
    pub(super) fn tensor_collectives(&self) -> Vec<Collective> {
        if self.shard.layout.sequence_parallel { vec![AllGather, ReduceScatter] } else { vec![AllReduce] }
    }
}

/// The way to the experts and the way back, so many `times`.
fn routing(shard: ModelShard, layer: Layer, times: u32) -> Vec<RepeatedCall> {
    let Some(gating) = shard.workload.gating().filter(|_| layer == Layer::Sparse) else { return Vec::new() };
    let (groups, routings, there) = (shard.expert_groups(), shard.routings(layer), shard.workload.token_dtype());
    match shard.workload.dispatch {
        Dispatcher::AllToAll if there == Dtype::Bf16 => {
            vec![groups.calls(AllToAll, routings * BF16 * shard.elements(shard.model.hidden), 2 * times)]
        }
        Dispatcher::AllToAll => {
            let of = |dtype| groups.calls(AllToAll, routings * shard.elements(1) * gating.copy(dtype).0 as f64, times);
            vec![of(there), of(Dtype::Bf16)]
        }
        Dispatcher::Relay => {
            let skew = (routings / f64::from(gating.top_k.get())).try_into().unwrap_or_default();
            let of = |collective, dtype: Dtype| {
                let call =
                    ExpertCall { collective, algorithm: Fused::ExpertRelay, dtype, gating: Gating { skew, ..gating } };
                let size = shard.elements(1) * gating.size(1, dtype).0 as f64;
                RepeatedCall { groups, exchange: Exchange::Experts(call), size, whole: size, times }
            };
            vec![of(Dispatch, there), of(Combine, Dtype::Bf16)]
        }
    }
}

/// The sizes that a layer's tensor group exchanges in one pass, and in how many places.
fn tensor_exchanges(shard: ModelShard, layer: Layer) -> [(f64, u32); 2] {
    let (has_common_ffn, splits_experts) =
        (shard.model.common_ffn(layer) > 0.0, shard.layout.expert_tp(shard.workload) > 1);
    // Without expert parallelism, tokens are gathered before they are routed.
    let routed = if shard.layout.ep > 1 { shard.routings(layer) } else { shard.routings(layer).min(1.0) };
    [(shard.gathered(), 1 + u32::from(has_common_ffn)), (routed * shard.gathered(), splits_experts.into())]
}
