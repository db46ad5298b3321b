//! What the engine has shown of a row: its critical paths.
//!
//! A path's time is a sum of terms, each in proportion to one parameter, and the row's time is that of its longest
//! path. So a few simulations give the time and all its derivatives far around the points where they were made.

use crate::calibrate::posterior::Residual;

/// The paths that a row keeps.
const KEPT: usize = 8;

#[derive(Clone, Debug, Default)]
pub(super) struct Path {
    /// Microseconds that no parameter moves.
    pub fixed: f64,
    /// A parameter, and its microseconds if it were at its start.
    pub terms: Vec<(usize, f64)>,
}

/// For each parameter, by what factor the time spent on it has grown, and the slope of that factor's logarithm.
pub(super) type Slowdowns = [(f64, f64)];

impl Path {
    fn time(&self, slowdowns: &Slowdowns) -> f64 {
        let moved: f64 = self.terms.iter().map(|&(parameter, time)| time * slowdowns[parameter].0).sum();
        (self.fixed + moved).max(1e-9)
    }

    fn is_like(&self, other: &Self) -> bool {
        let close = |(a, b): (&(usize, f64), &(usize, f64))| a.0 == b.0 && (a.1 / b.1 - 1.0).abs() < 0.01;
        self.terms.len() == other.terms.len() && self.terms.iter().zip(&other.terms).all(close)
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct CriticalPaths(Vec<Path>);

impl CriticalPaths {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_one_like(&self, path: &Path) -> bool {
        self.0.iter().any(|known| known.is_like(path))
    }

    /// Those that some path has time for.
    pub fn parameters(&self) -> impl Iterator<Item = usize> {
        self.0.iter().flat_map(|path| &path.terms).map(|term| term.0)
    }

    /// Adds the path that is critical at `slowdowns`.
    pub fn add(&mut self, path: Path, slowdowns: &Slowdowns) {
        // Under contention an old path can claim more than the truth; it is cut down to it.
        let truth = path.time(slowdowns);
        self.0.retain(|old| !old.is_like(&path));
        for old in &mut self.0 {
            let excess = (old.time(slowdowns) / truth).max(1.0);
            old.fixed /= excess;
            old.terms.iter_mut().for_each(|(_, time)| *time /= excess);
        }
        if self.0.len() == KEPT {
            self.0.remove(KEPT / 2);
        }
        self.0.push(path);
    }

    /// The logarithm of predicted over `measured`. `softness` rounds off the corner where two paths cross, so that a
    /// parameter feels a path that is about to become critical.
    pub fn residual(&self, measured: f64, slowdowns: &Slowdowns, softness: f64) -> Residual {
        let mut times = [0.0; KEPT];
        times.iter_mut().zip(&self.0).for_each(|(time, path)| *time = path.time(slowdowns));
        let longest = times.iter().copied().fold(1e-9, f64::max);
        let weights = times.map(|time| {
            if time == longest {
                1.0
            } else if time < longest * (1.0 - 8.0 * softness) {
                0.0
            } else {
                ((time / longest - 1.0) / softness).exp()
            }
        });
        let (total, mut gradient) = (weights.iter().sum::<f64>(), Vec::<(usize, f64)>::with_capacity(16));
        for ((path, weight), time) in self.0.iter().zip(weights).zip(times).filter(|((_, weight), _)| *weight > 0.0) {
            for &(parameter, term) in &path.terms {
                let (slowdown, slope) = slowdowns[parameter];
                let slope = weight / total * term * slowdown * slope / time;
                match gradient.iter_mut().find(|known| known.0 == parameter) {
                    Some(known) => known.1 += slope,
                    None => gradient.push((parameter, slope)),
                }
            }
        }
        Residual { value: (longest / measured).ln(), gradient }
    }
}
