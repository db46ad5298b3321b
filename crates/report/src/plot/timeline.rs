//! A Gantt chart.

use collsim_base::Time;
use indexmap::{IndexMap, IndexSet};
use plotters::style::text_anchor::HPos;

use super::Plot;
use super::axis::{Axis, Ruler, Scale};
use super::drawing::{Drawing, MARGIN};
use super::font::Font;
use super::legend::Key;
use super::palette::{colour, ink_on};
use crate::lanes::into_lanes;

/// Rows and categories go in order of appearance. Bars that overlap share their row's height.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Timeline {
    pub title: String,
    pub bars: Vec<Bar>,
    /// Categories that come first, and so keep their colours from plot to plot.
    pub leading: &'static [&'static str],
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bar {
    pub row: String,
    pub category: String,
    pub start: Time,
    pub end: Time,
}

impl Plot for Timeline {
    fn draw(&self, width: f64) -> Drawing {
        let mut drawing = Drawing::titled(&self.title, width);
        let mut rows: IndexMap<&str, Vec<&Bar>> = IndexMap::new();
        let mut categories = IndexSet::<&str>::from_iter(self.leading.iter().copied());
        for bar in self.bars.iter().filter(|bar| bar.start < bar.end) {
            rows.entry(&bar.row).or_default().push(bar);
            categories.insert(bar.category.as_str());
        }
        let Some(end) = rows.values().flatten().map(|bar| bar.end).max() else {
            return drawing.excuse("No data to show");
        };
        let axis = Axis::time("Time", Scale::Linear);
        let ruler = Ruler::fit(&axis, [end.us()]);

        let label_width = Font::TICK.widest(rows.keys()).min(0.3 * width);
        let (left, right) = (MARGIN + label_width + 6.0, width - 2.0 * MARGIN);
        let row_height = (720.0 / rows.len() as f64).min(28.0);
        drawing.grow(6.0);
        let top = drawing.grow(row_height * rows.len() as f64);
        drawing.axis_across(&ruler.ticks_across(right - left), &axis.caption, (left, right), top);

        // Snapping bars to half pixels bounds their number, and keeps each category's share of the ink.
        let x = |time: Time| left + (2.0 * ruler.fraction(time.us()) * (right - left)).round() / 2.0;
        let rows_per_label = (14.0 / row_height).ceil() as usize;
        for (row, (label, bars)) in rows.into_iter().enumerate() {
            let middle = top + (row as f64 + 0.5) * row_height;
            if row.is_multiple_of(rows_per_label) {
                drawing.text((left - 6.0, middle), &Font::TICK.shorten(label, label_width), Font::TICK, HPos::Right);
            }
            let lanes = into_lanes(bars, |bar| (bar.start, bar.end));
            let height = 0.8 * row_height / lanes.len() as f64;
            for (lane, bars) in lanes.iter().enumerate() {
                let y = middle - 0.4 * row_height + lane as f64 * height;
                for bar in bars {
                    let category = categories.get_index_of(bar.category.as_str()).unwrap_or_default();
                    add_bar(&mut drawing, (x(bar.start), x(bar.end)), (y, y + height), category);
                }
            }
        }
        drawing.legend(&Key::swatches(categories));
        drawing
    }
}

fn add_bar(drawing: &mut Drawing, (left, right): (f64, f64), (top, bottom): (f64, f64), category: usize) {
    let seam = if right - left >= 4.0 { 0.5 } else { 0.0 };
    if right > left {
        drawing.rectangle((left, top), (right - seam, bottom), colour(category));
    }
    if (right - left).min(bottom - top) >= 10.0 {
        drawing.marker(((left + right) / 2.0, (top + bottom) / 2.0), 2.25, category, ink_on(colour(category)));
    }
}
