//! What each unit of the model does in each pass, and each stage at the end of a step.

use collsim_base::Collective::{AllGather, AllReduce};
use collsim_base::Time;
use collsim_machine::Rates;

use super::kernels::Kernels;
use super::traffic::{Groups, RepeatedCall, StepTraffic};
use super::{Pass, PassKind, Task};
use crate::graph::{CallId, Exchange, KernelId};
use crate::training::Pipeline;
use crate::training::model::Layer;
use crate::training::shard::{BF16, ModelShard, Unit, only};

/// Something that the device does.
pub(super) enum Item {
    /// With the calls that run beside it.
    Kernel(KernelId, Vec<CallId>),
    /// A launch, and the call that it then waits for.
    Call(KernelId, CallId),
}

/// The calls that bring weights before a pass, and those that take gradients after it.
#[derive(Clone, Default)]
pub(super) struct ReplicaCalls {
    pub gathers: Vec<CallId>,
    pub reductions: Vec<CallId>,
}

/// A unit in one pass. Each kind of work comes once, for all the places in the unit that have it.
#[derive(Default)]
pub(super) struct UnitWork {
    pub items: Vec<Item>,
    /// The experts' calls that may run until the end of a pair of passes.
    pub floating: Vec<CallId>,
    pub in_every_turn: ReplicaCalls,
    /// At the step's edge, in the chunk that has buckets.
    pub buckets: ReplicaCalls,
}

pub(super) struct Chunk {
    pub units: Vec<(Unit, u32)>,
    /// By pass.
    pub dispatch: [KernelId; 2],
    /// At the step's edge, in a chunk that is one bucket.
    pub whole: Option<ReplicaCalls>,
}

/// A unit, a pass, and whether that is one of a pair.
type BlockKey = (Unit, PassKind, bool);

pub(super) struct StagePlan<'a> {
    pub shard: ModelShard<'a>,
    pub rates: &'a Rates,
    pub kernels: Kernels<'a>,
    pub traffic: StepTraffic<'a>,
    blocks: Vec<(BlockKey, UnitWork)>,
    /// By whether a chunk runs upwards, and by pass: the launch and the call that take its result to the next stage.
    pub sends: [[Option<(KernelId, CallId)>; 2]; 2],
    /// By stage: its chunks, and what ends its step.
    pub stages: Vec<(Vec<Chunk>, Vec<Item>)>,
}

impl<'a> StagePlan<'a> {
    pub fn new(shard: ModelShard<'a>, rates: &'a Rates) -> Self {
        let (kernels, traffic, layout) = (Kernels { shard, rates }, StepTraffic::new(shard, rates), shard.layout);
        let (blocks, sends, stages) = Default::default();
        let mut plan = Self { shard, rates, kernels, traffic, blocks, sends, stages };
        let units = [
            (Unit::Embedding, true),
            (Unit::Head, true),
            (Unit::Layer(Layer::Dense), shard.model.dense_layers() > 0),
            (Unit::Layer(Layer::Sparse), shard.model.experts.is_some()),
            (Unit::Prediction, shard.model.mtp_layers > 0),
        ];
        let split = [PassKind::Inputs, PassKind::Weights].into_iter().filter(|_| layout.pipeline != Pipeline::OneFOneB);
        let whole = [PassKind::Forward, PassKind::Backward].into_iter();
        let paired = whole.clone().filter(|_| shard.pairs_passes()).map(|pass_kind| (pass_kind, true));
        let pass_kinds = Vec::from_iter(whole.chain(split).map(|pass_kind| (pass_kind, false)).chain(paired));
        for (unit, _) in units.into_iter().filter(|&(_, is_used)| is_used) {
            for &(pass_kind, is_paired) in &pass_kinds {
                let block = plan.block(unit, pass_kind, is_paired);
                plan.blocks.push(((unit, pass_kind, is_paired), block));
            }
        }
        plan.sends =
            [false, true].map(|runs_upwards| [Pass::Forward, Pass::Backward].map(|pass| plan.send(runs_upwards, pass)));
        let is_apart = shard.model.tied_embeddings && layout.pp > 1 && !layout.runs_upwards(layout.chunks() - 1);
        let tied = Groups::Ends.calls(AllReduce, only(is_apart, shard.gradient_bytes() * shard.embedding()), 1);
        let tied = plan.traffic.add(tied, Task::Gradients, Pass::Backward);
        let mirrored = Vec::from_iter((0..layout.pp / 2).map(|stage| plan.between_mirrors(stage)));
        for stage in 0..layout.pp {
            let (chunks, from_an_end) =
                ((0..layout.chunks()).map(|it| plan.chunk(stage, it)).collect(), stage.min(layout.pp - 1 - stage));
            let shared = tied.filter(|_| from_an_end == 0).or(mirrored.get(from_an_end as usize).copied().flatten());
            let ending = plan.ending(stage, shared);
            plan.stages.push((chunks, ending));
        }
        plan
    }

    pub fn blocks(&self, key: BlockKey) -> impl Iterator<Item = &UnitWork> {
        self.blocks.iter().filter(move |(own, _)| *own == key).map(|(_, block)| block)
    }

    fn send(&mut self, runs_upwards: bool, pass: Pass) -> Option<(KernelId, CallId)> {
        let layout = self.shard.layout;
        let size =
            only(layout.pp > 1 && (!runs_upwards || layout.runs_upwards(layout.chunks() - 1)), self.shard.hidden());
        let groups = Groups::Onward { is_upwards: runs_upwards == (pass == Pass::Forward) };
        let message = RepeatedCall { groups, exchange: Exchange::Message, size, whole: size, times: 1 };
        self.traffic.add(message, Task::Send, pass).map(|call| (self.traffic.launch(call), call))
    }

    fn chunk(&mut self, stage: u32, chunk: u32) -> Chunk {
        let units = self.shard.units(stage, chunk);
        let dispatch = [PassKind::Forward, PassKind::Backward].map(|pass_kind| {
            self.traffic.costs.kernel(Task::Dispatch.label(pass_kind.pass()), self.kernels.dispatch(&units, pass_kind))
        });
        // Megatron cuts buckets only in the first chunk of the first stage.
        let whole = (self.shard.layout.place(stage, chunk) > 0).then(|| self.overlapped(&units, false));
        Chunk { dispatch, units, whole }
    }

    fn block(&mut self, unit: Unit, pass_kind: PassKind, is_paired: bool) -> UnitWork {
        let (shard, pass) = (self.shard, pass_kind.pass());
        let (items, floating) = match unit {
            Unit::Layer(layer) => self.layer(layer, pass_kind, is_paired),
            // One half of a layer's exchange, with the other in the other pass.
            _ => {
                let (sums, is_head) = ((pass == Pass::Forward) == (unit == Unit::Embedding), unit != Unit::Embedding);
                let half = self.tensor_collectives().into_iter().filter(|&it| sums == (it != AllGather));
                let logits = (AllGather, only(is_head && pass == Pass::Forward, BF16 * shard.gathered_logits()));
                let calls = half.map(|it| (it, shard.gathered())).chain([logits]);
                let calls = calls
                    .map(|(it, size)| shard.tensor_groups().calls(it, size, u32::from(pass_kind != PassKind::Weights)));
                let head =
                    is_head.then(|| self.kernel(Task::Head, pass, self.kernels.head(unit, pass_kind), Vec::new()));
                (head.into_iter().chain(self.awaited(calls, Task::Tensor, pass)).collect(), Vec::new())
            }
        };
        UnitWork {
            items,
            floating,
            in_every_turn: self.sharded(unit, pass),
            buckets: self.overlapped(&[(unit, 1)], true),
        }
    }

    pub fn kernel(&mut self, task: Task, pass: Pass, time: Time, beside: Vec<CallId>) -> Item {
        Item::Kernel(self.traffic.costs.kernel(task.label(pass), self.kernels.straggled(time)), beside)
    }

    pub fn calls(&mut self, calls: impl IntoIterator<Item = RepeatedCall>, task: Task, pass: Pass) -> Vec<CallId> {
        calls.into_iter().filter_map(|calls| self.traffic.add(calls, task, pass)).collect()
    }

    pub fn awaited(&mut self, calls: impl IntoIterator<Item = RepeatedCall>, task: Task, pass: Pass) -> Vec<Item> {
        self.calls(calls, task, pass).into_iter().map(|call| Item::Call(self.traffic.launch(call), call)).collect()
    }
}
