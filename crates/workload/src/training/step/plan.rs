//! What each unit of the model does in each pass, and each stage at the end of a step.

use collsim_base::Collective::{self, AllGather, AllReduce, AllToAll, ReduceScatter, SendRecv};
use collsim_base::Time;
use collsim_machine::Rates;

use super::kernels::Kernels;
use super::traffic::{Groups, RepeatedCall, StepTraffic};
use super::{Pass, Task};
use crate::graph::{CallId, Exchange, KernelId};
use crate::training::model::Layer;
use crate::training::shard::{BF16, HOLDINGS, Holding, ModelShard, Unit, only};
use crate::training::{ContextParallel, Recompute};

/// Megatron reduces gradients in buckets of so many parameters, or more in large groups.
const BUCKET: f64 = 40e6;
const BUCKET_PER_RANK: f64 = 1e6;

/// Something that the device does.
pub(super) enum Item {
    /// With the calls that run beside it.
    Kernel(KernelId, Vec<CallId>),
    /// A launch, and the call that it then waits for.
    Call(KernelId, CallId),
}

/// A unit in one pass. Each kind of work comes once, for all the places in the unit that have it.
#[derive(Default)]
pub(super) struct UnitPass {
    pub items: Vec<Item>,
    /// The calls that bring its weights before a forward or backward pass, or take its gradients after a backward
    /// one: in every turn, and in the one at the step's edge.
    pub gathers: [Vec<CallId>; 2],
    pub reductions: [Vec<CallId>; 2],
}

pub(super) struct Chunk {
    pub units: Vec<(Unit, u32)>,
    /// By pass.
    pub dispatch: [KernelId; 2],
}

pub(super) struct StagePlan<'a> {
    pub shard: ModelShard<'a>,
    pub rates: &'a Rates,
    kernels: Kernels<'a>,
    pub traffic: StepTraffic<'a>,
    /// By pass.
    blocks: Vec<(Unit, [UnitPass; 2])>,
    /// By pass: the launch and the call that take its result to the next stage.
    pub sends: [Option<(KernelId, CallId)>; 2],
    /// By stage: its chunks, and what ends its step.
    pub stages: Vec<(Vec<Chunk>, Vec<Item>)>,
}

const PASSES: [Pass; 2] = [Pass::Forward, Pass::Backward];

impl<'a> StagePlan<'a> {
    pub fn new(shard: ModelShard<'a>, rates: &'a Rates) -> Self {
        let (kernels, traffic, layout) = (Kernels { shard, rates }, StepTraffic::new(shard, rates), shard.layout);
        let mut plan =
            Self { shard, rates, kernels, traffic, blocks: Vec::new(), sends: [None; 2], stages: Vec::new() };
        let sparse = shard.model.experts.map(|_| Unit::Layer(Layer::Sparse));
        let dense = (shard.model.dense_layers() > 0).then_some(Unit::Layer(Layer::Dense));
        for unit in [Unit::Embedding, Unit::Head].into_iter().chain(dense).chain(sparse) {
            let blocks = PASSES.map(|pass| plan.block(unit, pass));
            plan.blocks.push((unit, blocks));
        }
        plan.sends = PASSES.map(|pass| {
            let size = only(layout.pp > 1, shard.activation(shard.model.hidden));
            let message =
                RepeatedCall { groups: Groups::Onward(pass), exchange: Exchange::Message, size, whole: size, times: 1 };
            plan.traffic.add(message, Task::Send, pass).map(|call| (plan.traffic.launch(call), call))
        });
        let tied = only(shard.model.tied_embeddings && layout.pp > 1, shard.gradient_bytes() * shard.embedding());
        let tied = plan.traffic.add(Groups::Ends.calls(AllReduce, tied, 1), Task::Gradients, Pass::Backward);
        for stage in 0..layout.pp {
            let chunks = (0..layout.vp).map(|chunk| plan.chunk(shard.units(stage, chunk))).collect();
            let ending = plan.ending(stage, tied.filter(|_| stage == 0 || stage + 1 == layout.pp));
            plan.stages.push((chunks, ending));
        }
        plan
    }

    pub fn blocks(&self, unit: Unit, pass: Pass) -> impl Iterator<Item = &UnitPass> {
        self.blocks.iter().filter(move |(own, _)| *own == unit).map(move |(_, blocks)| &blocks[pass as usize])
    }

    fn chunk(&mut self, units: Vec<(Unit, u32)>) -> Chunk {
        let dispatch =
            |pass| self.traffic.costs.kernel(Task::Dispatch.label(pass), self.kernels.dispatch(&units, pass));
        Chunk { dispatch: PASSES.map(dispatch), units }
    }

    fn block(&mut self, unit: Unit, pass: Pass) -> UnitPass {
        let (shard, is_forward) = (self.shard, pass == Pass::Forward);
        let items = match unit {
            Unit::Layer(layer) => self.layer(layer, pass),
            // One half of a layer's exchange, with the other in the other pass.
            _ => {
                let sums = is_forward == (unit == Unit::Embedding);
                let half = self.tensor_collectives().into_iter().filter(|&it| sums == (it != AllGather));
                let logits = (AllGather, only(unit == Unit::Head && is_forward, BF16 * shard.gathered_logits()));
                let calls = half.map(|it| (it, shard.gathered())).chain([logits]);
                let calls = calls.map(|(collective, size)| shard.tensor_groups().calls(collective, size, 1));
                let head =
                    (unit == Unit::Head).then(|| self.kernel(Task::Head, pass, self.kernels.head(pass), Vec::new()));
                head.into_iter().chain(self.awaited(calls, Task::Tensor, pass)).collect()
            }
        };
        let (mut block, Rates { gradient_overlap, parameter_overlap, .. }) =
            (UnitPass { items, ..UnitPass::default() }, self.rates);
        for holding in HOLDINGS {
            let (parameters, [sharers, _]) = (shard.parameters(unit, holding), shard.data_groups(holding));
            let whole = |collective, from: u8, width: f64| {
                vec![sharers.calls(collective, only(shard.zero() >= from, width * parameters), 1)]
            };
            let once = |collective| self.once_a_step(holding, parameters, collective);
            let gathers = [
                whole(AllGather, 3, BF16),
                if is_forward { once(Once::Gather(parameter_overlap.0)) } else { Vec::new() },
            ];
            let reductions = [whole(ReduceScatter, 2, shard.gradient_bytes()), once(Once::Reduce(gradient_overlap.0))];
            for (when, (gathers, reductions)) in gathers.into_iter().zip(reductions).enumerate() {
                block.gathers[when].extend(self.calls(gathers, Task::Parameters, pass));
                if !is_forward {
                    block.reductions[when].extend(self.calls(reductions, Task::Gradients, pass));
                }
            }
        }
        block
    }

    fn layer(&mut self, layer: Layer, pass: Pass) -> Vec<Item> {
        let (shard, model, kernels) = (self.shard, self.shard.model, self.kernels);
        let repeats = |backward, from| kernels.repeats(pass, backward, from) as u32;
        let (context, keys) = (shard.context_groups(), shard.activation(model.key_value_width()));
        // The gradients of the keys and values travel with them.
        let ring_steps = (shard.layout.cp - 1) * repeats(2.0, Recompute::Selective);
        let ring = context.calls(SendRecv, only(shard.uses(ContextParallel::Ring), keys), ring_steps);
        let (exchanges, queries) =
            (2 * repeats(1.0, Recompute::Full), shard.activation(model.query_width() + model.output_width()));
        let ulysses = [queries, keys]
            .map(|pair| context.calls(AllToAll, only(shard.uses(ContextParallel::Ulysses), pair / 2.0), exchanges));
        let routed = shard.routings(layer) * shard.activation(model.hidden);

        let tensor = |collectives: Vec<Collective>, times: u32| {
            let of_size = |(size, places): (f64, u32)| {
                collectives.iter().map(move |&it| shard.tensor_groups().calls(it, size, places * times))
            };
            Vec::from_iter(tensor_exchanges(shard, layer).into_iter().flat_map(of_size))
        };
        let exchanged = tensor(self.tensor_collectives(), repeats(1.0, Recompute::Full));
        let (hidden, exposed): (Vec<_>, Vec<_>) =
            exchanged.into_iter().map(|calls| <(_, _)>::from(calls.split(self.rates.tensor_overlap.0))).unzip();
        // The inputs are gathered again for the weights' gradients.
        let again = tensor(vec![AllGather], u32::from(pass == Pass::Backward && shard.layout.sequence_parallel));

        let [hidden_routing, routing] =
            shard.expert_groups().calls(AllToAll, routed, exchanges).split(self.rates.expert_overlap.0);

        let (ring, mut hidden) =
            (self.calls([ring], Task::Context, pass), self.calls([hidden, again].concat(), Task::Tensor, pass));
        hidden.extend(self.calls([hidden_routing], Task::Expert, pass));
        let mut items = vec![
            self.kernel(Task::Attention, pass, kernels.attention(pass), ring),
            self.kernel(Task::Elementwise, pass, kernels.elementwise(layer, pass), Vec::new()),
            self.kernel(Task::Matmuls, pass, kernels.matmuls(layer, pass), hidden),
        ];
        items.extend(self.awaited(exposed, Task::Tensor, pass));
        items.extend(self.awaited(ulysses, Task::Context, pass));
        items.extend(self.awaited([routing], Task::Expert, pass));
        items
    }

    /// What a split product's input and output go through.
    fn tensor_collectives(&self) -> Vec<Collective> {
        if self.shard.layout.sequence_parallel { vec![AllGather, ReduceScatter] } else { vec![AllReduce] }
    }

    /// The gradients that were not overlapped, the optimizer, and such weights.
    fn ending(&mut self, stage: u32, tied: Option<CallId>) -> Vec<Item> {
        let (pass, Rates { gradient_overlap, parameter_overlap, .. }) = (Pass::Backward, self.rates);
        let [reductions, gathers] = [Once::Reduce(1.0 - gradient_overlap.0), Once::Gather(1.0 - parameter_overlap.0)]
            .map(|once| HOLDINGS.map(|it| self.once_a_step(it, self.shard.stage_parameters(stage, it), once)).concat());
        let mut items = self.awaited(reductions, Task::Gradients, pass);
        items.extend(tied.map(|call| Item::Call(self.traffic.launch(call), call)));
        items.push(self.kernel(Task::Optimizer, pass, self.kernels.optimizer(stage), Vec::new()));
        items.extend(self.awaited(gathers, Task::Parameters, pass));
        items
    }

    /// In buckets.
    fn once_a_step(&self, holding: Holding, parameters: f64, once: Once) -> Vec<RepeatedCall> {
        let (shard, [sharers, copies]) = (self.shard, self.shard.data_groups(holding));
        let (members, Once::Reduce(share) | Once::Gather(share)) = (f64::from(shard.sharers(holding)), once);
        let buckets = (share * parameters / BUCKET.max(BUCKET_PER_RANK * members)).ceil().max(1.0);
        let of = |groups: Groups, collective, width: f64| {
            groups.calls(collective, width * share * parameters / buckets, buckets as u32)
        };
        let (gradient, between_copies) =
            (shard.gradient_bytes(), of(copies, AllReduce, shard.gradient_bytes() / members));
        match (once, shard.zero()) {
            (Once::Reduce(_), 0) => vec![of(sharers, AllReduce, gradient)],
            (Once::Reduce(_), 1) => vec![of(sharers, ReduceScatter, gradient), between_copies],
            (Once::Reduce(_), _) => vec![between_copies],
            (Once::Gather(_), 1 | 2) => vec![of(sharers, AllGather, BF16)],
            (Once::Gather(_), _) => Vec::new(),
        }
    }

    fn kernel(&mut self, task: Task, pass: Pass, time: Time, beside: Vec<CallId>) -> Item {
        Item::Kernel(self.traffic.costs.kernel(task.label(pass), self.kernels.straggled(time)), beside)
    }

    fn calls(&mut self, calls: impl IntoIterator<Item = RepeatedCall>, task: Task, pass: Pass) -> Vec<CallId> {
        calls.into_iter().filter_map(|calls| self.traffic.add(calls, task, pass)).collect()
    }

    fn awaited(&mut self, calls: impl IntoIterator<Item = RepeatedCall>, task: Task, pass: Pass) -> Vec<Item> {
        self.calls(calls, task, pass).into_iter().map(|call| Item::Call(self.traffic.launch(call), call)).collect()
    }
}

/// A share of the traffic between replicas that comes once in a step.
#[derive(Clone, Copy)]
enum Once {
    Reduce(f64),
    Gather(f64),
}

/// The sizes that a layer's tensor group exchanges in one pass, and in how many places.
fn tensor_exchanges(shard: ModelShard, layer: Layer) -> [(f64, u32); 2] {
    let (has_common_ffn, splits_experts) =
        (shard.model.common_ffn(layer) > 0.0, shard.layout.expert_tp(shard.workload) > 1);
    // Without expert parallelism, tokens are gathered before they are routed.
    let routed = if shard.layout.ep > 1 { shard.routings(layer) } else { shard.routings(layer).min(1.0) };
    [(shard.gathered(), 1 + u32::from(has_common_ffn)), (routed * shard.gathered(), splits_experts.into())]
}
