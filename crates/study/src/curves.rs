//! Time and bandwidth against size.

use collsim_base::Micros;
use collsim_report::{Axis, Chart, Panels, Scale, Series, Style};
use collsim_sim::{CallRow, JudgedRow};
use indexmap::IndexMap;

pub(crate) fn time_axis() -> Axis {
    Axis::time("Time", Scale::Log)
}

pub(crate) fn bandwidth_axis() -> Axis {
    Axis::new("Bus bandwidth", "GB/s", Scale::Linear)
}

pub(crate) fn against_size(title: impl Into<String>, y: Axis, series: Vec<Series>) -> Chart {
    Chart { title: title.into(), x: Axis::new("Size", "", Scale::Bytes), y, series, diagonal: false }
}

/// The intervals of more curves than this would hide each other.
pub(crate) const MOST_WITH_INTERVALS: usize = 6;

/// A curve for each algorithm among `rows`.
pub fn curves(title: String, rows: &[&JudgedRow]) -> Panels {
    let size = |it: &JudgedRow| it.row.size_bytes as f64;
    let mut curves: IndexMap<&str, Vec<&JudgedRow>> = IndexMap::new();
    rows.iter().for_each(|it| curves.entry(&it.row.requested).or_default().push(it));
    let series = |value: fn(&CallRow, Micros) -> f64| {
        let of_curve = |(&name, rows): (&&str, &Vec<&JudgedRow>)| {
            let line = Series::new(name, Style::Line, rows.iter().map(|it| (size(it), value(&it.row, it.row.time_us))));
            let ends =
                |it: &&JudgedRow| Some((size(it), [it.time_low_us?, it.time_high_us?].map(|end| value(&it.row, end))));
            let intervals = Series::intervals(name, rows.iter().filter_map(ends));
            [line].into_iter().chain(intervals.filter(|_| curves.len() <= MOST_WITH_INTERVALS))
        };
        curves.iter().flat_map(of_curve).collect::<Vec<_>>()
    };
    let least_bound = |rivals: &[&JudgedRow]| rivals.iter().map(|it| it.bound_us.0).fold(f64::INFINITY, f64::min);
    let bounds = rows.chunk_by(|a, b| size(a) == size(b)).map(|rivals| (size(rivals[0]), least_bound(rivals)));
    let mut times = series(|_, time| time.0);
    times.push(Series::new("lower bound", Style::Dashed, bounds));
    let bandwidths = series(|row, time| row.busbw_gb_s * row.time_us.0 / time.0);
    Panels::new(title, [against_size("", time_axis(), times), against_size("", bandwidth_axis(), bandwidths)])
}
