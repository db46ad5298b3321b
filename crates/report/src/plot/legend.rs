use plotters::style::RGBColor;
use plotters::style::text_anchor::HPos;

use super::drawing::{Drawing, MARGIN, Pen};
use super::font::Font;
use super::palette::{colour, ink_on};

const SAMPLE_WIDTH: f64 = 24.0;
const ROW_HEIGHT: f64 = 19.0;

/// An entry of a legend: a sample and what it means.
#[derive(Clone, Default, PartialEq)]
pub struct Key<'a> {
    pub label: &'a str,
    pub colour: RGBColor,
    pub swatch: bool,
    pub line: bool,
    pub dashes: bool,
    pub interval: bool,
    /// The index of the marker's shape.
    pub marker: Option<usize>,
}

impl<'a> Key<'a> {
    pub fn marker(label: &'a str, shape: usize, colour: RGBColor) -> Self {
        Self { label, colour, marker: Some(shape), ..Self::default() }
    }

    /// The keys of categories that fill areas.
    pub fn swatches(categories: impl IntoIterator<Item = &'a str>) -> Vec<Self> {
        let key = |(index, label)| Self { swatch: true, ..Self::marker(label, index, colour(index)) };
        categories.into_iter().enumerate().map(key).collect()
    }
}

impl Drawing {
    /// Adds `keys` at the bottom, in as many columns as fit.
    pub(super) fn legend(&mut self, keys: &[Key]) {
        let (indent, gap) = (SAMPLE_WIDTH + 6.0, 16.0);
        let room = self.width - 2.0 * MARGIN;
        let label_width = Font::LABEL.widest(keys.iter().map(|key| key.label)).min(room - indent);
        let column_width = indent + label_width + gap;
        for row in keys.chunks((((room + gap) / column_width) as usize).max(1)) {
            let y = self.grow(ROW_HEIGHT) + ROW_HEIGHT / 2.0;
            for (column, key) in row.iter().enumerate() {
                let left = MARGIN + column as f64 * column_width;
                self.sample(key, left, y);
                self.text((left + indent, y), &Font::LABEL.shorten(key.label, label_width), Font::LABEL, HPos::Left);
            }
        }
    }

    fn sample(&mut self, key: &Key, left: f64, y: f64) {
        let right = left + SAMPLE_WIDTH;
        if key.swatch {
            self.rectangle((left, y - 7.0), (right, y + 7.0), key.colour);
        }
        if key.line || key.dashes {
            self.line([(left, y), (right, y)], Pen { colour: key.colour, width: 1.75, dashed: !key.line });
        }
        if key.interval {
            self.interval([y - 6.0, y + 6.0].map(|y| ((left + right) / 2.0, y)), key.colour);
        }
        if let Some(shape) = key.marker {
            let colour = if key.swatch { ink_on(key.colour) } else { key.colour };
            self.marker(((left + right) / 2.0, y), 3.5, shape, colour);
        }
    }
}
