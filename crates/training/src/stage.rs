//! What one rank of a pipeline stage holds, and what its passes cost.

use collsim_system::Rates;
use collsim_terms::Collective::{AllGather, AllReduce, AllToAll, ReduceScatter, SendRecv};
use collsim_terms::{Collective, Result};
use collsim_units::{Bytes, Time};

use crate::traffic::{Groups, Traffic};
use crate::{ContextParallel, Layout, Workload};

/// Bytes of a weight or an activation, and of a gradient or a value of the optimizer.
pub(crate) const BF16: f64 = 2.0;
pub(crate) const FP32: f64 = 4.0;
/// The loss keeps the head's output and two copies at full precision.
pub(crate) const BYTES_PER_LOGIT: f64 = BF16 + 2.0 * FP32;

/// Megatron reduces gradients in buckets of so many parameters, or more in large groups.
const BUCKET: f64 = 40e6;
const BUCKET_PER_RANK: f64 = 1e6;

pub(crate) fn bytes(count: f64) -> Bytes {
    Bytes(count.ceil() as u64)
}

pub(crate) fn only(condition: bool, amount: f64) -> f64 {
    if condition { amount } else { 0.0 }
}

/// A rank's part of the workload. Sizes are in bytes, for one micro-batch.
#[derive(Clone, Copy)]
pub(crate) struct Shard<'a> {
    pub workload: &'a Workload,
    pub layout: Layout,
    pub stage: u32,
}

impl Shard<'_> {
    pub fn is_first(&self) -> bool {
        self.stage == 0
    }

    pub fn is_last(&self) -> bool {
        self.stage + 1 == self.layout.pp
    }

    pub fn layers(&self) -> u32 {
        self.workload.model.layers / self.layout.pp
    }

    pub fn micro_batches(&self) -> u32 {
        self.workload.global_batch / self.workload.micro_batch / self.layout.dp
    }

    /// The ranks that hold the same weights.
    pub fn replicas(&self) -> u32 {
        self.layout.dp * self.layout.cp
    }

    pub fn uses(&self, kind: ContextParallel) -> bool {
        self.layout.cp > 1 && self.workload.context_parallel == kind
    }

    /// Of its tensor group.
    pub fn tokens(&self) -> f64 {
        f64::from(self.workload.micro_batch) * f64::from(self.workload.sequence / self.layout.cp)
    }

    /// Its elements of a tensor that is `width` wide.
    pub fn elements(&self, width: impl Into<f64>) -> f64 {
        self.tokens() * width.into() / f64::from(self.layout.tp)
    }

    pub fn activation(&self, width: impl Into<f64>) -> f64 {
        BF16 * self.elements(width)
    }

    /// A hidden state once the tensor group has gathered it.
    pub fn gathered(&self) -> f64 {
        BF16 * self.tokens() * f64::from(self.workload.model.hidden)
    }

    /// Its weights of the embedding, or of the head.
    pub fn embedding(&self) -> f64 {
        self.workload.model.embedding() / f64::from(self.layout.tp)
    }

    pub fn parameters(&self) -> f64 {
        let model = self.workload.model;
        let own_head = self.is_last() && !(model.tied_embeddings && self.is_first());
        f64::from(self.layers()) * model.layer_parameters(self.layout.tp)
            + only(self.is_first(), self.embedding())
            + only(own_head, self.embedding())
            + only(self.is_last(), model.hidden.into())
    }
}

/// One micro-batch through all layers of a stage, in one direction.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PassCost {
    pub attention: Time,
    /// Runs beside `attention`.
    pub ring: Time,
    pub matmuls: Time,
    /// Runs beside `matmuls`: the inputs are gathered again for the weights' gradients.
    pub regather: Time,
    pub tensor: Time,
    pub ulysses: Time,
    pub head: Time,
    pub dispatch: Time,
    pub send: Time,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct StageCost {
    pub late: Time,
    pub forward: PassCost,
    pub backward: PassCost,
    pub gradients: Time,
    /// Where the first and the last stage share the embedding.
    pub tied: Option<Time>,
}

/// Turns a shard's operations and bytes into times.
pub(crate) struct Pricing<'a> {
    pub shard: Shard<'a>,
    pub rates: &'a Rates,
    pub traffic: &'a Traffic<'a>,
}

impl Pricing<'_> {
    pub fn stage(&self) -> Result<StageCost> {
        let Shard { workload, layout, stage } = self.shard;
        let [forward, backward] = self.passes()?;
        let shares_embedding = workload.model.tied_embeddings && self.shard.is_first() != self.shard.is_last();
        let tied = || self.between_stages(AllReduce, FP32 * self.shard.embedding(), 0, layout.pp - 1);
        Ok(StageCost {
            late: self.traffic.delay(layout.ranks_of(stage)),
            forward,
            backward,
            gradients: self.gradients()?,
            tied: shares_embedding.then(tied).transpose()?,
        })
    }

    fn passes(&self) -> Result<[PassCost; 2]> {
        let (shard, rates) = (self.shard, self.rates);
        let Shard { workload: Workload { model, sequence, .. }, layout: Layout { tp, cp, recompute, .. }, stage } =
            shard;
        let (layers, again) = (u64::from(shard.layers()), u64::from(recompute));

        let matmuls = rates.compute.time_for(2.0 * shard.elements(model.layer_matrices())) * layers;
        let attention =
            rates.compute.time_for(4.0 * shard.elements(model.query_width()) * model.attended(*sequence)) * layers;
        let head = rates.compute.time_for(only(shard.is_last(), 2.0 * shard.elements(model.embedding())));
        let logits = only(shard.is_last(), BYTES_PER_LOGIT * shard.elements(model.vocabulary));
        let half_loss = rates.loss_bandwidth.time_for(bytes(logits / 2.0));
        let host = (rates.dispatch + rates.context_dispatch * u64::from(cp > 1)) * layers;
        let dispatch = host.scaled(rates.forward_share.0);

        let gather = self.within_stage(AllGather, shard.gathered(), 1, tp)?;
        let scatter = self.within_stage(ReduceScatter, shard.gathered(), 1, tp)?;
        let tensor = (gather + scatter) * (2 * layers);
        let (first, last) = (u64::from(shard.is_first()), u64::from(shard.is_last()));

        let (queries, keys) = (shard.activation(model.query_width()), shard.activation(model.key_width()));
        let context = |kind, collective, size| self.within_stage(collective, only(shard.uses(kind), size), tp, cp);
        let exchange = |size| context(ContextParallel::Ulysses, AllToAll, size);
        let ulysses = (exchange(queries)? + exchange(keys)?) * (2 * layers);
        let ring = context(ContextParallel::Ring, SendRecv, 2.0 * keys)? * (u64::from(cp - 1) * layers);

        let send = |earlier: u32| self.between_stages(SendRecv, shard.activation(model.hidden), earlier, earlier + 1);
        let forward = PassCost {
            attention,
            ring,
            matmuls,
            regather: Time::ZERO,
            tensor: tensor + scatter * first + gather * last,
            ulysses,
            head: head + half_loss,
            dispatch,
            send: if shard.is_last() { Time::ZERO } else { send(stage)? },
        };
        let backward = PassCost {
            // Flash attention works its scores out again: five products against two.
            attention: attention.scaled(2.5) + attention * again,
            // The gradients of the keys and values travel with them.
            ring: ring * (2 + again),
            matmuls: matmuls * (2 + again),
            regather: gather * (2 * layers),
            tensor: tensor * (1 + again) + gather * first + scatter * last,
            ulysses: ulysses * (1 + again),
            head: head * 2 + half_loss,
            dispatch: host - dispatch + dispatch * again,
            send: if shard.is_first() { Time::ZERO } else { send(stage - 1)? },
        };
        Ok([forward, backward])
    }

    fn gradients(&self) -> Result<Time> {
        let (parameters, replicas) = (self.shard.parameters(), self.shard.replicas());
        let bucket = BUCKET.max(BUCKET_PER_RANK * f64::from(replicas)).min(parameters);
        let run =
            |collective, width: f64| self.within_stage(collective, width * bucket, self.shard.layout.tp, replicas);
        let each = match self.shard.workload.distributed_optimizer {
            true => run(ReduceScatter, FP32)? + run(AllGather, BF16)?,
            false => run(AllReduce, FP32)?,
        };
        Ok(each.scaled(parameters / bucket))
    }

    /// In groups of `members` ranks that lie `stride` apart. Those of the other stages compete for the links.
    fn within_stage(&self, collective: Collective, size: f64, stride: u32, members: u32) -> Result<Time> {
        if members == 1 || size == 0.0 {
            return Ok(Time::ZERO);
        }
        let own = Groups { starts: self.shard.layout.ranks_of(self.shard.stage), stride, members };
        let all = Groups { starts: 0..self.shard.layout.ranks(), stride, members };
        self.traffic.time(collective, bytes(size), own, all).map(|idle| self.in_a_step(idle))
    }

    /// Between each rank of one stage and its counterpart in a later one.
    fn between_stages(&self, collective: Collective, size: f64, earlier: u32, later: u32) -> Result<Time> {
        let starts = self.shard.layout.ranks_of(earlier);
        let pairs = Groups { stride: self.shard.layout.ranks_of(later).start - starts.start, starts, members: 2 };
        self.traffic.time(collective, bytes(size), pairs.clone(), pairs).map(|idle| self.in_a_step(idle))
    }

    fn in_a_step(&self, idle: Time) -> Time {
        self.rates.collective_launch + idle.scaled(1.0 / self.rates.collective_efficiency.0)
    }
}
