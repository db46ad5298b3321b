use serde::Serialize;

/// Absolute errors over some rows, in % of what was measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Accuracy {
    pub count: usize,
    pub mean_abs_error_pct: f64,
    pub median_abs_error_pct: f64,
    pub max_abs_error_pct: f64,
}

impl Accuracy {
    #[doc(hidden)]
    pub fn of(errors_pct: impl IntoIterator<Item = f64>) -> Self {
        let mut errors: Vec<f64> = errors_pct.into_iter().map(f64::abs).collect();
        errors.sort_by(f64::total_cmp);
        let (count, Some(&max)) = (errors.len(), errors.last()) else { return Self::default() };
        Self {
            count,
            mean_abs_error_pct: errors.iter().sum::<f64>() / count as f64,
            median_abs_error_pct: (errors[(count - 1) / 2] + errors[count / 2]) / 2.0,
            max_abs_error_pct: max,
        }
    }
}

impl std::fmt::Display for Accuracy {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { count, mean_abs_error_pct: mean, median_abs_error_pct: median, max_abs_error_pct: max } = self;
        write!(f, "mean {mean:.2}%, median {median:.2}%, worst {max:.2}% on {count} rows")
    }
}
