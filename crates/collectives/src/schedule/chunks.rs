//! Naming the data that a step moves.

use std::fmt;
use std::sync::Arc;

use collsim_base::Bytes;

/// A rank's buffers. Each has a place for every block of every stripe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Buffer {
    /// Holds the rank's contribution at the start and, in place, the result at the end.
    Input,
    Output,
    Scratch(u32),
}

#[derive(Clone, Debug)]
pub enum Blocks {
    /// `count` blocks `step` apart from `first`, moved on by enclosing loops, and wrapping round within `window` (start, length)
    /// or else the whole stripe. `first` counts from the window's start.
    Run { first: i64, count: u32, step: u32, window: Option<(u32, u32)> },
    /// A list that loops do not move. It is never written out, since timing needs only its length.
    Computed { count: u32, block: Numbering },
    /// So many bytes of one block, where blocks differ in size or travel in pieces.
    Part { block: u32, bytes: Bytes },
}

/// The block at each index of a list.
#[derive(Clone)]
pub struct Numbering(Arc<dyn Fn(u32) -> u32 + Send + Sync>);

impl fmt::Debug for Numbering {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Numbering").finish_non_exhaustive()
    }
}

/// Some blocks of one stripe of one buffer.
#[derive(Clone, Debug)]
pub struct Chunks {
    pub buffer: Buffer,
    pub stripe: u32,
    pub blocks: Blocks,
}

/// How far each round of a loop moves the chunks of the steps inside it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stride {
    /// Among the copies of a stripe.
    pub copies: u32,
    pub blocks: i64,
}

impl Stride {
    pub const NONE: Self = Self::blocks(0);
    pub const NEXT_COPY: Self = Self { copies: 1, blocks: 0 };

    pub const fn blocks(blocks: i64) -> Self {
        Self { copies: 0, blocks }
    }
}

impl Chunks {
    /// No data: a message of these is a signal.
    pub const NONE: Self = Self::run(0, 0);

    /// One block of the input's first stripe. Any number will do: it is taken modulo the stripe's blocks.
    pub const fn block(block: i64) -> Self {
        Self::run(block, 1)
    }

    pub const fn run(first: i64, count: u32) -> Self {
        Self::spaced(first, count, 1)
    }

    pub const fn spaced(first: i64, count: u32, step: u32) -> Self {
        Self::of(Blocks::Run { first, count, step, window: None })
    }

    /// A run that counts from `start` and wraps round after `length` blocks.
    pub const fn run_within(start: u32, length: u32, first: i64, count: u32) -> Self {
        Self::of(Blocks::Run { first, count, step: 1, window: Some((start, length)) })
    }

    /// The blocks `block(0)` to `block(count - 1)`.
    pub fn computed(count: u32, block: impl Fn(u32) -> u32 + Send + Sync + 'static) -> Self {
        Self::of(Blocks::Computed { count, block: Numbering(Arc::new(block)) })
    }

    pub const fn part(block: u32, bytes: Bytes) -> Self {
        Self::of(Blocks::Part { block, bytes })
    }

    const fn of(blocks: Blocks) -> Self {
        Self { buffer: Buffer::Input, stripe: 0, blocks }
    }

    #[must_use]
    pub fn of_stripe(self, stripe: u32) -> Self {
        Self { stripe, ..self }
    }

    #[must_use]
    pub fn in_buffer(self, buffer: Buffer) -> Self {
        Self { buffer, ..self }
    }

    pub fn count(&self) -> u32 {
        match self.blocks {
            Blocks::Run { count, .. } | Blocks::Computed { count, .. } => count,
            Blocks::Part { .. } => 1,
        }
    }

    /// The block numbers, in a stripe of `blocks` blocks, once loops have moved them by `shift`.
    pub fn numbers(&self, blocks: u32, shift: i64) -> impl Iterator<Item = u32> {
        (0..self.count()).map(move |index| match &self.blocks {
            Blocks::Run { first, step, window, .. } => {
                let (start, length) = window.unwrap_or((0, blocks));
                let offset = first.wrapping_add(shift).wrapping_add(i64::from(index) * i64::from(*step));
                start.saturating_add(offset.rem_euclid(length.max(1).into()) as u32)
            }
            Blocks::Computed { block, .. } => block.0(index),
            Blocks::Part { block, .. } => *block,
        })
    }
}
