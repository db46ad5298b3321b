//! Lines and markers against two axes.

use std::collections::HashSet;

use indexmap::IndexSet;
use plotters::style::RGBColor;

use super::Plot;
use super::axis::Axis;
use super::drawing::{Drawing, Pen, Point, pixel};
use super::font::Font;
use super::legend::Key;
use super::palette::{MUTED, colour};

/// Points that an axis cannot show (not finite, or not positive on a logarithmic one) are left out.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Chart {
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
    /// Draws y = x, and gives both axes the same range on the scale of `x`.
    pub diagonal: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Series {
    /// Series of one group share a colour, a marker shape and a legend entry. Colours go in order of appearance,
    /// and a group that is only dashed is a grey line of reference.
    pub group: String,
    /// What the style means, such as "measured". The legend explains each name once, unless it is empty.
    pub name: String,
    pub style: Style,
    pub points: Vec<(f64, f64)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Style {
    #[default]
    Line,
    Dashed,
    Markers,
    /// A bar between each two points, which share their x.
    Intervals,
}

/// Several charts in one image. A group has the same colour in all of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Panels {
    pub title: String,
    pub charts: Vec<Chart>,
    /// Groups that come first, and so keep their colours from plot to plot.
    pub leading: Vec<String>,
    /// Written below, such as what is left out.
    pub note: String,
}

type Groups<'a> = IndexSet<&'a str>;

impl Panels {
    pub fn new(title: impl Into<String>, charts: impl IntoIterator<Item = Chart>) -> Self {
        Self { title: title.into(), charts: charts.into_iter().collect(), ..Self::default() }
    }
}

impl Series {
    pub fn new(group: impl Into<String>, style: Style, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self { group: group.into(), name: String::new(), style, points: points.into_iter().collect() }
    }

    /// Bars from the low to the high end of a prediction, at each x.
    pub fn intervals(group: impl Into<String>, ends: impl IntoIterator<Item = (f64, [f64; 2])>) -> Option<Self> {
        let series = Self::new(group, Style::Intervals, ends.into_iter().flat_map(|(x, ends)| ends.map(|y| (x, y))));
        (!series.points.is_empty()).then(|| series.named("nine-in-ten interval"))
    }

    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }
}

impl Plot for Chart {
    fn draw(&self, width: f64) -> Drawing {
        let groups = self.groups().collect();
        let mut drawing = self.without_legend(width, &groups);
        self.add_legend(&mut drawing, &groups);
        drawing
    }
}

impl Plot for Panels {
    fn draw(&self, width: f64) -> Drawing {
        let leading = self.leading.iter().map(String::as_str);
        let groups: Groups = leading.chain(self.charts.iter().flat_map(Chart::groups)).collect();
        let keys = |chart| (Chart::group_keys(chart, &groups), Chart::style_keys(chart));
        let one_legend = self.charts.array_windows().all(|[a, b]| keys(a) == keys(b));
        let most_columns = if self.charts.len().is_multiple_of(3) || self.charts.len() > 4 { 3 } else { 2 };
        let columns = ((width / 280.0) as usize).min(most_columns).min(self.charts.len()).max(1);
        let panel_width = width / columns as f64;

        let mut drawing = Drawing::titled(&self.title, width);
        for row in self.charts.chunks(columns) {
            let top = drawing.height;
            for (column, chart) in row.iter().enumerate() {
                let mut panel = chart.without_legend(panel_width, &groups);
                if !one_legend {
                    chart.add_legend(&mut panel, &groups);
                }
                drawing.inset((column as f64 * panel_width, top), panel);
            }
        }
        if let Some(chart) = self.charts.first().filter(|_| one_legend) {
            chart.add_legend(&mut drawing, &groups);
        }
        drawing.paragraph(&self.note, Font::TICK);
        drawing
    }
}

impl Chart {
    fn groups(&self) -> impl Iterator<Item = &str> {
        self.series.iter().map(|series| series.group.as_str())
    }

    fn has(&self, group: &str, style: Style) -> bool {
        self.series.iter().any(|series| series.group == group && series.style == style)
    }

    fn colour(&self, group: &str, index: usize) -> RGBColor {
        if self.has(group, Style::Line) || self.has(group, Style::Markers) { colour(index) } else { MUTED }
    }

    fn without_legend(&self, width: f64, groups: &Groups) -> Drawing {
        let mut drawing = Drawing::titled(&self.title, width);
        let mut y_axis = self.y.clone();
        y_axis.scale = if self.diagonal { self.x.scale } else { self.y.scale };
        let can_show = |&(x, y): &Point| self.x.scale.can_show(x) && y_axis.scale.can_show(y);
        let all_points = self.series.iter().flat_map(|series| series.points.iter().copied());
        let mut points: Vec<Point> = all_points.filter(can_show).collect();
        if points.is_empty() {
            return drawing.excuse("No data to show");
        }
        if self.diagonal {
            points = points.iter().flat_map(|&(x, y)| [(x, y), (y, x)]).collect();
        }
        let height = (width * if self.diagonal { 0.75 } else { 0.55 }).clamp(200.0, 380.0).round();
        let frame = drawing.frame([&self.x, &y_axis], &points, height);
        if self.diagonal {
            let ((left, top), (right, bottom)) = (frame.top_left, frame.bottom_right);
            drawing.line([(left, bottom), (right, top)], Pen::dashed(MUTED, 1.0));
        }
        let place = |&point: &Point| frame.place(point);
        let (markers, lines): (Vec<_>, Vec<_>) = self.series.iter().partition(|series| series.style == Style::Markers);
        for series in lines.into_iter().chain(markers) {
            let index = groups.get_index_of(series.group.as_str()).unwrap_or_default();
            if series.style == Style::Intervals {
                let bars = series.points.as_chunks::<2>().0.iter().filter(|ends| ends.iter().all(can_show));
                let (bars, mut drawn) = (bars.map(|ends| ends.each_ref().map(place)), HashSet::new());
                bars.filter(|ends| drawn.insert(ends.map(pixel)))
                    .for_each(|ends| drawing.interval(ends, colour(index)));
                continue;
            }
            let mut points = series.points.clone();
            points.sort_by(|a, b| a.0.total_cmp(&b.0));
            for unbroken in points.split(|point| !can_show(point)) {
                self.add_points(&mut drawing, series, index, unbroken.iter().map(place).collect());
            }
        }
        drawing
    }

    fn add_points(&self, drawing: &mut Drawing, series: &Series, index: usize, points: Vec<Point>) {
        let radius = if drawing.width < 500.0 { 2.5 } else { 3.25 };
        let (mut marked, colour) = (points.clone(), self.colour(&series.group, index));
        if series.style != Style::Markers {
            // A line carries its group's shape, unless markers mean something of their own there.
            let plain = series.style == Style::Dashed || self.has(&series.group, Style::Markers);
            marked.retain(|_| !plain || points.len() == 1);
            marked.dedup_by(|next, kept| next.0 - kept.0 < 5.0 * radius);
            drawing.line(points, Pen { colour, width: 1.5, dashed: series.style == Style::Dashed });
        }
        let mut drawn = HashSet::new();
        for point in marked.into_iter().filter(|&point| drawn.insert(pixel(point))) {
            drawing.marker(point, radius, index, colour);
        }
    }

    fn add_legend(&self, drawing: &mut Drawing, groups: &Groups) {
        drawing.legend(&self.group_keys(groups));
        drawing.legend(&self.style_keys());
    }

    fn group_keys<'a>(&self, groups: &Groups<'a>) -> Vec<Key<'a>> {
        let key = |(index, &label): (usize, &&'a str)| {
            let [line, dashes, markers] = [Style::Line, Style::Dashed, Style::Markers].map(|it| self.has(label, it));
            let marker = (line || markers).then_some(index);
            Key { label, colour: self.colour(label, index), line, dashes, marker, ..Key::default() }
        };
        let keys = groups.iter().enumerate().map(key);
        keys.filter(|key| !key.label.is_empty() && (key.dashes || key.marker.is_some())).collect()
    }

    fn style_keys(&self) -> Vec<Key<'_>> {
        let named = self.series.iter().filter(|series| !series.name.is_empty() && series.name != series.group);
        let mut styles: IndexSet<_> = named.map(|series| (series.name.as_str(), series.style)).collect();
        styles.extend(self.diagonal.then_some(("y = x", Style::Dashed)));
        let key = |(label, style)| {
            let (line, dashes) = (style == Style::Line, style == Style::Dashed);
            let (marker, interval) = ((style == Style::Markers).then_some(0), style == Style::Intervals);
            Key { label, colour: MUTED, line, dashes, marker, interval, swatch: false }
        };
        styles.into_iter().map(key).collect()
    }
}
