//! How much an error in log time counts.

use crate::least_squares::Residual;

/// The error beyond which a row begins to count as an outlier.
const OUTLIER: f64 = 0.15;

/// Squared for errors within the noise, linear beyond, and logarithmic for outliers, which then hardly pull.
#[derive(Clone, Copy, Debug)]
pub(super) struct Loss {
    noise: f64,
}

impl Loss {
    /// The noise is taken to be well below the median error, since most of that is the model's.
    pub fn for_errors(errors: impl Iterator<Item = f64>) -> Self {
        let mut sizes: Vec<_> = errors.map(f64::abs).collect();
        sizes.sort_by(f64::total_cmp);
        Self { noise: sizes.get(sizes.len() / 2).map_or(0.0, |median| 0.4 * median).clamp(0.003, 0.1) }
    }

    /// With fewer local minima.
    pub fn gentler(self) -> Self {
        Self { noise: 3.0 * self.noise }
    }

    /// A residual whose square is the loss.
    pub fn weigh(self, mut error: Residual) -> Residual {
        let (z, outlier) = (error.value / self.noise, OUTLIER / self.noise);
        let root = z.hypot(1.0);
        let linear = z * z / (root + 1.0);
        let value = (2.0 * outlier * (linear / outlier).ln_1p()).sqrt().copysign(z);
        let slope = if value == 0.0 { 1.0 } else { z / root / (1.0 + linear / outlier) / value };
        error.slopes.iter_mut().for_each(|it| *it *= slope / self.noise);
        Residual { value, ..error }
    }
}
