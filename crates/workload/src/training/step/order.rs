//! The order of a stage's passes: one forward, one backward, with interleaving (Narayanan et al., arXiv:2104.04473).

use super::Pass;
use crate::training::shard::ModelShard;

/// One micro-batch through one chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Turn {
    pub pass: Pass,
    pub chunk: u32,
    /// The chunk's first forward pass of the step, or its last backward pass.
    pub is_at_edge: bool,
}

/// Each is a forward pass, a backward pass, or both.
pub(crate) fn rounds(
    ModelShard { workload, layout, .. }: ModelShard,
    stage: u32,
) -> impl Iterator<Item = [Option<Turn>; 2]> + use<> {
    let (pp, vp, micro_batches) = (layout.pp, layout.vp, layout.micro_batches(workload));
    let (turns, later_stages) = (micro_batches * vp, pp - 1 - stage);
    let warm_up = turns.min(if vp > 1 { 2 * later_stages + (vp - 1) * pp } else { later_stages });
    // Micro-batches go through the chunks in groups of `pp`.
    let turn = move |pass: Pass, index: u32| {
        let (chunk, micro_batch) = (index / pp % vp, index / (pp * vp) * pp + index % pp);
        match pass {
            Pass::Forward => Turn { pass, chunk, is_at_edge: micro_batch == 0 },
            Pass::Backward => Turn { pass, chunk: vp - 1 - chunk, is_at_edge: micro_batch + 1 == micro_batches },
        }
    };
    (0..turns + warm_up).map(move |round| {
        [
            (round < turns).then(|| turn(Pass::Forward, round)),
            round.checked_sub(warm_up).map(|it| turn(Pass::Backward, it)),
        ]
    })
}
