//! Numbers of a system file that have a range or a unit.

use std::fmt;

use collsim_base::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Floating-point operations a second, such as "400 TFLOP/s".
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "toml::Value", into = "String")]
#[schemars(with = "String")]
pub struct FlopRate(pub f64);

impl FlopRate {
    pub fn time_for(self, operations: f64) -> Time {
        Time::from_us(1e6 * operations / self.0)
    }
}

impl TryFrom<toml::Value> for FlopRate {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let text = value.as_str().unwrap_or_default().trim().to_lowercase();
        let scaled = |(prefix, scale): (char, f64)| {
            let number = ["flop/s", "flops"].iter().find_map(|unit| text.strip_suffix(unit))?.strip_suffix(prefix)?;
            Some(number.trim().parse::<f64>().ok()? * scale)
        };
        let rate = [('g', 1e9), ('t', 1e12), ('p', 1e15)].into_iter().find_map(scaled);
        rate.filter(|rate| (1.0..1e24).contains(rate)).map(Self).ok_or_else(|| {
            format!(r#"{value} is not a compute rate; write it like "400 TFLOP/s", or with GFLOP/s or PFLOP/s"#)
        })
    }
}

impl fmt::Display for FlopRate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} TFLOP/s", self.0 / 1e12)
    }
}

impl From<FlopRate> for String {
    fn from(rate: FlopRate) -> Self {
        rate.to_string()
    }
}

/// Above 0 and at most 1.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Fraction(pub f64);

impl TryFrom<f64> for Fraction {
    type Error = String;

    fn try_from(value: f64) -> Result<Self, String> {
        match value > 0.0 && value <= 1.0 {
            true => Ok(Self(value)),
            false => Err(format!("{value} is not a share; write a number above 0 and at most 1")),
        }
    }
}

/// From 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Proportion(pub f64);

impl TryFrom<f64> for Proportion {
    type Error = String;

    fn try_from(value: f64) -> Result<Self, String> {
        let wrong = || format!("{value} is not a share; write a number from 0 to 1");
        (0.0..=1.0).contains(&value).then_some(Self(value)).ok_or_else(wrong)
    }
}

/// From 0 to a million.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Amount(pub f64);

impl TryFrom<f64> for Amount {
    type Error = String;

    fn try_from(value: f64) -> Result<Self, String> {
        let wrong = || format!("{value} is out of range; write a number from 0 to a million");
        (0.0..=1e6).contains(&value).then_some(Self(value)).ok_or_else(wrong)
    }
}
