//! The distribution of a time that is yet to be measured, and its interval.

use collsim_machine::Calibration;

/// The share of measurements that an interval leaves out on each side.
const TAIL: f64 = 0.05;
/// Nine in ten draws of a normal distribution lie within so many standard deviations.
pub(super) const NINE_IN_TEN: f64 = 1.645;
/// For a calibration that has recorded none.
const USUAL_NOISE: f64 = 1.15;
/// A machine is seldom faster than predicted, so the model's error is this much smaller that way.
const FAST_SIDE: f64 = 0.35;

/// All is in logarithms of the time over its prediction.
#[derive(Clone, Debug)]
pub struct Forecast {
    /// The weight of each member, and what it predicts. One that has no say has no weight.
    pub members: Vec<(f64, f64)>,
    /// The standard deviation of a measurement like those that the fit saw, and of an estimate.
    pub noise: f64,
    /// That of the model's own error, towards slower.
    pub of_model: f64,
}

impl Forecast {
    pub(super) fn noise_of(seen: &Calibration) -> f64 {
        seen.interval_factor.filter(|factor| *factor >= 1.0).unwrap_or(USUAL_NOISE).ln() / NINE_IN_TEN
    }

    /// For a time of which only a `share` is this uncertain. The rest has the `noise`.
    pub(super) fn diluted(self, share: f64, noise: f64) -> Self {
        let members = self.members.into_iter().map(|(weight, by)| (weight, (share * by.exp_m1()).ln_1p())).collect();
        Self { members, noise: (share * self.noise).hypot(noise), of_model: share * self.of_model }
    }

    /// From the prediction to the ends of its interval.
    pub fn factors(&self) -> [f64; 2] {
        [(-self.reach(-1.0, FAST_SIDE * self.of_model)).exp(), self.reach(1.0, self.of_model).exp()]
    }

    /// How far one must go to one `side` to leave only the [`TAIL`] beyond. Each member has a logistic distribution around it.
    fn reach(&self, side: f64, of_model: f64) -> f64 {
        let alone = NINE_IN_TEN * self.noise.hypot(of_model);
        let (scale, total) =
            (alone.max(1e-9) / (1.0 / TAIL - 1.0).ln(), self.members.iter().map(|it| it.0).sum::<f64>());
        if total == 0.0 {
            return alone;
        }
        let beyond = |end: f64| {
            self.members.iter().map(|(weight, at)| weight / (1.0 + ((end - side * at) / scale).exp())).sum::<f64>()
        };
        let (mut near, mut far) = (0.0, alone + self.members.iter().map(|it| side * it.1).fold(0.0, f64::max));
        for _ in 0..12 {
            let middle = f64::midpoint(near, far);
            *(if beyond(middle) > TAIL * total { &mut near } else { &mut far }) = middle;
        }
        far
    }

    /// Across the members, with what the same members predict of an`other` call.
    pub fn covariance(&self, other: &Self) -> f64 {
        let both = self.members.iter().zip(&other.members).map(|(a, b)| (a.0.min(b.0), a.1, b.1));
        let total = both.clone().map(|it| it.0).sum::<f64>().max(f64::MIN_POSITIVE);
        let mean = |of: fn(f64, f64) -> f64| both.clone().map(|(weight, a, b)| weight / total * of(a, b)).sum::<f64>();
        mean(|a, b| a * b) - mean(|a, _| a) * mean(|_, b| b)
    }
}
