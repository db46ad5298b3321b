//! Going through a lane's loops, round by round.

use crate::schedule::{Lane, Step, Stride};

#[derive(Default)]
pub(super) struct LaneCursor {
    /// An index into the lane's steps.
    pub next: usize,
    loops: Vec<Loop>,
}

struct Loop {
    start: usize,
    round: u32,
    times: u32,
    stride: Stride,
}

impl LaneCursor {
    /// Moves on from `step`, which is the next.
    pub fn pass(&mut self, step: &Step) {
        match *step {
            Step::Repeat { times, stride } => self.loops.push(Loop { start: self.next, round: 0, times, stride }),
            Step::End => {
                if let Some(open) = self.loops.pop().filter(|open| open.round + 1 < open.times) {
                    self.next = open.start;
                    self.loops.push(Loop { round: open.round + 1, ..open });
                }
            }
            _ => {}
        }
        self.next += 1;
    }

    /// How far the loops have moved the next step's chunks.
    pub fn moved(&self) -> Stride {
        self.loops.iter().fold(Stride::NONE, |moved, Loop { round, stride, .. }| Stride {
            copies: moved.copies.saturating_add(stride.copies.saturating_mul(*round)),
            blocks: moved.blocks.wrapping_add(stride.blocks.wrapping_mul((*round).into())),
        })
    }
}

impl Lane {
    /// The steps in the order in which they run, each with how far loops have moved its chunks.
    pub fn unrolled(&self) -> impl Iterator<Item = (&Step, Stride)> {
        let mut cursor = LaneCursor::default();
        std::iter::from_fn(move || {
            let (step, moved) = (self.steps().get(cursor.next)?, cursor.moved());
            cursor.pass(step);
            Some((step, moved))
        })
    }
}
