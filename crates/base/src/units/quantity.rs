//! What all quantities share: a number, then a unit.

/// A quantity that could not be read, and how to write it instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}; {hint}")]
#[non_exhaustive]
pub struct UnitError {
    pub message: String,
    pub hint: String,
}

/// A non-negative number and the unit written after it.
pub(crate) struct Written<'a> {
    kind: &'static str,
    text: &'a str,
    pub number: &'a str,
    pub unit: &'a str,
}

impl<'a> Written<'a> {
    pub fn split(kind: &'static str, text: &'a str, example: &str) -> Result<Self, UnitError> {
        let text = text.trim();
        let end = text.rfind(|c: char| c.is_ascii_digit() || c == '.').map_or(0, |at| at + 1);
        let written = Self { kind, text, number: &text[..end], unit: text[end..].trim() };
        match written.number.parse::<f64>() {
            Ok(value) if value >= 0.0 => Ok(written),
            Ok(_) => Err(written.error("is negative", format!("write it like {example}"))),
            Err(_) if text.contains(',') => {
                Err(written.error("has a comma", "write decimals with a point and no thousands separator"))
            }
            Err(_) => Err(written.error("is not a number with a unit", format!("write it like {example}"))),
        }
    }

    pub fn error(&self, problem: &str, hint: impl Into<String>) -> UnitError {
        UnitError { message: format!("{} `{}` {problem}", self.kind, self.text), hint: hint.into() }
    }

    /// The number times `scale`. Whole numbers stay exact beyond 2^53.
    pub fn times(&self, scale: u64) -> Result<u64, UnitError> {
        let scaled = match self.number.parse::<u64>() {
            Ok(whole) => whole.checked_mul(scale),
            Err(_) => self.number.parse::<f64>().ok().and_then(|value| whole(value * scale as f64)),
        };
        scaled.ok_or_else(|| self.error("is too large", "check its unit"))
    }
}

/// The nearest `u64`, if there is one.
pub(crate) fn whole(value: f64) -> Option<u64> {
    (0.0..u64::MAX as f64).contains(&value).then(|| value.round() as u64)
}

/// Writes `value` exactly, in the largest of the ascending decimal `units` that it reaches.
pub(crate) fn write_decimal(f: &mut std::fmt::Formatter, value: u64, units: &[(&str, u64)]) -> std::fmt::Result {
    let (unit, scale) = *units.iter().rfind(|(_, scale)| value >= *scale).unwrap_or(&units[0]);
    let digits = format!("{}.{:0width$}", value / scale, value % scale, width = scale.ilog10() as usize);
    f.pad(&format!("{} {unit}", digits.trim_end_matches('0').trim_end_matches('.')))
}

/// For a quantity that wraps a `u64`.
macro_rules! saturating_arithmetic {
    ($quantity:ty) => {
        impl std::ops::Add for $quantity {
            type Output = Self;
            fn add(self, other: Self) -> Self {
                Self(self.0.saturating_add(other.0))
            }
        }

        impl std::ops::Sub for $quantity {
            type Output = Self;
            fn sub(self, other: Self) -> Self {
                Self(self.0.saturating_sub(other.0))
            }
        }

        impl std::ops::Mul<u64> for $quantity {
            type Output = Self;
            fn mul(self, times: u64) -> Self {
                Self(self.0.saturating_mul(times))
            }
        }

        impl std::iter::Sum for $quantity {
            fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
                parts.fold(Self::ZERO, std::ops::Add::add)
            }
        }
    };
}
pub(crate) use saturating_arithmetic;

/// Files hold a quantity as the text that `FromStr` reads and `Display` writes.
macro_rules! serde_as_text {
    ($quantity:ty, $types:tt, $expecting:literal) => {
        impl serde::Serialize for $quantity {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        #[doc(hidden)]
        impl schemars::JsonSchema for $quantity {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($quantity).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": $types, "description": $expecting })
            }
        }

        impl<'de> serde::Deserialize<'de> for $quantity {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                struct Text;
                impl serde::de::Visitor<'_> for Text {
                    type Value = $quantity;
                    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                        f.write_str($expecting)
                    }
                    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<Self::Value, E> {
                        text.parse().map_err(E::custom)
                    }
                    fn visit_i64<E: serde::de::Error>(self, number: i64) -> Result<Self::Value, E> {
                        self.visit_str(&number.to_string())
                    }
                    fn visit_u64<E: serde::de::Error>(self, number: u64) -> Result<Self::Value, E> {
                        self.visit_str(&number.to_string())
                    }
                    fn visit_f64<E: serde::de::Error>(self, number: f64) -> Result<Self::Value, E> {
                        self.visit_str(&number.to_string())
                    }
                }
                deserializer.deserialize_any(Text)
            }
        }
    };
}
pub(crate) use serde_as_text;
