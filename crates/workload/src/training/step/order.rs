//! The order of a stage's passes.

use std::collections::VecDeque;

use super::Pass;
use crate::training::shard::ModelShard;
use crate::training::{Layout, Pipeline};

/// What is done for one micro-batch in one chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PassKind {
    Forward,
    Backward,
    /// The two parts of a backward pass: the gradients that the stage before waits for, and those of the weights.
    Inputs,
    Weights,
}

impl PassKind {
    pub fn pass(self) -> Pass {
        if self == Self::Forward { Pass::Forward } else { Pass::Backward }
    }

    /// Of the weights. The micro-batch's activations are then free.
    pub fn gives_gradients(self) -> bool {
        matches!(self, Self::Backward | Self::Weights)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Turn {
    pub pass_kind: PassKind,
    pub chunk: u32,
    /// The chunk's first forward pass of the step, or the last that gives its gradients.
    pub is_at_edge: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Round {
    pub turns: [Option<Turn>; 2],
    /// Whether they are a forward and a backward pass that do not depend on each other.
    pub is_pair: bool,
}

pub(crate) fn rounds(shard: ModelShard, stage: u32) -> Vec<Round> {
    let mut rounds = of_micro_batches(shard, stage, shard.layout.micro_batches(shard.workload));
    let chunks = shard.layout.chunks() as usize;
    let mark = |turns: &mut dyn Iterator<Item = &mut Turn>| {
        let mut is_open = vec![true; chunks];
        turns.for_each(|turn| turn.is_at_edge = std::mem::take(&mut is_open[turn.chunk as usize]));
    };
    mark(&mut rounds.iter_mut().flat_map(|it| &mut it.turns).flatten().filter(|it| it.pass_kind == PassKind::Forward));
    mark(
        &mut rounds.iter_mut().flat_map(|it| &mut it.turns).flatten().rev().filter(|it| it.pass_kind.gives_gradients()),
    );
    rounds
}

/// Those of a step that is just long enough to show every state.
pub(crate) fn early_rounds(shard: ModelShard, stage: u32) -> Vec<Round> {
    of_micro_batches(shard, stage, shard.layout.micro_batches(shard.workload).min(4 * together(shard)))
}

/// The rounds after which the order repeats.
pub(crate) fn period(shard @ ModelShard { layout, .. }: ModelShard) -> usize {
    match layout.pipeline {
        Pipeline::OneFOneB if layout.vp == 1 => 1,
        Pipeline::OneFOneB => (together(shard) * layout.vp) as usize,
        // That of the V; the others divide it.
        _ => 6,
    }
}

fn together(ModelShard { workload, layout, .. }: ModelShard) -> u32 {
    layout.interleaved_together(workload).filter(|_| layout.vp > 1).unwrap_or(layout.pp)
}

fn of_micro_batches(shard: ModelShard, stage: u32, micro_batches: u32) -> Vec<Round> {
    let (Layout { pp, vp, pipeline, .. }, mut order) = (shard.layout, Order::default());
    match (pipeline, vp) {
        (Pipeline::OneFOneB, _) => order.one_f_one_b(shard, stage, micro_batches),
        (Pipeline::ZeroBubble, 1) => order.zero_bubble(pp, stage, micro_batches),
        (Pipeline::ZeroBubble, _) => order.zero_bubble_v(pp, stage, micro_batches),
        (Pipeline::Dual, 1) if 2 * stage < pp => order.dual_v(pp / 2, stage, micro_batches / 2, [0, 1]),
        (Pipeline::Dual, 1) => order.dual_v(pp / 2, pp - 1 - stage, micro_batches / 2, [1, 0]),
        (Pipeline::Dual, _) => order.dual_v(pp, stage, micro_batches, [0, 1]),
    }
    order.weights(order.deferred.len() as u32);
    order.rounds
}

#[derive(Default)]
struct Order {
    rounds: Vec<Round>,
    /// The chunks whose weights' gradients are still due, oldest first.
    deferred: VecDeque<u32>,
}

impl Order {
    fn round(&mut self, turns: [Option<(PassKind, u32)>; 2], is_pair: bool) -> &mut Self {
        let turns = turns.map(|it| it.map(|(pass_kind, chunk)| Turn { pass_kind, chunk, is_at_edge: false }));
        self.rounds.push(Round { turns, is_pair });
        self
    }

    fn forward(&mut self, chunk: u32) -> &mut Self {
        self.round([Some((PassKind::Forward, chunk)), None], false)
    }

    fn backward(&mut self, chunk: u32, defers: bool) -> &mut Self {
        self.deferred.extend(defers.then_some(chunk));
        self.round([Some((if defers { PassKind::Inputs } else { PassKind::Backward }, chunk)), None], false)
    }

    fn inputs(&mut self, chunk: u32) -> &mut Self {
        self.backward(chunk, true)
    }

    /// Of so many of the oldest.
    fn weights(&mut self, count: u32) -> &mut Self {
        for _ in 0..count {
            let oldest = self.deferred.pop_front();
            self.round([oldest.map(|chunk| (PassKind::Weights, chunk)), None], false);
        }
        self
    }

    fn both(&mut self, forward: u32, backward: u32, is_pair: bool) -> &mut Self {
        self.round([Some((PassKind::Forward, forward)), Some((PassKind::Backward, backward))], is_pair)
    }

    /// One forward, one backward, with interleaving (Narayanan et al., arXiv:2104.04473).
    fn one_f_one_b(&mut self, shard: ModelShard, stage: u32, micro_batches: u32) {
        let (Layout { pp, vp, .. }, together, is_paired) = (shard.layout, together(shard), shard.pairs_passes());
        let (turns, later_stages) = (micro_batches * vp, pp - 1 - stage);
        let ahead = if vp > 1 { 2 * later_stages + (vp - 1) * together } else { later_stages };
        let warm_up = turns.min(ahead + u32::from(is_paired));
        // The last group of micro-batches may be smaller.
        let chunk = |turn: u32| {
            let earlier = turn / (together * vp) * together;
            (turn - earlier * vp) / together.min(micro_batches - earlier)
        };
        for round in 0..turns + warm_up {
            let forward = (round < turns).then(|| (PassKind::Forward, chunk(round)));
            let backward = round.checked_sub(warm_up).map(|turn| (PassKind::Backward, vp - 1 - chunk(turn)));
            self.round([forward, backward], is_paired && forward.is_some() && backward.is_some());
        }
    }

    /// ZB-H1 (Qi et al., arXiv:2401.10241): the weights' gradients of a stage lag by its number.
    fn zero_bubble(&mut self, pp: u32, stage: u32, micro_batches: u32) {
        let warm_up = micro_batches.min(pp - 1 - stage);
        (0..warm_up).for_each(|_| _ = self.forward(0));
        for done in 0..micro_batches {
            if done + warm_up < micro_batches {
                self.forward(0);
            }
            self.inputs(0).weights(u32::from(done >= stage));
        }
    }

    /// ZB-V, in the order of PyTorch's pipelining.
    fn zero_bubble_v(&mut self, pp: u32, stage: u32, micro_batches: u32) {
        let later = pp - 1 - stage;
        (0..=2 * later).for_each(|_| _ = self.forward(0));
        (0..stage).for_each(|_| _ = self.forward(1).forward(0));
        (0..=later).for_each(|_| _ = self.forward(1).inputs(1).weights(1));
        for done in pp..micro_batches {
            if done + later < micro_batches {
                self.forward(0);
            }
            self.inputs(0).weights(1).forward(1).inputs(1).weights(1);
        }
        (0..stage).for_each(|_| _ = self.inputs(0).inputs(1));
        (0..=later).for_each(|_| _ = self.inputs(0).weights(1));
    }

    /// DualPipeV, or one half of DualPipe (deepseek-ai/DualPipe). Micro-batches reach the `near` chunk first.
    fn dual_v(&mut self, pp: u32, stage: u32, micro_batches: u32, [near, far]: [u32; 2]) {
        let later = pp - 1 - stage;
        (0..2 * later).for_each(|_| _ = self.forward(near));
        (0..=stage).for_each(|_| _ = self.forward(near).forward(far));
        (0..later).for_each(|_| _ = self.inputs(far).weights(1).forward(far));
        for round in 0..=micro_batches + stage - 2 * pp {
            self.both(near, far, round > 0 || later > 0).both(far, near, true);
        }
        (0..later).for_each(|_| _ = self.backward(far, false).both(far, near, true));
        (0..2 * (stage + 1)).for_each(|turn| _ = self.backward([far, near][turn as usize % 2], turn > stage));
        (0..later).for_each(|_| _ = self.weights(1).inputs(near));
    }
}
