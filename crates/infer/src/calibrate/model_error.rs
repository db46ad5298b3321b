//! How wrong the model itself may be beyond a calibration's data.

use std::collections::BTreeMap;

use collsim_base::median;

use crate::calibrate::Comparison;

/// On a real machine, as a standard deviation of the logarithm of time. `validation/unseen_machines.py` learns it.
const USUAL: f64 = 0.13;
/// A fit to such a machine leaves errors that neighbouring sizes have in common, or one that is too large for noise.
/// Either sign counts in full from these sizes on.
const SHARED_ERROR: f64 = 0.02;
const STRAY_ERROR: f64 = 0.08;
/// Noise seldom exceeds so many times its median size.
const MOST_NOISE: f64 = 6.0;
/// To show that there is neither takes so many pairs of sizes, and even then this share of the usual error stays.
const FEWEST_PAIRS: usize = 30;
const LEAST_SHARE: f64 = 0.2;

/// The usual one, unless the fit leaves nothing but noise in the rows that it has `seen`, as where they are simulated.
pub(super) fn model_error(seen: &[Comparison]) -> f64 {
    let error = |row: &Comparison| (row.error_pct / 100.0).ln_1p();
    let mut curves = BTreeMap::<_, BTreeMap<u64, f64>>::new();
    for row in seen {
        let curve = (row.collective, row.ranks, row.nodes, &row.algorithm, &row.protocol, &row.topology);
        curves.entry(curve).or_default().insert(row.size_bytes, error(row));
    }
    let pairs = curves.values().flat_map(|errors| errors.values().zip(errors.values().skip(1)));
    let products = Vec::from_iter(pairs.map(|(one, next)| one * next));
    if products.len() < FEWEST_PAIRS {
        return USUAL;
    }
    let standard_error = products.iter().map(|it| it * it).sum::<f64>().sqrt();
    let shared = ((products.iter().sum::<f64>() + standard_error).max(0.0) / products.len() as f64).sqrt();
    let sizes = seen.iter().map(|row| error(row).abs());
    let stray = sizes.clone().fold(0.0, f64::max) - MOST_NOISE * median(sizes).unwrap_or(0.0);
    let share = (shared / SHARED_ERROR).max(stray / STRAY_ERROR).clamp(LEAST_SHARE, 1.0);
    (USUAL * share * 1e3).round() / 1e3
}
