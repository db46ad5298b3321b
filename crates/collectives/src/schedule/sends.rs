//! Collectives in which each block goes from one rank to one other.

use std::sync::Arc;

use collsim_base::Collective::{Gather, Scatter, SendRecv};
use collsim_base::{Bytes, Matrix, Rank};

use crate::schedule::{Buffer, Chunks, CollectiveCall};

/// Who sends whom how much.
#[derive(Clone)]
pub struct Sends {
    pub call: CollectiveCall,
    /// Without one, the call's size is shared out evenly.
    pub matrix: Option<Arc<Matrix>>,
}

impl Sends {
    /// Of a rank's buffer.
    pub fn blocks(&self) -> u32 {
        if self.call.collective == SendRecv { 1 } else { self.call.ranks }
    }

    pub fn largest(&self) -> Bytes {
        self.matrix.as_ref().map_or(Bytes(self.call.size.0.div_ceil(self.blocks().into())), |it| it.largest_cell())
    }

    pub fn between(&self, from: Rank, to: Rank) -> Bytes {
        let CollectiveCall { collective, ranks, root, .. } = self.call;
        match (&self.matrix, collective) {
            (Some(matrix), _) => matrix.between(from, to),
            (_, Gather) if to != root => Bytes::ZERO,
            (_, Scatter) if from != root => Bytes::ZERO,
            (_, SendRecv) if to != (from + 1) % ranks => Bytes::ZERO,
            _ => self.largest(),
        }
    }

    /// So many `bytes` of what goes between two ranks: where the sender has them, and where the receiver puts them.
    pub fn part(&self, from: Rank, to: Rank, bytes: Bytes) -> [Chunks; 2] {
        let [source, target] = match self.call.collective {
            SendRecv => [0, 0],
            Gather => [from, from],
            Scatter => [to, to],
            _ => [to, from],
        };
        [Chunks::part(source, bytes), Chunks::part(target, bytes).in_buffer(Buffer::Output)]
    }
}
