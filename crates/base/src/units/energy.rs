//! What links and switches draw: all the time, and for each bit.

use std::fmt;
use std::str::FromStr;

use crate::units::quantity::{UnitError, Written, serde_as_text, write_decimal};

const POWER_UNITS: [(&str, u64); 4] = [("uW", 1), ("mW", 1_000), ("W", 1_000_000), ("kW", 1_000_000_000)];
const ENERGY_UNITS: [(&str, u64); 4] =
    [("aJ/bit", 1), ("fJ/bit", 1_000), ("pJ/bit", 1_000_000), ("nJ/bit", 1_000_000_000)];

/// Whole microwatts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Power(u64);

/// Whole attojoules for each bit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BitEnergy(u64);

impl Power {
    pub fn watts(self) -> f64 {
        self.0 as f64 / 1e6
    }
}

impl BitEnergy {
    pub fn joules_for(self, bytes: f64) -> f64 {
        8.0 * bytes * self.0 as f64 / 1e18
    }
}

/// In the least of the `units`.
fn read(written: &Written, unit: &str, units: &[(&str, u64)]) -> Result<u64, UnitError> {
    let known = Vec::from_iter(units.iter().map(|it| it.0)).join(", ");
    let problem = if unit.is_empty() { "has no unit" } else { "has an unknown unit" };
    let scale = units.iter().find(|it| it.0 == unit).ok_or_else(|| written.error(problem, format!("use {known}")))?;
    written.times(scale.1)
}

impl FromStr for Power {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        let written = Written::split("power", text, r#""9 W""#)?;
        read(&written, &written.unit.replace('w', "W"), &POWER_UNITS).map(Self)
    }
}

impl FromStr for BitEnergy {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        let written = Written::split("energy", text, r#""0.5 pJ/bit""#)?;
        let unit = written.unit.replace(' ', "").replace('j', "J");
        read(&written, &if unit.ends_with("/b") { unit + "it" } else { unit }, &ENERGY_UNITS).map(Self)
    }
}

impl fmt::Display for Power {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write_decimal(f, self.0, &POWER_UNITS)
    }
}

impl fmt::Display for BitEnergy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write_decimal(f, self.0, &ENERGY_UNITS)
    }
}

serde_as_text!(Power, "string", r#"a power such as "9 W""#);
serde_as_text!(BitEnergy, "string", r#"an energy such as "0.5 pJ/bit""#);
