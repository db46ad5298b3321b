//! One value of a table, as people and as spreadsheets read it.

use collsim_base::{Bytes, printable, rounded};
use serde::Serialize;
use serde_json::{Number, Value};

/// The columns that count bytes, and their headings where each cell shows its unit.
const SIZES: [(&str, &str); 5] = [
    ("size_bytes", "size"),
    ("bytes", "carried"),
    ("bytes_sent", "total_sent"),
    ("kv_bytes", "kv_cache"),
    ("deepest_queue_bytes", "deepest_queue"),
];
/// The keys that say too little as headings.
const SPELLED_OUT: [(&str, &str); 1] = [("bound_us", "lower_bound_us")];
/// The endings of keys that name a unit.
const UNITS: [(&str, &str); 6] =
    [("_gb_s", "GB/s"), ("_pct", "%"), ("_us", "µs"), ("_mib", "MiB"), ("_w", "W"), ("_j", "J")];

/// A third of the size of a [`Value`], since a table may have millions.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub(crate) enum Cell {
    Empty,
    Flag(bool),
    Number(Number),
    Text(Box<str>),
    List(Box<[Cell]>),
    Object(Box<Value>),
}

impl From<Value> for Cell {
    fn from(value: Value) -> Self {
        match value {
            Value::Null => Self::Empty,
            Value::Bool(flag) => Self::Flag(flag),
            Value::Number(number) => Self::Number(number),
            Value::String(text) => Self::Text(text.into()),
            Value::Array(items) => Self::List(items.into_iter().map(Self::from).collect()),
            Value::Object(_) => Self::Object(value.into()),
        }
    }
}

impl Cell {
    pub fn number(&self) -> Option<&Number> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }

    pub fn readable_in(&self, column: &str) -> String {
        let size = self.number().and_then(Number::as_u64).filter(|_| SIZES.iter().any(|it| it.0 == column));
        size.map_or_else(|| self.readable(), |size| Bytes(size).in_words())
    }

    fn readable(&self) -> String {
        match self {
            Self::Empty => "-".into(),
            Self::Flag(yes) => if *yes { "yes" } else { "no" }.into(),
            Self::Number(number) if number.is_f64() => number.as_f64().map(rounded).unwrap_or_default(),
            Self::List(items) => items.iter().map(Self::readable).collect::<Vec<_>>().join(", "),
            _ => printable(&self.exact()),
        }
    }

    pub fn for_csv(&self) -> String {
        if self.number().is_some() { self.exact() } else { inert(&self.exact()) }
    }

    fn exact(&self) -> String {
        match self {
            Self::Empty => String::new(),
            Self::Flag(flag) => flag.to_string(),
            Self::Number(number) => number.to_string(),
            Self::Text(text) => text.to_string(),
            Self::List(items) => items.iter().map(Self::exact).collect::<Vec<_>>().join(" "),
            Self::Object(object) => object.to_string(),
        }
    }
}

/// For people, who see sizes with their units.
pub(crate) fn heading(column: &str) -> &str {
    SIZES.iter().chain(&SPELLED_OUT).find(|it| it.0 == column).map_or(column, |it| it.1)
}

/// The heading as a report prints it, such as `wire, GB/s`.
pub(crate) fn heading_in_words(column: &str) -> String {
    let name = heading(column);
    let with_unit = UNITS.iter().find_map(|(ending, unit)| Some(format!("{}, {unit}", name.strip_suffix(ending)?)));
    with_unit.as_deref().unwrap_or(name).replace('_', " ")
}

/// Spreadsheets run a cell that looks like a formula, even a quoted one, unless an apostrophe leads it.
pub(crate) fn inert(text: &str) -> String {
    let runs = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if runs { format!("'{text}") } else { text.into() }
}
