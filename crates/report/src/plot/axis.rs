//! Axes: their range, and ticks whose labels do not collide.

use collsim_base::{Bytes, rounded};
use plotters::style::text_anchor::HPos;

use super::drawing::{Drawing, MARGIN, Pen};
use super::font::Font;
use super::palette::{GRID, MUTED};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Axis {
    pub label: String,
    /// Shown in brackets after the label, unless empty.
    pub unit: String,
    pub scale: Scale,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scale {
    /// Always includes zero.
    #[default]
    Linear,
    /// Linear over the data's own range, so that a few percent show.
    Close,
    /// Logarithmic, with ticks at powers of ten.
    Log,
    /// Logarithmic, with ticks such as `1 KiB`.
    Bytes,
    /// Logarithmic, with ticks at the data's own values if they fit. For numbers of nodes or ranks.
    Count,
}

impl Axis {
    pub fn new(label: impl Into<String>, unit: impl Into<String>, scale: Scale) -> Self {
        Self { label: label.into(), unit: unit.into(), scale }
    }

    pub(super) fn caption(&self) -> String {
        if self.unit.is_empty() { self.label.clone() } else { format!("{} ({})", self.label, self.unit) }
    }
}

/// Magnitudes are held within this factor of one, so that no arithmetic on them overflows.
const EXTREME: f64 = 1e100;

impl Scale {
    pub(super) fn can_show(self, value: f64) -> bool {
        value.abs() < EXTREME && (matches!(self, Self::Linear | Self::Close) || value > 1.0 / EXTREME)
    }

    fn label(self, value: f64) -> String {
        match self {
            Self::Bytes if (1.0..u64::MAX as f64).contains(&value) => Bytes(value as u64).to_string(),
            _ if value == 0.0 || (1e-4..1e9).contains(&value.abs()) => {
                rounded(value).parse().unwrap_or(value).to_string()
            }
            _ => format!("{:e}", rounded(value).parse().unwrap_or(value)),
        }
    }
}

/// A scale fitted to data.
pub struct Ruler {
    scale: Scale,
    low: f64,
    high: f64,
    /// Ascending and distinct.
    values: Vec<f64>,
}

pub struct Tick {
    /// Along the axis, from 0 to 1.
    pub fraction: f64,
    pub label: String,
}

impl Ruler {
    pub fn fit(scale: Scale, values: impl IntoIterator<Item = f64>) -> Self {
        let mut values: Vec<f64> = values.into_iter().filter(|&value| scale.can_show(value)).collect();
        values.sort_by(f64::total_cmp);
        values.dedup();
        let (least, most) = (*values.first().unwrap_or(&1.0), *values.last().unwrap_or(&1.0));
        let (low, high) = match scale {
            Scale::Linear | Scale::Close if least.abs().max(most.abs()) < 1.0 / EXTREME => (0.0, 1.0),
            Scale::Linear => (least.min(0.0), most.max(0.0)),
            Scale::Close => {
                let spare = (0.02 * least.abs().max(most.abs()) - (most - least)).max(0.0) / 2.0;
                (least - spare, most + spare)
            }
            _ if most >= 4.0 * least => (least, most),
            // Wide enough for two round numbers.
            Scale::Log => (least / 1.6, most * 1.6),
            Scale::Bytes | Scale::Count => ((least / 2.0).max(least.min(1.0)), most * 2.0),
        };
        Self { scale, low, high, values }
    }

    /// Widened a little, to keep markers off the frame. A linear axis still starts at zero.
    pub fn padded(self) -> Self {
        let (low, high) = match (self.scale, 0.04 * (self.high - self.low), (self.high / self.low).powf(0.03)) {
            (Scale::Linear, pad, _) => (if self.low < 0.0 { self.low - pad } else { 0.0 }, self.high + pad),
            (Scale::Close, pad, _) => (self.low - pad, self.high + pad),
            (_, _, factor) => (self.low / factor, self.high * factor),
        };
        Self { low, high, ..self }
    }

    /// Where `value` lies, from 0 to 1.
    pub fn fraction(&self, value: f64) -> f64 {
        match self.scale {
            Scale::Linear | Scale::Close => (value - self.low) / (self.high - self.low),
            _ => (value / self.low).ln() / (self.high / self.low).ln(),
        }
    }

    pub fn ticks_across(&self, width: f64) -> Vec<Tick> {
        self.ticks(width, |label| (Font::TICK.width(label) + 12.0).max(width / 16.0))
    }

    pub fn ticks_up(&self, height: f64) -> Vec<Tick> {
        self.ticks(height, |_| 24.0)
    }

    /// The densest ticks that give each label the `room` it asks for.
    fn ticks(&self, length: f64, room: impl Fn(&str) -> f64) -> Vec<Tick> {
        let ticks = |values: Vec<f64>| -> Vec<Tick> {
            let shown = values.into_iter().filter(|value| (self.low..=self.high).contains(value));
            shown.map(|value| Tick { fraction: self.fraction(value), label: self.scale.label(value) }).collect()
        };
        let apart = |[a, b]: &[Tick; 2]| (b.fraction - a.fraction) * length >= (room(&a.label) + room(&b.label)) / 2.0;
        self.candidates().into_iter().map(ticks).find(|ticks| ticks.array_windows().all(apart)).unwrap_or_default()
    }

    /// Sets of round values that cover the range, densest first.
    fn candidates(&self) -> Vec<Vec<f64>> {
        let powers = |base: f64, stride: i32| -> Vec<f64> {
            let exponents = self.low.log(base).floor() as i32..=self.high.log(base).ceil() as i32;
            exponents.filter(|exponent| exponent % stride == 0).map(|exponent| base.powi(exponent)).collect()
        };
        let sparser = |base: f64| [1, 2, 3, 4, 5, 10, 20, 50, 100].map(|stride| powers(base, stride)).to_vec();
        let multiples = |step: f64| -> Vec<f64> {
            ((self.low / step) as i32..=(self.high / step) as i32 + 1).map(|count| f64::from(count) * step).collect()
        };
        match self.scale {
            Scale::Linear | Scale::Close => {
                let decade = 10f64.powf((self.high - self.low).log10().floor());
                [0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0].map(|step| multiples(step * decade)).to_vec()
            }
            Scale::Log => {
                let one_two_five = powers(10.0, 1).iter().flat_map(|&ten| [ten, 2.0 * ten, 5.0 * ten]).collect();
                [vec![one_two_five], sparser(10.0)].concat()
            }
            Scale::Bytes => sparser(2.0),
            Scale::Count => [vec![self.values.clone()], sparser(2.0)].concat(),
        }
    }
}

impl Drawing {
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
