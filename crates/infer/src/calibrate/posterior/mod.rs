//! The one fitter, of collectives and of training alike: how probable a model's unknowns are, given some rows and a prior.
//!
//! An unknown is 0 at its start and of the order of one, such as the logarithm of a factor on a cost.

mod loss;

use collsim_base::{normal, uniform};
pub use loss::Loss;
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

/// Of one descent.
const MOST_STEPS: usize = 40;
/// A step that gains less of the loss than this is the last.
const TOLERANCE: f64 = 0.01;
/// No unknown moves further in one step.
const LONGEST_STEP: f64 = 1.0;

/// A row's error, as the logarithm of predicted over measured, and its row of the Jacobian, without the zeros.
#[derive(Clone, Debug, Default)]
pub struct Residual {
    pub value: f64,
    pub gradient: Vec<(usize, f64)>,
}

/// What is believed of an unknown before the rows are seen: Student's distribution, around its parent or around 0.
#[derive(Clone, Copy, Debug)]
pub struct Prior {
    /// The scale, which for a normal distribution is the standard deviation.
    pub sigma: f64,
    pub degrees_of_freedom: f64,
    pub parent: Option<usize>,
}

impl Prior {
    /// So many degrees of freedom make a normal distribution.
    pub const NORMAL: f64 = 1000.0;
}

/// How much a row counts. The rows of a block share their errors, so they are drawn together.
#[derive(Clone, Copy, Debug)]
pub struct RowWeight {
    pub weight: f64,
    pub block: u64,
}

/// A time is the longest of several paths. `softness` rounds off the corners where they cross.
pub type Model<'a> = dyn Fn(&[f64], f64) -> Vec<Residual> + Sync + 'a;

#[derive(Clone)]
pub struct Posterior<'a> {
    model: &'a Model<'a>,
    row_weights: Vec<RowWeight>,
    priors: &'a [Prior],
    /// What each prior is moved by.
    offsets: Vec<f64>,
    loss: Loss,
}

/// Twice the negative logarithm of a posterior, near one point.
struct Expansion {
    value: f64,
    /// Half of the gradient, and of the Hessian in the Gauss-Newton approximation.
    gradient: DVector<f64>,
    hessian: DMatrix<f64>,
}

impl Expansion {
    fn add(&mut self, error: f64, gradient: &[(usize, f64)], (loss, weight): (f64, f64)) {
        self.value += loss;
        for &(unknown, slope) in gradient {
            self.gradient[unknown] += weight * error * slope;
            gradient.iter().for_each(|&(other, its)| self.hessian[(other, unknown)] += weight * slope * its);
        }
    }
}

impl<'a> Posterior<'a> {
    /// `row_weights` has an entry for each residual of the `model`.
    pub fn new(model: &'a Model<'a>, row_weights: Vec<RowWeight>, priors: &'a [Prior], loss: Loss) -> Self {
        Self { model, row_weights, priors, offsets: vec![0.0; priors.len()], loss }
    }

    /// With its rows resampled in blocks and the centres of its priors drawn, so that its mode is a sample of this one.
    #[must_use]
    pub fn resampled(&self, seed: u64) -> Self {
        let row_weight = |row_weight: &RowWeight| RowWeight {
            weight: -row_weight.weight * uniform(seed, row_weight.block).ln(),
            ..*row_weight
        };
        let offset = |(prior, unknown): (&Prior, u64)| prior.sigma * normal(seed, unknown);
        let offsets = self.priors.iter().zip(0..).map(offset).collect();
        Self { row_weights: self.row_weights.iter().map(row_weight).collect(), offsets, ..*self }
    }

    /// Twice the negative logarithm of the posterior, but for a constant.
    pub fn deviance(&self, at: &[f64]) -> f64 {
        self.expand(at, self.loss, 0.0).value
    }

    /// The same for the whole peak at a `mode`, by Laplace's approximation. It charges for each unknown that the rows pin down.
    pub fn marginal_deviance(&self, mode: &[f64]) -> f64 {
        let Expansion { value, hessian, .. } = self.expand(mode, self.loss, 0.0);
        value + hessian.cholesky().map_or(f64::INFINITY, |it| it.ln_determinant())
    }

    /// The standard deviation of each unknown around a `mode`, by the same approximation.
    pub fn deviations(&self, mode: &[f64]) -> Vec<f64> {
        let covariance = self.expand(mode, self.loss, 0.0).hessian.cholesky().map(|it| it.inverse());
        self.priors
            .iter()
            .enumerate()
            .map(|(it, prior)| covariance.as_ref().map_or(prior.sigma, |all| all[(it, it)].sqrt()))
            .collect()
    }

    /// The one that is nearest to `start`.
    pub fn mode_near(&self, start: &[f64]) -> Vec<f64> {
        self.descend(start, self.loss, 0.005)
    }

    /// The best of those near `start` and near some `others`, from which it sets out under a gentler loss.
    pub fn mode(&self, start: &[f64], others: &[Vec<f64>]) -> Vec<f64> {
        let from_afar = others.par_iter().map(|other| self.descend(other, self.loss.relaxed(), 0.1));
        let modes = rayon::iter::once(start.to_vec()).chain(from_afar).map(|at| self.mode_near(&at));
        let modes: Vec<_> = modes.map(|at| (self.deviance(&at), at)).collect();
        modes.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).map_or_else(|| start.into(), |(_, at)| at)
    }

    /// By Levenberg and Marquardt's method. Each row moves few unknowns, so the normal equations are cheap to sum.
    fn descend(&self, start: &[f64], loss: Loss, softness: f64) -> Vec<f64> {
        let (mut at, mut damping) = (DVector::from_column_slice(start), 1.0);
        let mut here = self.expand(start, loss, softness);
        for _ in 0..MOST_STEPS {
            let damped = &here.hessian + DMatrix::from_diagonal_element(at.len(), at.len(), damping);
            let Some(step) = damped.cholesky().map(|it| it.solve(&here.gradient)) else { break };
            if step.dot(&here.gradient) < TOLERANCE {
                break;
            }
            let next = &at - &step * (LONGEST_STEP / step.amax()).min(1.0);
            let there = self.expand(next.as_slice(), loss, softness);
            match there.value < here.value {
                true => (at, here, damping) = (next, there, damping / 3.0),
                false => damping = 8.0 * damping.max(0.5),
            }
        }
        at.as_slice().into()
    }

    fn expand(&self, at: &[f64], loss: Loss, softness: f64) -> Expansion {
        let mut sum =
            Expansion { value: 0.0, gradient: DVector::zeros(at.len()), hessian: DMatrix::zeros(at.len(), at.len()) };
        for (Residual { value, gradient }, row_weight) in (self.model)(at, softness).into_iter().zip(&self.row_weights)
        {
            let (loss, weight) = loss.of(value);
            sum.add(value, &gradient, (row_weight.weight * loss, row_weight.weight * weight));
        }
        for (unknown, &Prior { sigma, degrees_of_freedom, parent }) in self.priors.iter().enumerate() {
            let z = (at[unknown] - self.offsets[unknown] - parent.map_or(0.0, |parent| at[parent])) / sigma;
            let gradient =
                Vec::from_iter([(unknown, 1.0 / sigma)].into_iter().chain(parent.map(|it| (it, -1.0 / sigma))));
            sum.add(
                z,
                &gradient,
                (degrees_of_freedom * (z * z / degrees_of_freedom).ln_1p(), 1.0 / (1.0 + z * z / degrees_of_freedom)),
            );
        }
        sum
    }
}
