//! What a fit minimises, on the critical paths known so far: the rows' errors and the parameters' priors.
//!
//! The unknowns are a number for each parameter and, after those, one for each family.

use rayon::prelude::*;

use super::loss::Loss;
use super::parameter::Parameter;
use super::paths::{CriticalPaths, slowdowns};
use super::prior::{Family, surprise};
use crate::calibrate::least_squares::{Residual, minimise};

pub(super) struct Objective<'a> {
    pub parameters: &'a [Parameter],
    /// The measured microseconds of each row, and its paths.
    pub rows: Vec<(f64, &'a CriticalPaths)>,
    pub loss: Loss,
}

impl Objective<'_> {
    /// The errors in log time, with their slopes.
    pub fn errors(&self, at: &[f64], softness: f64) -> impl Iterator<Item = Residual> {
        let slowdowns = slowdowns(self.parameters, at);
        self.rows.iter().map(move |(measured, paths)| paths.residual(*measured, &slowdowns, softness))
    }

    /// The rows' and the priors'.
    pub fn residuals(&self, at: &[f64], loss: Loss, softness: f64) -> Vec<Residual> {
        let family = |family: Family| self.parameters.len() + family as usize;
        let of_parameters = self.parameters.iter().enumerate().map(|(index, it)| {
            let centre = it.family.map(family);
            let (value, slope) =
                surprise((at[index] - centre.map_or(0.0, |centre| at[centre])) / it.spread, it.freedom);
            let mut slopes = vec![0.0; at.len()];
            slopes[index] = slope / it.spread;
            centre.into_iter().for_each(|centre| slopes[centre] = -slope / it.spread);
            Residual { value, slopes }
        });
        let of_families = Family::ALL.map(|it| {
            let mut slopes = vec![0.0; at.len()];
            slopes[family(it)] = 1.0 / it.spread();
            Residual { value: at[family(it)] / it.spread(), slopes }
        });
        self.errors(at, softness).map(|error| loss.weigh(error)).chain(of_parameters).chain(of_families).collect()
    }

    fn spread(&self, unknown: usize) -> f64 {
        match self.parameters.get(unknown) {
            Some(parameter) => parameter.spread.hypot(parameter.family.map_or(0.0, Family::spread)).min(1.0),
            None => Family::ALL[unknown - self.parameters.len()].spread(),
        }
    }

    pub fn value(&self, at: &[f64]) -> f64 {
        self.residuals(at, self.loss, 0.0).iter().map(|residual| residual.value * residual.value).sum()
    }

    /// From `at` and from `scattered` other starts: the paths cost next to nothing to evaluate.
    pub fn minimum(&self, at: &[f64], scattered: usize) -> Vec<f64> {
        // Few rows leave more minima, and cost less.
        let others = (0..scattered * (100 / self.rows.len().max(1)).clamp(1, 3)).map(|attempt| {
            // Multiples of the golden ratio spread evenly, and are the same on every run.
            let offset =
                |index: usize| ((attempt * 101 + 1) as f64 * (index + 1) as f64 * 0.618_033_988_749_895).fract() - 0.5;
            at.iter().enumerate().map(|(index, at)| 0.5 * at + 4.0 * self.spread(index) * offset(index)).collect()
        });
        let starts: Vec<Vec<f64>> = [at.to_vec()].into_iter().chain(others).collect();
        let found = starts.into_par_iter().enumerate().map(|(attempt, mut at)| {
            let gentler = [self.loss.noisier().patient(), self.loss.patient(), self.loss.noisier()][attempt % 3];
            for (loss, softness) in [(gentler, 0.1), (self.loss, 0.005)].into_iter().skip(usize::from(scattered == 0)) {
                at = minimise(&at, 1e-6, |at| self.residuals(at, loss, softness));
            }
            at
        });
        let found: Vec<_> = found.chain([at.to_vec()]).map(|at| (self.value(&at), at)).collect();
        found.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, at)| at).unwrap_or_default()
    }
}
