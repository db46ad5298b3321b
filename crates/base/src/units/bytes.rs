use std::fmt;
use std::iter::successors;
use std::str::FromStr;

use crate::units::quantity::{UnitError, Written, saturating_arithmetic, serde_as_text};

/// An amount of data. Arithmetic saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bytes(pub u64);

impl Bytes {
    pub const ZERO: Self = Self(0);

    pub const fn kib(count: u64) -> Self {
        Self(count.saturating_mul(1 << 10))
    }

    pub const fn mib(count: u64) -> Self {
        Self(count.saturating_mul(1 << 20))
    }

    pub const fn gib(count: u64) -> Self {
        Self(count.saturating_mul(1 << 30))
    }

    pub fn is_zero(&self) -> bool {
        self.0 == 0
    }

    /// In mebibytes.
    pub fn as_mib(self) -> f64 {
        self.0 as f64 / f64::from(1 << 20)
    }
}

saturating_arithmetic!(Bytes);

/// The bytes in a unit such as `MiB`, `MB` or `M`, in any letter case.
pub(crate) fn bytes_in(unit: &str) -> Option<u64> {
    let unit = unit.to_lowercase();
    if ["", "b", "byte", "bytes"].contains(&unit.as_str()) {
        return Some(1);
    }
    let (prefix, rest) = unit.split_at_checked(1)?;
    let power = "kmgtp".find(prefix)? as u32 + 1;
    match rest {
        "" | "i" | "ib" => Some(1024u64.pow(power)),
        "b" => Some(1000u64.pow(power)),
        _ => None,
    }
}

impl FromStr for Bytes {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        let written = Written::split("size", text, r#""64 MiB""#)?;
        let choices = "use KiB, MiB, GiB (or K, M, G) for powers of 1024, and kB, MB, GB for powers of 1000";
        let scale = bytes_in(written.unit).ok_or_else(|| written.error("has an unknown unit", choices))?;
        if scale > 1 && written.unit.ends_with('b') && !written.unit.to_lowercase().ends_with("ib") {
            return Err(written.error("could mean bits", choices));
        }
        if scale == 1 && written.number.parse::<f64>().is_ok_and(|number| number.fract() > 0.0) {
            return Err(written.error("is not a whole number of bytes", choices));
        }
        written.times(scale).map(Self)
    }
}

impl fmt::Display for Bytes {
    /// Exact: in the largest binary unit that divides it or, for whole megabytes, in a decimal one if that is shorter.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let power = if self.0 == 0 { 0 } else { (self.0.trailing_zeros() / 10).min(4) };
        let binary = (self.0 >> (10 * power), ["B", "KiB", "MiB", "GiB", "TiB"][power as usize]);
        let decimal = [(1_000_000, "MB"), (1_000_000_000, "GB")].into_iter();
        let decimal =
            decimal.filter(|(scale, _)| self.0.is_multiple_of(*scale)).map(|(scale, it)| (self.0 / scale, it));
        let (count, unit) = decimal.fold(binary, |best, other| if other.0 < best.0 { other } else { best });
        f.pad(&format!("{count} {unit}"))
    }
}

serde_as_text!(Bytes, ["string", "integer"], r#"a size such as "64 MiB""#);

/// One size, a comma list, or a doubling range such as `8..1GiB`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sizes(pub Vec<Bytes>);

impl FromStr for Sizes {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        let error = |message: String, hint: &str| UnitError { message, hint: hint.into() };
        let mut sizes = Vec::new();
        for item in text.split(',') {
            if item.starts_with('0') && item.bytes().take_while(u8::is_ascii_digit).count() == 3 {
                let message = format!("sizes `{text}` seem to have a thousands separator");
                return Err(error(message, "a comma separates sizes; leave it out of numbers"));
            }
            let Some((first, last)) = item.split_once("..") else {
                sizes.push(item.parse()?);
                continue;
            };
            let (first, last): (Bytes, Bytes) = (first.parse()?, last.parse()?);
            if first.is_zero() || first > last {
                let message = format!("range `{item}` cannot double from its start to its end");
                return Err(error(message, "start above 0 and at or below the end, as in 8..1GiB"));
            }
            let doubling = successors(Some(first), |size| size.0.checked_mul(2).map(Bytes));
            sizes.extend(doubling.take_while(|size| *size <= last));
        }
        Ok(Self(sizes))
    }
}

impl fmt::Display for Sizes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.iter().map(Bytes::to_string).collect::<Vec<_>>().join(","))
    }
}

serde_as_text!(Sizes, ["string", "integer"], r#"sizes such as "8..1GiB""#);
