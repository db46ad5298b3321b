//! The grid, ticks and captions round a plot's data.

use plotters::style::text_anchor::HPos;

use super::axis::{Axis, Ruler, Tick};
use super::drawing::{Drawing, MARGIN, Pen, Point};
use super::font::Font;
use super::palette::{GRID, MUTED};

/// The area of a drawing that holds the data.
pub struct Frame<'a> {
    across: Ruler<'a>,
    up: Ruler<'a>,
    pub top_left: Point,
    pub bottom_right: Point,
}

impl Frame<'_> {
    pub fn place(&self, (x, y): Point) -> Point {
        let ((left, top), (right, bottom)) = (self.top_left, self.bottom_right);
        (left + self.across.fraction(x) * (right - left), bottom - self.up.fraction(y) * (bottom - top))
    }
}

impl Drawing {
    /// Adds two axes at the bottom, which hold all `points`.
    pub(super) fn frame<'a>(&mut self, [x, y]: [&'a Axis; 2], points: &[Point], height: f64) -> Frame<'a> {
        let across = Ruler::fit(x, points.iter().map(|point| point.0)).padded();
        let up = Ruler::fit(y, points.iter().map(|point| point.1)).padded();
        self.grow(2.0);
        self.paragraph(&y.caption, Font::LABEL);
        self.grow(8.0);
        let (top, ticks) = (self.grow(height), up.ticks_up(height));
        let left = MARGIN + Font::TICK.widest(ticks.iter().map(|tick| &tick.label)) + 6.0;
        let (right, bottom) = (self.width - 2.0 * MARGIN, top + height);
        for tick in ticks {
            let y = bottom - tick.fraction * height;
            self.line([(left, y), (right, y)], Pen::solid(GRID, 1.0));
            self.text((left - 6.0, y), &tick.label, Font::TICK, HPos::Right);
        }
        self.axis_across(&across.ticks_across(right - left), &x.caption, (left, right), top);
        self.line([(left, top), (left, bottom)], Pen::solid(MUTED, 1.0));
        Frame { across, up, top_left: (left, top), bottom_right: (right, bottom) }
    }

    /// Adds a horizontal axis at the bottom, with grid lines that reach up to `top`.
    pub(super) fn axis_across(&mut self, ticks: &[Tick], caption: &str, (left, right): (f64, f64), top: f64) {
        let y = self.grow(46.0);
        for tick in ticks {
            let x = left + tick.fraction * (right - left);
            self.line([(x, top), (x, y)], Pen::solid(GRID, 1.0));
            self.line([(x, y), (x, y + 4.0)], Pen::solid(MUTED, 1.0));
            let reach = Font::TICK.width(&tick.label) / 2.0 + 1.0;
            self.text((x.max(reach).min(self.width - reach), y + 13.0), &tick.label, Font::TICK, HPos::Center);
        }
        self.line([(left, y), (right, y)], Pen::solid(MUTED, 1.0));
        let middle = (left + right) / 2.0;
        let caption = Font::LABEL.shorten(caption, 2.0 * (middle.min(self.width - middle) - MARGIN));
        self.text((middle, y + 31.0), &caption, Font::LABEL, HPos::Center);
    }
}
