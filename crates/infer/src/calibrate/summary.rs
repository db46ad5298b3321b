use collsim_base::{counted, quantile};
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
        let errors = Vec::from_iter(errors_pct.into_iter().map(f64::abs));
        let (count, at) = (errors.len(), |share: f64| quantile(errors.iter().copied(), share).unwrap_or(0.0));
        Self {
            count,
            mean_abs_error_pct: errors.iter().sum::<f64>() / count.max(1) as f64,
            median_abs_error_pct: f64::midpoint(at(0.5 - 1e-12), at(0.5)),
            max_abs_error_pct: at(1.0),
        }
    }
}

impl std::fmt::Display for Accuracy {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { count, mean_abs_error_pct: mean, median_abs_error_pct: median, max_abs_error_pct: max } = self;
        write!(f, "mean {mean:.2}%, median {median:.2}%, worst {max:.2}% on {count}", count = counted(count, "row"))
    }
}
