//! Running an algorithm for powers of two on any count (Thakur, Rabenseifner and Gropp, 2005): the first members
//! pair up, and the even one of each pair hands its data to the odd one and waits for the result.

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
