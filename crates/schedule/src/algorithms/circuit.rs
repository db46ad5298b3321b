//! One rank's part in passing blocks round a ring, which several algorithms are made of.

use std::sync::Arc;

use collsim_terms::Rank;

use crate::{Axis, Chunks, Lane, Peer, Stride};

#[derive(Clone, Copy)]
pub(super) struct Circuit {
    pub next: Rank,
    pub previous: Rank,
    pub position: i64,
    pub members: u32,
    /// 1 if `next` has the higher position, otherwise -1.
    pub direction: i64,
    /// The first block that goes round.
    pub start: u32,
    /// How many blocks each member owns.
    pub share: u32,
}

impl Circuit {
    /// The rings through `rank` along `axes`, each of which divides the share that the one before left it.
    pub fn nested(axes: &[Axis], rank: Rank, direction: i64) -> Vec<Self> {
        let (mut start, mut share) = (0, axes.iter().map(|axis| axis.width).product::<u32>());
        let along = |axis: &Axis| {
            share /= axis.width;
            let (next, previous) = (axis.shifted(rank, direction), axis.shifted(rank, -direction));
            let position = axis.position(rank).into();
            let circuit = Self { next, previous, position, members: axis.width, direction, start, share };
            start += axis.position(rank) * share;
            circuit
        };
        axes.iter().map(along).collect()
    }

    /// The rank that nested rings along `axes` leave each block with.
    pub fn owners(axes: &[Axis]) -> Arc<[Rank]> {
        let divide = |ranks: Vec<Rank>, axis: &Axis| {
            ranks.into_iter().flat_map(|rank| (0..axis.width).map(move |at| rank + at * axis.stride)).collect()
        };
        axes.iter().fold(vec![0], divide).into()
    }

    /// Each round passes on the sum made in the round before.
    pub fn reduce_scatter(self, lane: &mut Lane, stripe: u32, channel: u32) {
        lane.phase("reduce-scatter").repeat(self.members - 1, self.stride(), |lane| {
            lane.send(Peer::on(self.next, channel), self.share_behind(1).of_stripe(stripe))
                .receive_and_add(Peer::on(self.previous, channel), self.share_behind(2).of_stripe(stripe));
        });
    }

    pub fn all_gather(self, lane: &mut Lane, stripe: u32, channel: u32) {
        lane.phase("all-gather").repeat(self.members - 1, self.stride(), |lane| {
            lane.send(Peer::on(self.next, channel), self.share_behind(0).of_stripe(stripe))
                .receive(Peer::on(self.previous, channel), self.share_behind(1).of_stripe(stripe));
        });
    }

    fn stride(self) -> Stride {
        Stride::blocks(-self.direction * i64::from(self.share))
    }

    fn share_behind(self, places: i64) -> Chunks {
        let first = (self.position - places * self.direction) * i64::from(self.share);
        Chunks::run_within(self.start, self.members * self.share, first, self.share)
    }
}
