//! What the data cannot determine, read from the covariance of the fitted parameters.

use super::descent::Descent;
use crate::least_squares::covariance;

/// A parameter counts as determined if its standard deviation is below this share of its value.
const DETERMINED: f64 = 0.25;
/// Two parameters that are correlated more than this stand in for each other.
const CONFOUNDED: f64 = 0.7;

/// For each parameter whether it is determined, and sentences on those that are not.
pub(super) fn doubts(descent: &Descent) -> (Vec<bool>, Vec<String>) {
    let (parameters, count) = (&descent.parameters, descent.parameters.len());
    let Some(covariance) = covariance(&descent.residuals(&descent.at, descent.loss(), 0.005), count) else {
        return (vec![false; count], Vec::new());
    };
    let deviation = |it: usize| covariance[it][it].sqrt();
    let is_determined = |it: usize| {
        let in_time = deviation(it) * parameters[it].slowdown(descent.at[it]).1.abs();
        in_time < DETERMINED && deviation(it) < 0.7 * parameters[it].spread
    };
    let (mut sentences, mut alone, mut told) = (Vec::new(), Vec::new(), vec![false; count]);
    for it in (0..count).filter(|&it| !is_determined(it)) {
        let confounded =
            |&other: &usize| other != it && covariance[it][other].abs() > CONFOUNDED * deviation(it) * deviation(other);
        let others: Vec<_> = (0..count).filter(confounded).collect();
        if others.is_empty() {
            alone.push(parameters[it].key.as_str());
        } else if !told[it] {
            others.iter().for_each(|&other| told[other] = true);
            let keys: Vec<_> = others.iter().map(|&other| parameters[other].key.as_str()).collect();
            sentences.push(format!("the data cannot tell {} from {}", parameters[it].key, keys.join(" and ")));
        }
    }
    sentences.extend((!alone.is_empty()).then(|| format!("the data says little of {}", alone.join(", "))));
    ((0..count).map(is_determined).collect(), sentences)
}
