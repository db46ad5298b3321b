//! A row of a study's results.

use collsim_units::{Bytes, Micros};
use serde_json::{Map, Value};

use crate::axis::column;

pub type Fields = Map<String, Value>;

/// The column that says why a row has no result.
pub const ERROR: &str = "error";

pub struct Outcome {
    /// The number of the point that gave it.
    pub point: usize,
    pub fields: Fields,
}

impl Outcome {
    pub fn number(&self, column: &str) -> Option<f64> {
        self.fields.get(column)?.as_f64()
    }

    pub fn text(&self, column: &str) -> Option<&str> {
        self.fields.get(column)?.as_str()
    }

    pub fn time(&self) -> Option<Micros> {
        self.number("time_us").map(Micros)
    }

    pub fn size(&self) -> Option<Bytes> {
        self.fields.get(column::SIZE)?.as_u64().map(Bytes)
    }

    /// Its values on `axes`, in words that tell which axis each is of.
    pub fn name(&self, axes: &[&str]) -> String {
        let name = |&axis: &&str| {
            let value = self.fields.get(axis).filter(|value| !value.is_null())?;
            let text = value.as_str().map_or_else(|| value.to_string(), String::from);
            Some(match axis {
                column::NODES => format!("{text} node{}", if value == 1 { "" } else { "s" }),
                _ if axis.contains('.') || axis.starts_with("NCCL_") => format!("{axis}={text}"),
                _ => text,
            })
        };
        axes.iter().filter_map(name).collect::<Vec<_>>().join(", ")
    }
}
