//! A row of a study's results.

use collsim_report::Table;
use collsim_terms::{Error, Result};
use collsim_units::{Bytes, Micros};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::axis::column;

pub type Fields = Map<String, Value>;

/// The column that says why a row has no result.
pub const ERROR: &str = "error";

/// Of a system that has prices.
pub const COST: &str = "cost";

#[derive(Debug)]
pub struct Outcome {
    /// The number of the point that gave it.
    pub point: usize,
    pub fields: Fields,
}

impl Outcome {
    pub fn table(outcomes: &[Self]) -> Result<Table> {
        // A failed row has only some of the columns.
        let whole = outcomes.iter().find(|outcome| outcome.text(ERROR).is_none());
        let columns: Vec<_> = whole.iter().flat_map(|outcome| outcome.fields.keys()).map(String::as_str).collect();
        Table::with_columns(&columns, outcomes.iter().map(|outcome| &outcome.fields))
    }

    pub fn number(&self, column: &str) -> Option<f64> {
        self.fields.get(column)?.as_f64()
    }

    pub fn text(&self, column: &str) -> Option<&str> {
        self.fields.get(column)?.as_str()
    }

    /// Of a call, or of a training step that fits in memory.
    pub fn time(&self) -> Option<Micros> {
        self.number("time_us").or_else(|| self.number("step_us").filter(|_| !self.is_too_large())).map(Micros)
    }

    pub fn is_extrapolated(&self) -> bool {
        self.fields.get("extrapolated") == Some(&Value::Bool(true))
    }

    pub fn is_too_large(&self) -> bool {
        self.fields.get("fits") == Some(&Value::Bool(false))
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
                column::RANKS => format!("{text} ranks"),
                column::SEED => format!("seed {text}"),
                column::FAILURE if text == "none" => "no failure".into(),
                column::FAILURE => format!("the worst {text} failure"),
                _ if axis.contains('.') || axis.starts_with("NCCL_") => format!("{axis}={text}"),
                _ => text,
            })
        };
        axes.iter().filter_map(name).collect::<Vec<_>>().join(", ")
    }
}

/// The labels, then the result's other fields, then the reason if there is no result.
pub fn row(mut fields: Fields, result: Result<impl Serialize>) -> Fields {
    if let Ok(Value::Object(found)) = result.as_ref().map(|it| json!(it)) {
        found.into_iter().for_each(|(name, value)| _ = fields.entry(name).or_insert(value));
    }
    fields.insert(ERROR.into(), json!(result.as_ref().err().map(Error::message)));
    fields
}
