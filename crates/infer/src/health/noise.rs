//! How much measurements scatter, where some of them are faulty.

/// The standard deviation, from the first quartile of the distances between values (Rousseeuw and Croux, 1993). It holds
/// even if half of them are a second cluster.
pub fn deviation(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    let within = |distance: f64| {
        let near = |(at, &value): (usize, &f64)| at - values[..at].partition_point(|&other| other < value - distance);
        values.iter().enumerate().map(near).sum::<usize>()
    };
    let (half, mut range) = (values.len() / 2 + 1, [0.0, 1.0_f64]);
    for _ in 0..20 {
        let middle = range[0].midpoint(range[1]);
        range[usize::from(within(middle) >= half * (half - 1) / 2)] = middle;
    }
    2.2219 * range[1]
}

/// The logarithm that stands for a missing `share`.
pub fn drop_of(share: f64) -> f64 {
    -(1.0 - share).ln()
}
