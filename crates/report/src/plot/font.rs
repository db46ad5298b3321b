//! Text styles, and fitting text into a width.

use std::sync::Once;

use plotters::style::{FontDesc, FontStyle, RGBColor, register_font};

use super::palette::{INK, MUTED};

/// An SVG viewer without the embedded font falls back to one that is no wider.
const FAMILY: &str = "DejaVu Sans, Verdana, sans-serif";

/// The rasterizer sizes a font by its line height, which is this many ems.
pub const LINE_HEIGHT: f64 = 1.164;

#[derive(Clone, Copy, Debug)]
pub struct Font {
    /// Pixels to the em.
    pub size: f64,
    pub bold: bool,
    pub colour: RGBColor,
}

impl Font {
    pub const TITLE: Self = Self { size: 14.0, bold: true, colour: INK };
    pub const LABEL: Self = Self { size: 12.0, bold: false, colour: INK };
    pub const TICK: Self = Self { size: 11.0, bold: false, colour: MUTED };

    /// This font in plotters' terms, which has `units_per_em` to each of our pixels of size.
    pub fn face(self, units_per_em: f64) -> FontDesc<'static> {
        static REGISTER: Once = Once::new();
        REGISTER.call_once(|| {
            // A font that did not register is reported when text is painted.
            register_font(FAMILY, FontStyle::Normal, dejavu::sans::regular()).ok();
            register_font(FAMILY, FontStyle::Bold, dejavu::sans::bold()).ok();
        });
        let style = if self.bold { FontStyle::Bold } else { FontStyle::Normal };
        FontDesc::new(FAMILY.into(), self.size * units_per_em, style)
    }

    pub fn width(self, text: &str) -> f64 {
        self.face(LINE_HEIGHT).box_size(text).map_or(0.0, |(width, _)| f64::from(width) + 1.0)
    }

    pub fn widest(self, texts: impl IntoIterator<Item = impl AsRef<str>>) -> f64 {
        texts.into_iter().map(|text| self.width(text.as_ref())).fold(0.0, f64::max)
    }

    /// Cuts from the middle, since similar names tend to differ at an end.
    pub fn shorten(self, text: &str, width: f64) -> String {
        if self.width(text) <= width {
            return text.into();
        }
        let letters: Vec<char> = text.chars().collect();
        let keeping = |end: usize| letters[..end].iter().chain(&['…']).chain(&letters[letters.len() - end..]).collect();
        let attempts = (0..letters.len().div_ceil(2)).map(keeping);
        attempts.take_while(|attempt: &String| self.width(attempt) <= width).last().unwrap_or_default()
    }

    pub fn wrap(self, text: &str, width: f64) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        for word in text.split_whitespace() {
            match lines.last_mut() {
                Some(line) if self.width(&format!("{line} {word}")) <= width => line.extend([" ", word]),
                _ => lines.push(self.shorten(word, width)),
            }
        }
        lines
    }
}
