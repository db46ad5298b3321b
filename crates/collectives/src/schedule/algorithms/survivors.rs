//! Running an algorithm for powers of two on any count (Thakur, Rabenseifner and Gropp, 2005): the first members
//! pair up, and the even one of each pair hands its data to the odd one and waits for the result.

use collsim_base::Rank;

use crate::schedule::{Chunks, Lane, LevelAxis, Peer};

#[derive(Clone, Copy)]
pub(super) struct Survivors {
    pub steps: u32,
    pairs: u32,
}

impl Survivors {
    pub fn among(members: u32) -> Self {
        let steps = members.max(1).ilog2();
        Self { steps, pairs: members.max(1) - (1 << steps) }
    }

    pub fn count(self) -> u32 {
        1 << self.steps
    }

    /// The other of `member`'s pair.
    pub fn partner(self, member: u32) -> Option<u32> {
        (member < 2 * self.pairs).then_some(member ^ 1)
    }

    /// `member`'s number among the survivors, unless it sits out.
    pub fn number(self, member: u32) -> Option<u32> {
        match self.partner(member) {
            Some(partner) => (partner < member).then_some(member / 2),
            None => Some(member - self.pairs),
        }
    }

    pub fn member(self, number: u32) -> u32 {
        self.first_member(number + 1) - 1
    }

    /// The first of the one or two members that survivor `number` stands for.
    pub fn first_member(self, number: u32) -> u32 {
        number + number.min(self.pairs)
    }
}

/// The turns of `axes` that need `steps(axis)` steps each, as an index into them and that axis's own step.
pub(super) fn interleaved(axes: &[LevelAxis], steps: impl Fn(LevelAxis) -> u32) -> Vec<(usize, u32)> {
    let most = axes.iter().map(|&axis| steps(axis)).max().unwrap_or(0);
    let turns = (0..most).flat_map(|step| (0..axes.len()).map(move |index| (index, step)));
    turns.filter(|&(index, step)| step < steps(axes[index])).collect()
}

/// All-reduces stripe `part` by swapping the whole of it, the axes taking turns. `peer` maps a survivor's number,
/// the step along its axis and the count of survivors there to another survivor.
pub(super) fn swap_and_add(
    lane: &mut Lane,
    rank: Rank,
    axes: &[LevelAxis],
    part: u32,
    peer: impl Fn(u32, u32, u32) -> u32,
) {
    let all = || Chunks::block(0).of_stripe(part);
    let (mut numbers, mut partners, mut stand_in) = (Vec::new(), Vec::new(), None);
    for axis in axes {
        let (survivors, at) = (Survivors::among(axis.width), axis.position(rank));
        let partner = survivors.partner(at).map(|partner| Peer::on(axis.at(rank, partner), part));
        let Some(number) = survivors.number(at) else {
            stand_in = partner;
            break;
        };
        numbers.push(number);
        partners.extend(partner);
    }
    partners.iter().for_each(|&partner| _ = lane.phase("pair up").receive_and_add(partner, all()));
    if let Some(stand_in) = stand_in {
        lane.phase("pair up").send(stand_in, all()).receive(stand_in, all());
    } else {
        lane.phase("all-reduce");
        for (index, step) in interleaved(axes, |axis| axis.width.ilog2()) {
            let survivors = Survivors::among(axes[index].width);
            let at = survivors.member(peer(numbers[index], step, survivors.count()));
            let peer = Peer::on(axes[index].at(rank, at), part);
            lane.send(peer, all()).receive_and_add(peer, all());
        }
    }
    partners.iter().rev().for_each(|&partner| _ = lane.phase("hand back").send(partner, all()));
}
