//! Paints a drawing with plotters.

use std::fmt::Display;
use std::io::Cursor;

use collsim_base::{Error, Result};
use image::{ImageFormat, RgbImage, imageops};
use plotters::coord::Shift;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{Pos, VPos};

use super::WIDTH;
use super::drawing::{Drawing, MARGIN, Point, Shape};
use super::font::LINE_HEIGHT;
use super::palette::PAPER;

/// Plotters takes whole coordinates and does not smooth edges, so it paints at this many times the size.
const ZOOM: f64 = 4.0;

/// A very tall PNG gets a lower zoom, so that it fits in memory.
const MOST_PIXELS: f64 = 50e6;

/// The two backends size and place text differently.
struct Painter {
    zoom: f64,
    font_units_per_em: f64,
    /// From a text's top anchor down to its baseline.
    baseline_ems: f64,
}

impl Drawing {
    pub(crate) fn svg(&self) -> Result<String> {
        let painter = Painter { zoom: ZOOM, font_units_per_em: 1.24, baseline_ems: 0.76 };
        let mut svg = String::new();
        painter.paint(self, SVGBackend::with_string(&mut svg, self.size(ZOOM)))?;
        let size = |(width, height)| format!(r#"width="{width}" height="{height}""#);
        Ok(svg.replacen(&size(self.size(ZOOM)), &size(self.size(1.0)), 1))
    }

    pub(crate) fn png(&self) -> Result<Vec<u8>> {
        let zoom = ZOOM.min((MOST_PIXELS / (self.width * self.height)).sqrt());
        let painter = Painter { zoom, font_units_per_em: LINE_HEIGHT, baseline_ems: LINE_HEIGHT / 2.0 };
        let (width, height) = self.size(zoom);
        let mut image = RgbImage::new(width, height);
        painter.paint(self, BitMapBackend::with_buffer(&mut image, (width, height)))?;
        let mut png = Cursor::new(Vec::new());
        imageops::thumbnail(&image, width / 2, height / 2).write_to(&mut png, ImageFormat::Png).map_err(failure)?;
        Ok(png.into_inner())
    }

    pub(super) fn size(&self, zoom: f64) -> (u32, u32) {
        ((self.width * zoom) as u32, ((self.height + MARGIN).ceil() * zoom) as u32)
    }
}

/// Whether a file that starts with `head` is a plot of collsim's. It has this width, and none of the metadata that
/// other programs add.
pub(crate) fn is_painted(head: &[u8]) -> bool {
    let Some(png) = head.strip_prefix(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR") else {
        let (text, view) = (String::from_utf8_lossy(head), format!(r#" viewBox="0 0 {} "#, WIDTH * ZOOM));
        return text.starts_with(&format!(r#"<svg width="{WIDTH}" "#)) && text.contains(&view);
    };
    let [width, height, ..] = png.as_chunks().0 else { return false };
    let [width, height] = [width, height].map(|side| 2.0 * f64::from(u32::from_be_bytes(*side)));
    let is_reduced = width < WIDTH * ZOOM && (width * height / MOST_PIXELS - 1.0).abs() < 0.02;
    (width == WIDTH * ZOOM || is_reduced) && png.get(8..10) == Some(&[8, 2]) && png.get(21..25) == Some(b"IDAT")
}

impl Painter {
    fn paint(&self, drawing: &Drawing, backend: impl DrawingBackend) -> Result<()> {
        let area = backend.into_drawing_area();
        area.fill(&PAPER).map_err(failure)?;
        drawing.shapes.iter().try_for_each(|shape| self.shape(&area, (0.0, 0.0), shape))?;
        area.present().map_err(failure)
    }

    fn shape(&self, area: &DrawingArea<impl DrawingBackend, Shift>, origin: Point, shape: &Shape) -> Result<()> {
        let length = |length: f64| (length * self.zoom).round() as i32;
        let place = |&(x, y): &Point| (length(origin.0 + x), length(origin.1 + y));
        let painted = match shape {
            Shape::Rectangle { from, to, colour } => {
                area.draw(&Rectangle::new([place(from), place(to)], colour.filled()))
            }
            Shape::Circle { centre, radius, colour } => {
                area.draw(&Circle::new(place(centre), length(*radius), colour.filled()))
            }
            Shape::Polygon { corners, colour } => {
                area.draw(&Polygon::new(corners.iter().map(place).collect::<Vec<_>>(), colour))
            }
            Shape::Line { points, pen } => {
                let mut points: Vec<_> = points.iter().map(place).collect();
                points.dedup();
                let style = pen.colour.stroke_width(length(pen.width).max(1) as u32);
                match points.len() {
                    0 | 1 => Ok(()),
                    _ if pen.dashed => {
                        area.draw(&DashedPathElement::new(points, length(5.0).max(1), length(3.5).max(1), style))
                    }
                    _ => area.draw(&PathElement::new(points, style)),
                }
            }
            Shape::Text { at, text, font, align } => {
                let face = font.face(self.font_units_per_em * self.zoom);
                let half_a_capital_ems = 0.36;
                let top = at.1 + (half_a_capital_ems - self.baseline_ems) * font.size;
                area.draw_text(text, &face.color(&font.colour).pos(Pos::new(*align, VPos::Top)), place(&(at.0, top)))
            }
            Shape::Inset { at, shapes } => {
                return shapes.iter().try_for_each(|shape| self.shape(area, (origin.0 + at.0, origin.1 + at.1), shape));
            }
        };
        painted.map_err(failure)
    }
}

fn failure(cause: impl Display) -> Error {
    Error::new(format!("cannot draw a plot: {cause}"))
}
