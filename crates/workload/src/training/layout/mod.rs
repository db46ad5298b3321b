//! How a workload is split over ranks.

mod rules;
mod text;

use std::ops::Range;

use collsim_base::Rank;
use collsim_machine::System;

use crate::training::{Framework, Workload};

/// The degrees of data, tensor, pipeline and context parallelism and their options, written `dp1-tp2-pp4-cp1-RC`.
///
/// Ranks count as in Megatron: through the tensor group first, then the context group, the replicas and the stages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Layout {
    pub dp: u32,
    pub tp: u32,
    pub pp: u32,
    pub cp: u32,
    /// The ranks of a stage among which a layer's experts are dealt.
    pub ep: u32,
    /// The interleaved stages of a rank.
    pub vp: u32,
    /// What replicas split: 1 the optimizer's state, 2 also the gradients, 3 also the weights. Otherwise the workload says.
    pub zero: Option<u8>,
    /// The parts of `dp` that each hold a whole copy of that.
    pub copies: u32,
    /// Otherwise the workload's.
    pub micro_batch: Option<u32>,
    /// Whether the tensor group splits the sequence where it cannot split the width.
    pub sequence_parallel: bool,
    pub recompute: Recompute,
    pub pipeline: Pipeline,
}

/// The order of a pipeline's passes. With `vp` 2, the last two lay their stages out as a V: down the ranks, and back up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Pipeline {
    /// 1F1B: one forward, one backward.
    OneFOneB,
    /// The weights' gradients wait, and fill the bubble.
    ZeroBubble,
    /// DualPipe: micro-batches go both ways at once, and hide each other's expert traffic.
    Dual,
}

/// What a layer works out again in its backward pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Recompute {
    None,
    /// The modules that the workload lists.
    Selective,
    /// All; it keeps only its input.
    Full,
}

impl Layout {
    /// From `dp`, `tp`, `pp` and `cp`.
    pub fn plain([dp, tp, pp, cp]: [u32; 4]) -> Self {
        let (zero, micro_batch, recompute, pipeline) = (None, None, Recompute::None, Pipeline::OneFOneB);
        Self {
            dp,
            tp,
            pp,
            cp,
            ep: 1,
            vp: 1,
            zero,
            copies: 1,
            micro_batch,
            sequence_parallel: true,
            recompute,
            pipeline,
        }
    }

    pub fn ranks(self) -> Rank {
        self.degrees().into_iter().fold(1, u32::saturating_mul)
    }

    /// The nodes of `system` that it fills. A lone level is one node.
    pub fn nodes(self, system: &System) -> u32 {
        match system.fabric().tiers() {
            [node, _, ..] => self.ranks().div_ceil(node.members),
            _ => 1,
        }
    }

    /// `dp`, `tp`, `pp` and `cp`.
    pub fn degrees(self) -> [u32; 4] {
        [self.dp, self.tp, self.pp, self.cp]
    }

    /// The pipeline stage that `rank` belongs to.
    pub fn stage_of(self, rank: Rank) -> u32 {
        rank / self.stage_ranks()
    }

    pub fn ranks_of(self, stage: u32) -> Range<Rank> {
        stage * self.stage_ranks()..(stage + 1) * self.stage_ranks()
    }

    pub(crate) fn stage_ranks(self) -> Rank {
        self.ranks() / self.pp
    }

    pub fn zero_of(self, workload: &Workload) -> u8 {
        let is_torchtitan = workload.framework == Some(Framework::Torchtitan);
        self.zero.unwrap_or(if is_torchtitan { 3 } else { workload.distributed_optimizer.into() })
    }

    /// Whether every stage exists twice, once for each direction.
    pub(crate) fn is_mirrored(self) -> bool {
        self.pipeline == Pipeline::Dual && self.vp == 1
    }

    /// The pieces of the model that a rank holds.
    pub(crate) fn chunks(self) -> u32 {
        if self.is_mirrored() { 2 } else { self.vp }
    }

    /// Whether a forward pass through `chunk` goes to lower ranks next.
    pub(crate) fn runs_upwards(self, chunk: u32) -> bool {
        self.pipeline != Pipeline::OneFOneB && chunk == 1
    }

    /// Which of the model's `pp` × `vp` pieces a chunk of a stage is.
    pub(crate) fn place(self, stage: u32, chunk: u32) -> u32 {
        chunk % self.vp * self.pp + if self.runs_upwards(chunk) { self.pp - 1 - stage } else { stage }
    }

    /// Of the micro-batches that an interleaved pipeline takes through its chunks together, the fewest that Megatron allows.
    pub fn interleaved_together(self, workload: &Workload) -> Option<u32> {
        let all = self.micro_batches(workload);
        (self.pp..=all).find(|together| all.is_multiple_of(*together) || all % together >= self.pp)
    }

    pub fn micro_batch_of(self, workload: &Workload) -> u32 {
        self.micro_batch.unwrap_or(workload.micro_batch)
    }

    /// Of one replica in a step.
    pub fn micro_batches(self, workload: &Workload) -> u32 {
        workload.global_batch / self.micro_batch_of(workload) / self.dp
    }

    /// The ranks among which one expert is split. If that is not the tensor group, `ep` counts through that too.
    pub fn expert_tp(self, workload: &Workload) -> u32 {
        let is_wide = workload.model.experts.is_some_and(|experts| experts.ffn >= workload.model.hidden);
        let usual = self.ep == 1 || (is_wide && (self.dp * self.cp).is_multiple_of(self.ep));
        if workload.split_experts.unwrap_or(usual) { self.tp } else { 1 }
    }
}
