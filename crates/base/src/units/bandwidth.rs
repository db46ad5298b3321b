use std::fmt;
use std::num::NonZeroU64;
use std::str::FromStr;

use crate::units::bytes::bytes_in;
use crate::units::quantity::{UnitError, Written, serde_as_text, write_decimal};
use crate::{Bytes, PS_PER_SECOND, Time};

const UNITS: [(&str, u64); 4] = [("B/s", 1), ("kB/s", 1_000), ("MB/s", 1_000_000), ("GB/s", 1_000_000_000)];

/// Whole bytes a second, never zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bandwidth(NonZeroU64);

impl Bandwidth {
    pub const UNLIMITED: Self = Self(NonZeroU64::MAX);

    /// At least one byte a second.
    pub const fn from_bytes_per_second(rate: u64) -> Self {
        match NonZeroU64::new(rate) {
            Some(rate) => Self(rate),
            None => Self(NonZeroU64::MIN),
        }
    }

    pub fn from_gb_s(rate: f64) -> Self {
        Self::from_bytes_per_second((rate * 1e9).round() as u64)
    }

    pub const fn bytes_per_second(self) -> u64 {
        self.0.get()
    }

    pub fn gb_s(self) -> f64 {
        self.0.get() as f64 / 1e9
    }

    pub fn scaled(self, factor: f64) -> Self {
        if self == Self::UNLIMITED || factor == 1.0 {
            return self;
        }
        Self::from_bytes_per_second((self.0.get() as f64 * factor).round() as u64)
    }

    /// Rounds up, so no transfer beats its link. [`Time::NEVER`] on overflow.
    pub fn time_for(self, size: Bytes) -> Time {
        if self == Self::UNLIMITED {
            return Time::ZERO;
        }
        let ps = (u128::from(size.0) * u128::from(PS_PER_SECOND)).div_ceil(self.0.get().into());
        ps.try_into().map_or(Time::NEVER, Time::from_ps)
    }
}

impl FromStr for Bandwidth {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        let written = Written::split("bandwidth", text, r#""50 GB/s" or "400 Gb/s""#)?;
        let (number, unit) = (written.number, written.unit);
        let prefix = unit.chars().next().filter(|c| "kmgtKMGT".contains(*c)).unwrap_or('G').to_ascii_uppercase();
        let choices = format!(r#"write "{number} {prefix}b/s" for bits or "{number} {prefix}B/s" for bytes"#);
        if unit.is_empty() {
            return Err(written.error("has no unit", choices));
        }
        let unknown = || written.error("has an unknown unit", &choices);
        let amount = ["/s", "/S", "/sec", "ps", "PS"].iter().find_map(|per| unit.strip_suffix(per));
        let amount = amount.ok_or_else(unknown)?.trim_end();
        let spelled_bits = amount.strip_suffix("it").filter(|rest| rest.ends_with(['b', 'B']));
        let symbol = spelled_bits.unwrap_or(amount);
        let scale = bytes_in(symbol).filter(|_| symbol.ends_with(['b', 'B'])).ok_or_else(unknown)?;
        // `gb/s` and `GBPS` show no sign that their case was meant.
        let careless = (symbol.ends_with('b') && symbol.starts_with(['m', 'g', 't'])) || unit.ends_with('S');
        if careless && spelled_bits.is_none() {
            return Err(written.error("does not show whether it means bits or bytes", choices));
        }
        let bits = spelled_bits.is_some() || symbol.ends_with('b');
        let rate = written.times(scale)? / if bits { 8 } else { 1 };
        NonZeroU64::new(rate).map(Self).ok_or_else(|| written.error("is zero", "a rate must be at least 1 B/s"))
    }
}

impl fmt::Display for Bandwidth {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write_decimal(f, self.0.get(), &UNITS)
    }
}

serde_as_text!(Bandwidth, "string", r#"a bandwidth such as "50 GB/s" or "400 Gb/s""#);
