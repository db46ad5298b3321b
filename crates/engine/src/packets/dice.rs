use collsim_base::scrambled;

/// The random choices of one run, which its seed decides.
pub(super) struct Dice {
    thrown: u64,
}

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self { thrown: scrambled(0, seed) }
    }

    pub fn below(&mut self, count: u32) -> u32 {
        self.thrown = self.thrown.wrapping_add(1);
        pick(scrambled(self.thrown, 0), count)
    }

    pub fn happens(&mut self, chance: f64) -> bool {
        f64::from(self.below(u32::MAX)) < chance * f64::from(u32::MAX)
    }
}

/// One of `count` numbers, by a `hash`.
#[inline]
pub(super) fn pick(hash: u64, count: u32) -> u32 {
    (((hash >> 32) * u64::from(count)) >> 32) as u32
}
