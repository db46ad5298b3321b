//! Requests as JSON objects, which is how Python's keywords arrive.

use collsim_base::{Error, Result, sequence_length, unknown_name};
use serde_json::{Map, Value, json};
use strum::VariantNames;

use super::Command;
use crate::options::fields_of;

/// The options whose lists may be written with commas.
const COMMA_LISTS: [&str; 3] = ["algorithm", "parallel", "pool"];

impl Command {
    /// The request `name`, such as `nccl-tests`, from its options, which are spelled as in `max_flows`.
    ///
    /// One value will do for a list, `set` and `column` may be objects, and a string of several lines is a file's text.
    pub fn from_json(name: &str, options: Map<String, Value>) -> Result<Self> {
        let build = |fields: Value| serde_json::from_value::<Self>(json!({ name: fields }));
        let blank = build(json!({})).map_err(|_| unknown_name("command", name, Self::VARIANTS))?;
        let (defaults, mut fields) = (fields_of(&json!(blank)[name]), Map::new());
        for (key, value) in options.into_iter().filter(|(_, value)| !value.is_null()) {
            let key = if key == "env" && defaults.contains_key("set") { "set".into() } else { key };
            let default =
                defaults.get(&key).ok_or_else(|| unknown_name("option", &key, defaults.keys()).blaming(&key))?;
            let value = as_meant(&key, value, default.is_array());
            // Of a whole request, serde would not say which option is wrong.
            build(json!({ &key: value })).map_err(|cause| Error::new(cause.to_string()).about(&key).blaming(&key))?;
            match (fields.get_mut(&key), value) {
                (Some(Value::Array(earlier)), Value::Array(more)) => earlier.extend(more),
                (_, value) => _ = fields.insert(key, value),
            }
        }
        build(fields.into()).map_err(|cause| Error::new(cause.to_string()))
    }
}

fn as_meant(key: &str, value: Value, is_list: bool) -> Value {
    match value {
        Value::Array(sizes) if ["size", "tokens"].contains(&key) => {
            Vec::from_iter(sizes.iter().map(plain)).join(",").into()
        }
        Value::String(text)
            if ["sequence", "prompt"].contains(&key)
                && let Ok(tokens) = sequence_length(&text) =>
        {
            tokens.into()
        }
        Value::Number(count) if key == "total_tokens" => count.to_string().into(),
        Value::Array(rows) if key == "files" && is_list && rows.iter().any(is_row) => json!([rows]),
        Value::Array(items) if is_list => items.into_iter().map(|item| as_meant(key, item, false)).collect(),
        Value::Object(_) if is_list && ["set", "column"].contains(&key) => pairs("", &value).into(),
        Value::String(text) if key != "command" && text.contains('\n') => {
            as_meant(key, json!({ "text": text }), is_list)
        }
        Value::String(text) if is_list && COMMA_LISTS.contains(&key) => text.split(',').collect(),
        single if is_list => json!([single]),
        value => value,
    }
}

/// Of a table, and so no file by itself.
fn is_row(value: &Value) -> bool {
    value.as_object().is_some_and(|row| !row.contains_key("text") && !row.values().any(Value::is_array))
}

/// As `KEY=VALUE`, with dots for nested objects.
fn pairs(key: &str, value: &Value) -> Vec<String> {
    let Value::Object(inner) = value else { return vec![format!("{key}={}", plain(value))] };
    inner.iter().flat_map(|(name, value)| pairs(format!("{key}.{name}").trim_start_matches('.'), value)).collect()
}

/// As it would be typed on a command line.
fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        _ => toml::Value::try_from(value).map_or_else(|_| value.to_string(), |value| value.to_string()),
    }
}
