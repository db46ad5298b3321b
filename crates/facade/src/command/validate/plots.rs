//! Plots of what was measured against what is predicted.

use std::collections::BTreeMap;

use collsim_base::counted;
use collsim_infer::calibrate::Comparison;
use collsim_report::{Axis, Chart, Panels, Scale, Series, Style};

use crate::command::validate::timings::Validation;

pub fn scatter(validations: &[Validation]) -> Chart {
    let series = |it: &Validation| {
        Series::new(it.system.name(), Style::Markers, it.rows.iter().map(|row| (row.time_us.0, row.predicted_us.0)))
    };
    let axis = |name: &str| Axis::time(name, Scale::Log);
    measured_against_predicted("Measured against predicted time".into(), axis, validations.iter().map(series).collect())
}

/// Time against size: a chart for each collective, and a curve for each way of running it.
pub fn curves(Validation { system, rows, .. }: &Validation) -> Panels {
    let mut groups = BTreeMap::<_, BTreeMap<_, Vec<&Comparison>>>::new();
    for row in rows {
        let forced = [&row.algorithm, &row.protocol].into_iter().chain(&row.topology).filter(|name| *name != "auto");
        let label = forced.fold(counted(row.ranks, "rank"), |label, name| format!("{label}, {name}"));
        groups.entry(row.collective).or_default().entry((row.ranks, label)).or_default().push(row);
    }
    let pair = |((_, label), mut rows): ((_, String), Vec<&Comparison>)| {
        rows.sort_by_key(|row| row.size_bytes);
        let marks = rows.iter().map(|row| (row.size_bytes as f64, row.time_us.0));
        // Rows that differ in their channels share a size, and one line cannot pass through them all.
        let line = rows.iter().filter(|row| row.channels.is_none());
        let line = line.map(|row| (row.size_bytes as f64, row.predicted_us.0));
        let ends =
            |row: &&Comparison| Some((row.size_bytes as f64, [row.predicted_low_us?.0, row.predicted_high_us?.0]));
        let measured = Series::new(&label, Style::Markers, marks).named("measured");
        let predicted = Series::new(&label, Style::Line, line).named("predicted");
        [measured, predicted].into_iter().chain(Series::intervals(&label, rows.iter().filter_map(ends)))
    };
    let charts = groups.into_iter().map(|(collective, curves)| Chart {
        title: collective.to_string(),
        x: Axis::new("size", "", Scale::Bytes),
        y: Axis::time("time", Scale::Log),
        series: curves.into_iter().flat_map(pair).collect(),
        diagonal: false,
    });
    Panels::new(format!("{}: measured and predicted", system.name()), charts)
}

/// Of `series` in seconds, if there are any.
pub fn steps_scatter(what: &str, series: impl Iterator<Item = Series>) -> Option<Chart> {
    let axis = |name: &str| Axis::new(name, "s", Scale::Log);
    let chart = measured_against_predicted(format!("{what}: measured against predicted"), axis, series.collect());
    (!chart.series.is_empty()).then_some(chart)
}

fn measured_against_predicted(title: String, axis: fn(&str) -> Axis, series: Vec<Series>) -> Chart {
    let [x, y] = ["measured", "predicted"].map(axis);
    Chart { title, x, y, series, diagonal: true }
}
