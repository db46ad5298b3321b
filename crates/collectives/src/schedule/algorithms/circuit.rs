//! One rank's part in passing blocks round a ring, which several algorithms are made of.

use collsim_base::Rank;

use crate::schedule::{Chunks, Lane, Peer, Stride};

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
