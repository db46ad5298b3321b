//! How much an error in log time counts.

use collsim_base::median;

/// The errors from which a row begins to count as an outlier: one that is slower than predicted, and a faster one. Other
/// jobs and odd sizes only ever slow a run down, so the faster one is believed for longer.
const OUTLIERS: [f64; 2] = [0.15, 0.4];
const MOST_NOISE: f64 = 0.15;
/// The median error over the mean one, where a model misses no row by far.
const USUAL_RATIO: f64 = 0.6;
const LEAST_TRUST: f64 = 0.2;

/// Squared for errors within the noise, linear beyond, and logarithmic for outliers, which then hardly pull.
#[derive(Clone, Copy, Debug)]
pub struct Loss {
    noise: f64,
    outliers: [f64; 2],
    /// Up to 1. Where many rows are missed by far, the machine does something that the model lacks. All rows then count for
    /// less against the prior, or the fit would bend costs to explain it.
    trust: f64,
}

impl Loss {
    /// For a model that leaves these `errors`, on rows with at `least` some noise.
    pub fn for_errors(errors: &[f64], least: f64) -> Self {
        let sizes = errors.iter().map(|error| error.abs());
        let noise = median(sizes.clone()).unwrap_or(0.0).clamp(least, MOST_NOISE);
        let mean = sizes.sum::<f64>() / errors.len().max(1) as f64;
        Self { noise, outliers: OUTLIERS, trust: (noise / (USUAL_RATIO * mean)).clamp(LEAST_TRUST, 1.0) }
    }

    /// For rows among which no outliers are expected.
    pub fn for_noise(noise: f64) -> Self {
        Self { noise, outliers: [1e3; 2], trust: 1.0 }
    }

    /// With fewer local minima.
    pub(super) fn relaxed(self) -> Self {
        Self { outliers: self.outliers.map(|error| 5.0 * error), trust: 1.0, ..self }
    }

    /// The loss, which is twice the negative log likelihood, and the weight under which the squared error has its slope.
    pub(super) fn of(self, error: f64) -> (f64, f64) {
        let (z, outlier) = (error / self.noise, self.outliers[usize::from(error > 0.0)] / self.noise);
        let root = (z * z + 1.0).sqrt();
        let tail = (root - 1.0) / outlier;
        (self.trust * 2.0 * outlier * tail.ln_1p(), self.trust / (root * (1.0 + tail) * self.noise * self.noise))
    }
}
