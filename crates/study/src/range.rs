//! A key of the system that may take any value between two.

use collsim_base::{Bandwidth, Bytes, Error, Result, Time};
use collsim_machine::Setting;
use toml::Value;

/// A range of so few whole numbers is a list.
const MOST_LISTED: i64 = 16;

pub struct KeyRange {
    key: String,
    ends: [f64; 2],
    kind: Kind,
}

#[derive(Clone, PartialEq)]
enum Kind {
    Whole,
    Real,
    Bytes,
    Unit(String),
}

impl KeyRange {
    /// Whether `value` is written as one.
    pub fn is_in(value: &Value) -> bool {
        value.as_table().is_some_and(|table| table.contains_key("to") && table.contains_key("from"))
    }

    pub fn read(key: &str, written: &Value) -> Result<Self> {
        if written.as_table().is_some_and(|table| table.len() > 2) {
            return Err(Error::new("a range has only `from` and `to`").with_hint("for fixed steps, list the values"));
        }
        let (from, to) = (&written["from"], &written["to"]);
        let ((low, kind), (high, other)) = (end(from)?, end(to)?);
        let kind = match (kind, other) {
            (kind, other) if kind == other => kind,
            (Kind::Whole | Kind::Real, Kind::Whole | Kind::Real) => Kind::Real,
            _ => {
                return Err(
                    Error::new(format!("{from} and {to} have different units")).with_hint("give both ends one unit")
                );
            }
        };
        if low > high {
            return Err(
                Error::new(format!("this range runs backwards, from {from} to {to}")).with_hint("swap its ends")
            );
        }
        Ok(Self { key: key.into(), ends: [low, high], kind })
    }

    /// All its values, if they are few.
    pub fn listed(&self) -> Option<Vec<Value>> {
        let [low, high] = self.ends.map(|end| end as i64);
        (self.kind == Kind::Whole && high - low < MOST_LISTED).then(|| (low..=high).map(Value::from).collect())
    }

    /// At a `place` from 0 to 1. Equal steps are equal factors, unless it starts at zero.
    pub fn at(&self, place: f64) -> Setting {
        let [low, high] = self.ends;
        let exact = if low > 0.0 { low * (high / low).powf(place) } else { high * place };
        let short = format!("{exact:.3e}").parse().unwrap_or(exact).clamp(low, high);
        let value = match &self.kind {
            Kind::Whole => Value::from(exact.round() as i64),
            Kind::Real => short.into(),
            Kind::Bytes => format!("{} B", short.round()).into(),
            Kind::Unit(unit) => format!("{short} {unit}").into(),
        };
        Setting::new(&self.key, value)
    }
}

fn end(value: &Value) -> Result<(f64, Kind)> {
    let in_unit = |number: f64, unit: &str| (number, Kind::Unit(unit.into()));
    let quantity = |text: &str| {
        let rate = text.parse().ok().map(|rate: Bandwidth| in_unit(rate.gb_s(), "GB/s"));
        let time = text.parse().ok().map(|time: Time| in_unit(time.ps() as f64 / 1e3, "ns"));
        let size = text.parse().ok().map(|size: Bytes| (size.0 as f64, Kind::Bytes));
        let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
        rate.or(time).or(size).or_else(|| Some(in_unit(number.trim().parse().ok()?, unit)))
    };
    let found = match value {
        Value::Integer(whole) => Some((*whole as f64, Kind::Whole)),
        Value::Float(real) => Some((*real, Kind::Real)),
        Value::String(text) => quantity(text),
        _ => None,
    };
    found.filter(|(number, _)| (0.0..1e18).contains(number)).ok_or_else(|| {
        Error::new(format!("{value} cannot be the end of a range"))
            .with_hint(r#"write a number from 0 up, or one with a unit such as "50 GB/s""#)
    })
}
