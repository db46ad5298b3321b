//! Axes: their range, and ticks whose labels do not collide.

use collsim_base::{Bytes, Micros, rounded};
use plotters::coord::combinators::{IntoLogRange, LogCoord};
use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::RangedCoordf64;

use super::font::Font;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Axis {
    /// With the unit, unless each tick has its own.
    pub(super) caption: String,
    pub(super) scale: Scale,
    is_time: bool,
    /// A value that it shows whatever the data, so that several plots can share a range.
    reach: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scale {
    /// Always includes zero.
    #[default]
    Linear,
    /// Linear over the data's own range, so that a few percent show.
    Close,
    /// For percentages from zero: linear at first and then logarithmic, so that 3 shows beside 300.
    Excess,
    /// Logarithmic, with ticks at powers of ten.
    Log,
    /// Logarithmic, with ticks such as `1 KiB`.
    Bytes,
    /// Logarithmic, with ticks at the data's own values if they fit. For numbers of nodes or ranks.
    Count,
}

impl Axis {
    /// The `unit` may be empty.
    pub fn new(label: impl Into<String>, unit: &str, scale: Scale) -> Self {
        let caption = if unit.is_empty() { label.into() } else { format!("{} ({unit})", label.into()) };
        Self { caption, scale, ..Self::default() }
    }

    /// Of values in microseconds, with ticks such as `20 ms`.
    pub fn time(label: impl Into<String>, scale: Scale) -> Self {
        Self { caption: label.into(), scale, is_time: true, reach: None }
    }

    pub fn reaching(self, value: f64) -> Self {
        Self { reach: Some(value), ..self }
    }

    /// Large numbers are shortened, as in `2.5M`, if the axis reaches that far.
    fn tick_label(&self, value: f64, highest: f64) -> String {
        match self.scale {
            _ if self.is_time => duration(Micros(value)),
            Scale::Bytes if (1.0..u64::MAX as f64).contains(&value) => Bytes(value as u64).to_string(),
            Scale::Count => number(value),
            Scale::Excess => format!("{}%", number(value)),
            _ if (1e4..1e15).contains(&highest) => in_units(value, &[(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")]),
            _ => number(value),
        }
    }
}

pub fn duration(time: Micros) -> String {
    in_units(time.0, &[(1e6, " s"), (1e3, " ms"), (1.0, " µs"), (1e-3, " ns")])
}

/// In the first of the `units` that is no larger than it.
fn in_units(value: f64, units: &[(f64, &str)]) -> String {
    let (size, unit) = units.iter().find(|(size, _)| value.abs() >= 0.9999 * size).unwrap_or(&(1.0, ""));
    format!("{}{unit}", number(value / size))
}

/// About four digits, without trailing zeros.
pub fn number(value: f64) -> String {
    let value: f64 = rounded(value).parse().unwrap_or(value);
    if value == 0.0 || (1e-4..1e9).contains(&value.abs()) { value.to_string() } else { format!("{value:e}") }
}

/// Magnitudes are held within this factor of one, so that no arithmetic on them overflows.
const EXTREME: f64 = 1e100;
/// Asked for more, plotters adds minor ticks to a logarithmic axis.
const MOST_TICKS: usize = 9;

impl Scale {
    pub(super) fn can_show(self, value: f64) -> bool {
        let least = match self {
            Self::Linear | Self::Close => -EXTREME,
            Self::Excess => 0.0,
            Self::Log | Self::Bytes | Self::Count => 1.0 / EXTREME,
        };
        (least..EXTREME).contains(&value)
    }

    /// Equal steps of this are equally long on the axis.
    fn stretched(self, value: f64) -> f64 {
        match self {
            Self::Linear | Self::Close => value,
            Self::Excess => (value / 2.0).ln_1p(),
            Self::Log | Self::Bytes | Self::Count => value.ln(),
        }
    }
}

/// An axis fitted to data.
pub struct Ruler<'a> {
    pub axis: &'a Axis,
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

impl<'a> Ruler<'a> {
    pub fn fit(axis: &'a Axis, values: impl IntoIterator<Item = f64>) -> Self {
        let mut values: Vec<f64> =
            values.into_iter().chain(axis.reach).filter(|&value| axis.scale.can_show(value)).collect();
        values.sort_by(f64::total_cmp);
        values.dedup();
        let (least, most) = (*values.first().unwrap_or(&1.0), *values.last().unwrap_or(&1.0));
        let (low, high) = match axis.scale {
            Scale::Linear | Scale::Close if least.abs().max(most.abs()) < 1.0 / EXTREME => (0.0, 1.0),
            Scale::Linear => (least.min(0.0), most.max(0.0)),
            Scale::Excess => (0.0, most.max(5.0)),
            Scale::Close | Scale::Log => {
                let spare = (0.02 * least.abs().max(most.abs()) - (most - least)).max(0.0) / 2.0;
                (least - spare, most + spare)
            }
            Scale::Bytes | Scale::Count if most >= 4.0 * least => (least, most),
            Scale::Bytes | Scale::Count => ((least / 2.0).max(least.min(1.0)), most * 2.0),
        };
        Self { axis, low, high, values }
    }

    /// Widened a little, to keep markers off the frame. A linear axis does not go below zero for that.
    pub fn padded(self) -> Self {
        let (pad, factor) = (0.04 * (self.high - self.low), (self.high / self.low).powf(0.03));
        let (low, high) = match self.axis.scale {
            Scale::Linear | Scale::Close if self.low < 0.0 => (self.low - pad, self.high + pad),
            Scale::Linear | Scale::Close => ((self.low - pad).max(0.0), self.high + pad),
            Scale::Excess => (-0.3, 1.2 * self.high),
            Scale::Log | Scale::Bytes | Scale::Count => (self.low / factor, self.high * factor),
        };
        Self { low, high, ..self }
    }

    /// Where `value` lies, from 0 to 1.
    pub fn fraction(&self, value: f64) -> f64 {
        let [low, value, high] = [self.low, value, self.high].map(|it| self.axis.scale.stretched(it));
        (value - low) / (high - low)
    }

    pub fn ticks_across(&self, width: f64) -> Vec<Tick> {
        self.ticks(width, |label| Font::TICK.width(label) + 12.0)
    }

    pub fn ticks_up(&self, height: f64) -> Vec<Tick> {
        self.ticks(height, |_| 17.0)
    }

    /// The densest ticks that give each label the `room` it asks for.
    fn ticks(&self, length: f64, room: impl Fn(&str) -> f64) -> Vec<Tick> {
        let tick = |value| Tick { fraction: self.fraction(value), label: self.axis.tick_label(value, self.high) };
        let ticks = |values: Vec<f64>| -> Vec<Tick> {
            values.into_iter().filter(|value| (self.low..=self.high).contains(value)).map(tick).collect()
        };
        let apart = |[a, b]: &[Tick; 2]| (b.fraction - a.fraction) * length >= (room(&a.label) + room(&b.label)) / 2.0;
        self.candidates().into_iter().map(ticks).find(|ticks| ticks.array_windows().all(apart)).unwrap_or_default()
    }

    /// Sets of round values, densest first.
    fn candidates(&self) -> Vec<Vec<f64>> {
        let powers = |low: f64, base| round_values(&LogCoord::from((low..self.high).log_scale().base(base)));
        let decades = |low: f64| {
            let tens = (low.log10().floor() as i32..=self.high.log10() as i32).map(|power| 10f64.powi(power));
            [vec![tens.flat_map(|ten| [ten, 2.0 * ten, 5.0 * ten]).collect()], powers(low, 10.0)].concat()
        };
        match self.axis.scale {
            Scale::Log if self.high >= 8.0 * self.low => decades(self.low),
            Scale::Linear | Scale::Close | Scale::Log => round_values(&RangedCoordf64::from(self.low..self.high)),
            Scale::Excess => decades(1.0).into_iter().map(|values| [vec![0.0], values].concat()).collect(),
            Scale::Bytes => powers(self.low, 2.0),
            Scale::Count => [vec![self.values.clone()], powers(self.low, 2.0)].concat(),
        }
    }
}

fn round_values(range: &impl Ranged<ValueType = f64>) -> Vec<Vec<f64>> {
    (1..=MOST_TICKS).rev().map(|most| range.key_points(most)).collect()
}
