use std::fmt;
use std::ops::AddAssign;
use std::str::FromStr;

use crate::units::quantity::{UnitError, Written, saturating_arithmetic, serde_as_text, whole, write_decimal};

pub const PS_PER_SECOND: u64 = 1_000_000_000_000;

const UNITS: [(&str, u64); 5] =
    [("ps", 1), ("ns", 1_000), ("us", 1_000_000), ("ms", 1_000_000_000), ("s", PS_PER_SECOND)];

/// Simulated time in picoseconds; spans about 213 days.
///
/// Arithmetic saturates at the top, which a simulation reports as an overflow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(u64);

impl Time {
    pub const ZERO: Self = Self(0);
    #[doc(hidden)]
    pub const NEVER: Self = Self(u64::MAX);

    pub const fn from_ps(ps: u64) -> Self {
        Self(ps)
    }

    pub const fn from_ns(ns: u64) -> Self {
        Self(ns.saturating_mul(1_000))
    }

    /// Rounds to the nearest picosecond.
    pub fn from_us(us: f64) -> Self {
        Self(1_000_000).scaled(us)
    }

    pub const fn ps(self) -> u64 {
        self.0
    }

    pub fn us(self) -> f64 {
        self.0 as f64 / 1e6
    }

    pub fn seconds(self) -> f64 {
        self.0 as f64 / PS_PER_SECOND as f64
    }

    pub fn is_zero(&self) -> bool {
        self.0 == 0
    }

    /// Rounds to the nearest picosecond.
    pub fn scaled(self, factor: f64) -> Self {
        whole((self.0 as f64 * factor).max(0.0)).map_or(Self::NEVER, Self)
    }
}

saturating_arithmetic!(Time);

impl AddAssign for Time {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl FromStr for Time {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        let written = Written::split("time", text, r#""2.5 us""#)?;
        let unit = written.unit.replace(['µ', 'μ'], "u").to_lowercase();
        let choices = format!(r#"write "{} ns", or use ps, us, ms or s"#, written.number);
        match UNITS.iter().find(|(name, _)| *name == unit) {
            Some(&(_, scale)) => written.times(scale).map(Self),
            None if unit.is_empty() => Err(written.error("has no unit", choices)),
            None => Err(written.error("has an unknown unit", choices)),
        }
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write_decimal(f, self.0, &UNITS)
    }
}

serde_as_text!(Time, "string", r#"a time such as "2.5 us""#);

/// A measured or reported time in microseconds. Unlike [`Time`] it keeps every digit of its source.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, serde::Serialize, serde::Deserialize)]
#[serde(transparent)]
pub struct Micros(pub f64);

impl Micros {
    /// The algorithm bandwidth, in GB/s, of a call on `size` that takes this long; 0 if it takes no time.
    pub fn algbw(self, size: crate::Bytes) -> f64 {
        if self.0 == 0.0 { 0.0 } else { size.0 as f64 / self.0 / 1e3 }
    }
}

impl From<Time> for Micros {
    fn from(time: Time) -> Self {
        Self(time.us())
    }
}
