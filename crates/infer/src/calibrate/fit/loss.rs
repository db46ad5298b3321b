//! How much an error in log time counts.

use collsim_base::median;

use crate::calibrate::least_squares::Residual;

/// The errors beyond which a row begins to count as an outlier. Other jobs and odd sizes only ever slow a run down, so
/// a row that is faster than predicted is believed for longer.
const SLOW_OUTLIER: f64 = 0.15;
const FAST_OUTLIER: f64 = 0.4;

/// Squared for errors within the noise, linear beyond, and logarithmic for outliers, which then hardly pull.
#[derive(Clone, Copy, Debug)]
pub(super) struct Loss {
    noise: f64,
    /// On the errors from which rows count as outliers.
    patience: f64,
}

impl Loss {
    /// The noise is taken to be well below the median error, since most of that is the model's.
    pub fn for_errors(errors: impl Iterator<Item = f64>, least: f64) -> Self {
        Self { noise: (0.4 * median(errors.map(f64::abs)).unwrap_or(0.0)).clamp(least, 0.1), patience: 1.0 }
    }

    pub fn noisier(self) -> Self {
        Self { noise: 3.0 * self.noise, ..self }
    }

    /// With fewer local minima.
    pub fn patient(self) -> Self {
        Self { patience: 5.0, ..self }
    }

    /// A residual whose square is the loss.
    pub fn weigh(self, mut error: Residual) -> Residual {
        let outlier = if error.value > 0.0 { FAST_OUTLIER } else { SLOW_OUTLIER };
        let (z, outlier) = (error.value / self.noise, outlier * self.patience / self.noise);
        let root = z.hypot(1.0);
        let linear = z * z / (root + 1.0);
        let value = (2.0 * outlier * (linear / outlier).ln_1p()).sqrt().copysign(z);
        let slope = if value == 0.0 { 1.0 } else { z / root / (1.0 + linear / outlier) / value };
        error.slopes.iter_mut().for_each(|it| *it *= slope / self.noise);
        Residual { value, ..error }
    }
}
