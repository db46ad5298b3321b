//! Shapes at their places, in CSS pixels from the top left.

use collsim_base::printable;
use plotters::style::RGBColor;
use plotters::style::text_anchor::HPos;
use serde::Serialize;

use super::font::Font;
use super::palette::marker_corners;

pub type Point = (f64, f64);

/// Where a [`PlotLink`](super::PlotLink) is drawn.
#[derive(Clone, Debug, Serialize)]
pub struct Hotspot {
    pub(super) name: String,
    pub(super) key: String,
    pub(super) load: f64,
    pub(super) points: Vec<Point>,
}

/// Blank space at the edges.
pub const MARGIN: f64 = 10.0;

/// A picture of fixed width that grows downwards.
pub struct Drawing {
    pub(super) width: f64,
    pub(super) height: f64,
    pub(super) shapes: Vec<Shape>,
    pub(super) title: String,
    pub(super) hotspots: Vec<Hotspot>,
}

pub enum Shape {
    Rectangle { from: Point, to: Point, colour: RGBColor },
    Circle { centre: Point, radius: f64, colour: RGBColor },
    Polygon { corners: Vec<Point>, colour: RGBColor },
    Line { points: Vec<Point>, pen: Pen },
    Text { at: Point, text: String, font: Font, align: HPos },
    Inset { at: Point, shapes: Vec<Shape> },
}

#[derive(Clone, Copy)]
pub struct Pen {
    pub colour: RGBColor,
    pub width: f64,
    pub dashed: bool,
}

impl Pen {
    pub const fn solid(colour: RGBColor, width: f64) -> Self {
        Self { colour, width, dashed: false }
    }

    pub const fn dashed(colour: RGBColor, width: f64) -> Self {
        Self { colour, width, dashed: true }
    }
}

impl Drawing {
    pub(super) fn titled(title: &str, width: f64) -> Self {
        let mut drawing = Self { width, height: MARGIN, shapes: Vec::new(), title: title.into(), hotspots: Vec::new() };
        drawing.paragraph(title, Font::TITLE);
        drawing
    }

    /// An empty one of the same size, to be laid over it.
    pub(super) fn layer(&self) -> Self {
        Self { height: self.height, ..Self::titled("", self.width) }
    }

    /// Adds `height` at the bottom and returns where it starts.
    pub(super) fn grow(&mut self, height: f64) -> f64 {
        let top = self.height;
        self.height += height;
        top
    }

    /// Adds wrapped text at the bottom.
    pub(super) fn paragraph(&mut self, text: &str, font: Font) {
        for line in font.wrap(text, self.width - 2.0 * MARGIN) {
            let top = self.grow(1.5 * font.size);
            self.text((MARGIN, top + 0.75 * font.size), &line, font, HPos::Left);
        }
    }

    /// Ends a plot that has nothing to show by saying why.
    pub(super) fn excuse(mut self, reason: &str) -> Self {
        self.paragraph(reason, Font::TICK);
        self
    }

    pub(super) fn inset(&mut self, at: Point, inset: Self) {
        self.height = self.height.max(at.1 + inset.height);
        self.shapes.push(Shape::Inset { at, shapes: inset.shapes });
    }

    pub(super) fn rectangle(&mut self, from: Point, to: Point, colour: RGBColor) {
        self.shapes.push(Shape::Rectangle { from, to, colour });
    }

    pub(super) fn circle(&mut self, centre: Point, radius: f64, colour: RGBColor) {
        self.shapes.push(Shape::Circle { centre, radius, colour });
    }

    pub(super) fn line(&mut self, points: impl Into<Vec<Point>>, pen: Pen) {
        self.shapes.push(Shape::Line { points: points.into(), pen });
    }

    /// A thin bar with caps.
    pub(super) fn interval(&mut self, ends: [Point; 2], colour: RGBColor) {
        let pen = Pen::solid(colour, 0.75);
        self.line(ends, pen);
        ends.into_iter().for_each(|(x, y)| self.line([(x - 2.0, y), (x + 2.0, y)], pen));
    }

    /// One line of text, centred vertically on `at`.
    pub(super) fn text(&mut self, at: Point, text: &str, font: Font, align: HPos) {
        self.shapes.push(Shape::Text { at, text: printable(text), font, align });
    }

    /// The marker shape of the category at `index`.
    pub(super) fn marker(&mut self, centre: Point, radius: f64, index: usize, colour: RGBColor) {
        let place = |(x, y): Point| (centre.0 + radius * x, centre.1 + radius * y);
        match marker_corners(index).into_iter().map(place).collect::<Vec<_>>() {
            corners if corners.is_empty() => self.circle(centre, radius, colour),
            corners => self.shapes.push(Shape::Polygon { corners, colour }),
        }
    }
}

/// Of like marks on one pixel only the first is drawn, so that a million rows give a plot that still opens.
pub fn pixel((x, y): Point) -> (i32, i32) {
    (x as i32, y as i32)
}

pub fn distance(a: Point, b: Point) -> f64 {
    (a.0 - b.0).hypot(a.1 - b.1)
}
