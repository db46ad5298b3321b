use collsim_base::splitmix64;

/// The random choices of one run, which its seed decides.
pub(super) struct Rng {
    counter: u64,
}

impl Rng {
    pub fn new(seed: u64) -> Self {
        Self { counter: splitmix64(0, seed) }
    }

    pub fn below(&mut self, count: u32) -> u32 {
        self.counter = self.counter.wrapping_add(1);
        pick(splitmix64(self.counter, 0), count)
    }

    pub fn bernoulli(&mut self, chance: f64) -> bool {
        f64::from(self.below(u32::MAX)) < chance * f64::from(u32::MAX)
    }
}

/// One of `count` numbers, by a `hash`.
#[inline]
pub(super) fn pick(hash: u64, count: u32) -> u32 {
    (((hash >> 32) * u64::from(count)) >> 32) as u32
}
