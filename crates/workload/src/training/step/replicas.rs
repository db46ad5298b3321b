//! The traffic between ranks that hold the same weights.

use collsim_base::Collective::{AllGather, AllReduce, ReduceScatter};

use super::plan::{Item, ReplicaCalls, StagePlan};
use super::traffic::{Groups, RepeatedCall};
use super::{Pass, Task};
use crate::graph::CallId;
use crate::training::shard::{BF16, PARAMETER_GROUPS, ParameterGroup, Unit, only};

/// Megatron reduces gradients in buckets of so many parameters, or more in large groups.
const BUCKET: f64 = 40e6;
const BUCKET_PER_RANK: f64 = 1e6;

/// What comes once in a step.
#[derive(Clone, Copy)]
enum Once {
    Reduce,
    Gather,
}

impl StagePlan<'_> {
    /// What ZeRO 2 and 3 move for `unit` in every turn.
    pub(super) fn sharded(&mut self, unit: Unit, pass: Pass) -> ReplicaCalls {
        let shard = self.shard;
        let of = |collective, is_due: bool, width: f64| {
            PARAMETER_GROUPS.map(|it| {
                shard.data_groups(it)[0].calls(collective, only(is_due, width * shard.parameters(unit, it)), 1)
            })
        };
        let reductions = of(ReduceScatter, shard.zero() >= 2 && pass == Pass::Backward, shard.gradient_bytes());
        ReplicaCalls {
            gathers: self.calls(of(AllGather, shard.zero() == 3, BF16), Task::Parameters, pass),
            reductions: self.calls(reductions, Task::Gradients, pass),
        }
    }

    /// The share of a step's traffic for `units` that runs beside the first forward and the last backward pass.
    pub(super) fn overlapped(&mut self, units: &[(Unit, u32)], has_buckets: bool) -> ReplicaCalls {
        let [gathers, reductions] =
            [(Once::Gather, self.rates.parameter_overlap.0), (Once::Reduce, self.rates.gradient_overlap.0)].map(
                |(once, share)| {
                    let parameters = |it| {
                        units
                            .iter()
                            .map(|&(unit, count)| f64::from(count) * self.shard.parameters(unit, it))
                            .sum::<f64>()
                    };
                    PARAMETER_GROUPS
                        .map(|group| self.once_a_step(once, group, share * parameters(group), has_buckets))
                        .concat()
                },
            );
        ReplicaCalls {
            gathers: self.calls(gathers, Task::Parameters, Pass::Forward),
            reductions: self.calls(reductions, Task::Gradients, Pass::Backward),
        }
    }

    /// The two copies of a mirrored `stage` sum their gradients.
    pub(super) fn between_mirrors(&mut self, stage: u32) -> Option<CallId> {
        let size =
            only(self.shard.layout.is_mirrored(), self.shard.gradient_bytes() * self.shard.owned_parameters(stage, 1));
        self.traffic.add(Groups::Mirrors.calls(AllReduce, size, 1), Task::Gradients, Pass::Backward)
    }

    /// The gradients that were not overlapped, those `shared` with another stage, the optimizer, and such weights.
    pub(super) fn ending(&mut self, stage: u32, shared: Option<CallId>) -> Vec<Item> {
        let (pass, rates) = (Pass::Backward, self.rates);
        let [reductions, gathers] =
            [(Once::Reduce, rates.gradient_overlap.0), (Once::Gather, rates.parameter_overlap.0)].map(
                |(once, hidden)| {
                    PARAMETER_GROUPS
                        .map(|it| {
                            self.once_a_step(once, it, (1.0 - hidden) * self.shard.stage_parameters(stage, it), false)
                        })
                        .concat()
                },
            );
        let mut items = self.awaited(reductions, Task::Gradients, pass);
        items.extend(shared.map(|call| Item::Call(self.traffic.launch(call), call)));
        items.push(self.kernel(Task::Optimizer, pass, self.kernels.optimizer(stage), Vec::new()));
        items.extend(self.awaited(gathers, Task::Parameters, pass));
        items
    }

    fn once_a_step(&self, once: Once, group: ParameterGroup, parameters: f64, has_buckets: bool) -> Vec<RepeatedCall> {
        let (shard, [sharers, copies]) = (self.shard, self.shard.data_groups(group));
        let members = f64::from(shard.sharers(group));
        let buckets = only(has_buckets, parameters / BUCKET.max(BUCKET_PER_RANK * members)).ceil().max(1.0);
        let of = |groups: Groups, collective, width: f64| {
            groups.calls(collective, width * parameters / buckets, buckets as u32)
        };
        let (gradient, between_copies) =
            (shard.gradient_bytes(), of(copies, AllReduce, shard.gradient_bytes() / members));
        match (once, shard.zero()) {
            (Once::Reduce, 0) => vec![of(sharers, AllReduce, gradient)],
            (Once::Reduce, 1) => vec![of(sharers, ReduceScatter, gradient), between_copies],
            (Once::Reduce, _) => vec![between_copies],
            (Once::Gather, 1 | 2) => vec![of(sharers, AllGather, BF16)],
            (Once::Gather, _) => Vec::new(),
        }
    }
}
