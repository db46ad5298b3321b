//! How full each link is, and what a further use of it costs.

use crate::schedule::Hop;

/// Keeps a price finite.
const HIGHEST_EXPONENT: f64 = 300.0;

/// A link, and the seconds for which one byte holds it.
pub(super) type LinkUse = (usize, f64);

pub(super) fn uses(hop: &Hop) -> impl Iterator<Item = LinkUse> {
    hop.links.iter().map(|&(link, rate)| (link, 1.0 / (rate.bytes_per_second() as f64).max(1.0)))
}

/// Orders prices in a heap. They are never negative, so their bits do.
pub(super) fn sort_key(price: f64) -> u64 {
    price.to_bits()
}

#[derive(Clone, Copy, Default)]
struct LinkLoad {
    seconds: f64,
    /// What a whole use adds.
    step: f64,
    /// Of a second.
    price: f64,
}

pub(super) struct PricedLinks {
    links: Vec<LinkLoad>,
    /// A link with this load has a price of about one.
    peak: f64,
    /// How fast prices grow around that.
    steepness: f64,
}

impl PricedLinks {
    pub fn new(hops: &[Hop]) -> Self {
        let mut links = Vec::<LinkLoad>::new();
        for (link, seconds) in hops.iter().flat_map(uses) {
            links.resize(links.len().max(link + 1), LinkLoad::default());
            links[link].step = links[link].step.max(seconds);
        }
        Self { links, peak: 1.0, steepness: 0.0 }
    }

    /// The seconds of the fullest link, for one byte of everything that has been laid.
    pub fn worst(&self) -> f64 {
        self.links.iter().map(|it| it.seconds).fold(0.0, f64::max)
    }

    /// Sets the prices around the present worst load. They are steeper in each further `pass`.
    /// Gives about what the last use of the fullest link costs.
    pub fn focus(&mut self, pass: u32) -> f64 {
        let fullest = self.links.iter().max_by(|a, b| a.seconds.total_cmp(&b.seconds).then(b.step.total_cmp(&a.step)));
        let LinkLoad { seconds, step, .. } = fullest.copied().unwrap_or_default();
        (self.peak, self.steepness) = (seconds.max(step).max(f64::MIN_POSITIVE), f64::from(8 + 4 * pass));
        (0..self.links.len()).for_each(|link| self.reprice(link));
        -(-self.steepness * step / self.peak).exp_m1()
    }

    pub fn price(&self, uses: &[LinkUse]) -> f64 {
        uses.iter().map(|&(link, seconds)| seconds * self.links[link].price).sum()
    }

    /// With a `sign` of -1, takes them away.
    pub fn add(&mut self, uses: &[LinkUse], sign: f64) {
        for &(link, seconds) in uses {
            self.links[link].seconds += sign * seconds;
            self.reprice(link);
        }
    }

    fn reprice(&mut self, link: usize) {
        let LinkLoad { seconds, step, .. } = self.links[link];
        let after = (self.steepness * ((seconds + step) / self.peak - 1.0)).min(HIGHEST_EXPONENT).exp();
        self.links[link].price = -after * (-self.steepness * step / self.peak).exp_m1() / step;
    }
}
