//! A request's options, by name.

use serde::Serialize;
use serde_json::{Map, Value};

/// The options that `request` does not leave at their defaults.
pub(super) fn given<T: Serialize + Default>(request: &T) -> Vec<String> {
    let defaults = fields_of(&T::default());
    fields_of(request).into_iter().filter(|(key, value)| defaults.get(key) != Some(value)).map(|it| it.0).collect()
}

pub(super) fn fields_of(request: &impl Serialize) -> Map<String, Value> {
    if let Ok(Value::Object(fields)) = serde_json::to_value(request) { fields } else { Map::new() }
}
