//! Time and bandwidth against size.

use collsim_report::{Axis, Chart, Panels, Scale, Series, Style};
use collsim_sim::Row;
use collsim_units::Micros;
use indexmap::IndexMap;

pub(crate) fn time_axis() -> Axis {
    Axis::new("Time", "µs", Scale::Log)
}

pub(crate) fn bandwidth_axis() -> Axis {
    Axis::new("Bus bandwidth", "GB/s", Scale::Linear)
}

pub(crate) fn against_size(title: impl Into<String>, y: Axis, series: Vec<Series>) -> Chart {
    Chart { title: title.into(), x: Axis::new("Size", "", Scale::Bytes), y, series, diagonal: false }
}

/// A curve for each algorithm among `rows`, each of which comes with its lower bound.
pub fn curves(title: String, rows: &[(&Row, Micros)]) -> Panels {
    let series = |value: fn(&Row) -> f64| {
        let mut points: IndexMap<&str, Vec<_>> = IndexMap::new();
        for (row, _) in rows {
            points.entry(&row.requested).or_default().push((row.size_bytes as f64, value(row)));
        }
        points.into_iter().map(|(name, points)| Series::new(name, Style::Line, points)).collect::<Vec<_>>()
    };
    // A switch that reduces lowers the bound of the algorithms that can use it.
    let least_bound = |rivals: &[(&Row, Micros)]| {
        (rivals[0].0.size_bytes as f64, rivals.iter().map(|(_, bound)| bound.0).fold(f64::INFINITY, f64::min))
    };
    let bounds = rows.chunk_by(|a, b| a.0.size_bytes == b.0.size_bytes).map(least_bound);
    let mut times = series(|row| row.time_us.0);
    times.push(Series::new("lower bound", Style::Dashed, bounds));
    let charts =
        vec![against_size("", time_axis(), times), against_size("", bandwidth_axis(), series(|row| row.busbw_gb_s))];
    Panels { title, charts }
}
