//! Minimising a sum of squares, by Levenberg and Marquardt's method.

use levenberg_marquardt::{LeastSquaresProblem, LevenbergMarquardt};
use nalgebra::storage::Owned;
use nalgebra::{DMatrix, DVector, Dyn};

/// Of a finite difference.
pub const STEP: f64 = 1e-3;

/// A value that should be zero, and its slope in each unknown.
#[derive(Clone, Debug)]
pub struct Residual {
    pub value: f64,
    pub slopes: Vec<f64>,
}

struct Problem<F> {
    model: F,
    at: DVector<f64>,
    residuals: Vec<Residual>,
}

impl<F: Fn(&[f64]) -> Vec<Residual>> LeastSquaresProblem<f64, Dyn, Dyn> for Problem<F> {
    type ResidualStorage = Owned<f64, Dyn>;
    type JacobianStorage = Owned<f64, Dyn, Dyn>;
    type ParameterStorage = Owned<f64, Dyn>;

    fn set_params(&mut self, at: &DVector<f64>) {
        (self.at, self.residuals) = (at.clone(), (self.model)(at.as_slice()));
    }

    fn params(&self) -> DVector<f64> {
        self.at.clone()
    }

    fn residuals(&self) -> Option<DVector<f64>> {
        Some(DVector::from_iterator(self.residuals.len(), self.residuals.iter().map(|residual| residual.value)))
    }

    fn jacobian(&self) -> Option<DMatrix<f64>> {
        Some(jacobian(&self.residuals, self.at.len()))
    }
}

fn jacobian(residuals: &[Residual], unknowns: usize) -> DMatrix<f64> {
    DMatrix::from_fn(residuals.len(), unknowns, |row, column| residuals[row].slopes[column])
}

/// The unknowns, near `start`, with the least sum of squared residuals. Unknowns should be of the order of one.
/// It stops once a step gains less than the share `tolerance` of that sum.
pub fn minimise(start: &[f64], tolerance: f64, model: impl Fn(&[f64]) -> Vec<Residual>) -> Vec<f64> {
    let problem = Problem { at: DVector::from_column_slice(start), residuals: model(start), model };
    let solver =
        LevenbergMarquardt::new().with_scale_diag(false).with_stepbound(0.5).with_ftol(tolerance).with_patience(4);
    let (solved, report) = solver.minimize(problem);
    if report.objective_function.is_finite() { solved.at.as_slice().to_vec() } else { start.to_vec() }
}

/// Residuals with their slopes by finite differences, for a model that is cheap to run.
pub fn with_slopes(at: &[f64], model: impl Fn(&[f64]) -> Vec<f64>) -> Vec<Residual> {
    let mut residuals: Vec<_> = model(at).into_iter().map(|value| Residual { value, slopes: Vec::new() }).collect();
    for unknown in 0..at.len() {
        let mut moved = at.to_vec();
        moved[unknown] += STEP;
        residuals.iter_mut().zip(model(&moved)).for_each(|(it, value)| it.slopes.push((value - it.value) / STEP));
    }
    residuals
}

/// The covariance of the unknowns, for residuals of unit variance. `None` if they are not all determined.
pub fn covariance(residuals: &[Residual], unknowns: usize) -> Option<DMatrix<f64>> {
    let slopes = jacobian(residuals, unknowns);
    slopes.tr_mul(&slopes).try_inverse()
}
