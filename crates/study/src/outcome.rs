//! A row of a study's results.

use std::collections::HashSet;
use std::sync::Arc;

use collsim_base::{Bytes, Error, Fidelity, Micros, Result, counted};
use serde_json::{Map, Value, json};

use crate::axis::column;

pub type Fields = Map<String, Value>;

/// The column that says why a row has no result.
pub const ERROR: &str = "error";

/// Of a system that has prices.
pub const COST: &str = "cost";

/// A study may have a million, so a row shares its columns and texts with the others.
#[derive(Debug)]
pub struct StudyRow {
    /// The number of the point that gave it.
    pub point: usize,
    pub(crate) columns: Arc<[String]>,
    cells: Box<[Cell]>,
}

#[derive(Debug)]
enum Cell {
    Float(f64),
    Shared(Arc<Value>),
}

/// Makes outcomes.
#[derive(Default)]
pub struct Packer {
    columns: Vec<Arc<[String]>>,
    values: HashSet<Arc<Value>>,
}

impl Packer {
    pub fn pack(&mut self, point: usize, fields: Fields) -> StudyRow {
        let known = self.columns.iter().find(|columns| columns.iter().eq(fields.keys())).cloned();
        let columns = known.unwrap_or_else(|| self.columns.push_mut(fields.keys().cloned().collect()).clone());
        let cell = |value: Value| match (value.as_f64().filter(|_| value.is_f64()), self.values.get(&value)) {
            (Some(float), _) => Cell::Float(float),
            (_, Some(known)) => Cell::Shared(Arc::clone(known)),
            _ => {
                let value = Arc::new(value);
                self.values.insert(Arc::clone(&value));
                Cell::Shared(value)
            }
        };
        StudyRow { point, columns, cells: fields.into_values().map(cell).collect() }
    }
}

impl StudyRow {
    fn cell(&self, column: &str) -> Option<&Cell> {
        self.cells.get(self.columns.iter().position(|name| name == column)?)
    }

    pub fn get(&self, column: &str) -> Option<Value> {
        self.cell(column).map(|cell| match cell {
            Cell::Float(float) => json!(float),
            Cell::Shared(value) => Value::clone(value),
        })
    }

    pub fn only(&self, is_wanted: impl Fn(&str) -> bool) -> Fields {
        let wanted = self.columns.iter().filter(|name| is_wanted(name));
        wanted.filter_map(|name| Some((name.clone(), self.get(name)?))).collect()
    }

    pub fn number(&self, column: &str) -> Option<f64> {
        self.get(column)?.as_f64()
    }

    pub fn text(&self, column: &str) -> Option<&str> {
        if let Cell::Shared(value) = self.cell(column)? { value.as_str() } else { None }
    }

    pub fn is_estimated(&self) -> bool {
        self.text("fidelity") == Some(Fidelity::Estimated.name())
    }

    /// Of a call, or of a training step that fits in memory.
    pub fn time(&self) -> Option<Micros> {
        self.number("time_us").or_else(|| self.number("step_us").filter(|_| !self.is_too_large())).map(Micros)
    }

    pub fn is_extrapolated(&self) -> bool {
        self.get("extrapolated") == Some(Value::Bool(true))
    }

    pub fn is_too_large(&self) -> bool {
        self.get("fits") == Some(Value::Bool(false))
    }

    pub fn size(&self) -> Option<Bytes> {
        self.get(column::SIZE)?.as_u64().map(Bytes)
    }

    /// Its values on `axes`, in words that tell which axis each is of.
    pub fn name(&self, axes: &[&str]) -> String {
        axes.iter().filter_map(|axis| named(axis, &self.get(axis)?)).collect::<Vec<_>>().join(", ")
    }
}

/// A `value` in words that tell which `axis` it is of.
pub fn named(axis: &str, value: &Value) -> Option<String> {
    let text = value.as_str().map_or_else(|| value.to_string(), String::from);
    Some(match axis {
        _ if value.is_null() => return None,
        column::NODES => counted(text, "node"),
        column::RANKS => counted(text, "rank"),
        column::SEED => format!("seed {text}"),
        column::FAILURE if text == "none" => "no failure".into(),
        column::FAILURE => format!("the worst {text} failure"),
        _ if axis.contains('.') || axis.starts_with("NCCL_") => format!("{axis}={text}"),
        _ => text,
    })
}

/// The labels, then the result's other fields, then the reason if there is no result.
pub fn row(mut fields: Fields, result: Result<Value>) -> Fields {
    let reason = json!(result.as_ref().err().map(Error::message));
    if let Ok(Value::Object(found)) = result {
        found
            .into_iter()
            .filter(|(name, _)| name != "level_bytes")
            .for_each(|(name, value)| _ = fields.entry(name).or_insert(value));
    }
    fields.insert(ERROR.into(), reason);
    fields
}
