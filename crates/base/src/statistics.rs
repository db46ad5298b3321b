use crate::Micros;

/// The least of the `values` that more than `share` of them do not exceed; `None` of none.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> Option<f64> {
    let mut values = Vec::from_iter(values);
    let place = ((values.len() as f64 * share) as usize).min(values.len().checked_sub(1)?);
    Some(*values.select_nth_unstable_by(place, f64::total_cmp).1)
}

/// The upper one of an even number.
pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    quantile(values, 0.5)
}

/// The least and the greatest; of no `values`, the defaults.
pub fn min_max<T: Ord + Default>(values: impl Iterator<Item = T> + Clone) -> [T; 2] {
    [values.clone().min(), values.max()].map(Option::unwrap_or_default)
}

/// Positive where the prediction is too slow.
pub fn error_pct(predicted: Micros, measured: Micros) -> f64 {
    100.0 * (predicted.0 / measured.0 - 1.0)
}

/// `None` of no `answers`.
pub fn percent_true(answers: impl IntoIterator<Item = bool>) -> Option<f64> {
    let (yes, all) = answers.into_iter().fold((0.0, 0.0), |(yes, all), answer| (yes + f64::from(answer), all + 1.0));
    (all > 0.0).then(|| 100.0 * yes / all)
}
