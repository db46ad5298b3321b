//! TOML documents: from text, to types, and from a bad key back to its line.

use collsim_fabric::Invalid;
use collsim_terms::{Error, Result, Source, unknown_name};
use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

/// Parses `source`, and refuses a `format` newer than `newest`.
pub fn parse(source: &Source, newest: i64) -> Result<Table> {
    let document: Table = source.text.parse().map_err(|cause: toml::de::Error| {
        let hint = r#"this is TOML: text and values with units go in plain quotes, as in latency = "8 ns""#;
        Error::new(cause.message().trim()).with_hint(hint).at(source.line_at(cause.span().map_or(0, |span| span.start)))
    })?;
    match document.get("format").and_then(Value::as_integer) {
        Some(format) if !(1..=newest).contains(&format) => {
            let hint = format!("this collsim reads formats up to {newest}; a newer file needs a newer release");
            Err(locate(source, Invalid::new("format", format!("unknown format {format}"), hint)))
        }
        _ => Ok(document),
    }
}

pub fn typed<T: DeserializeOwned>(document: Table) -> Result<T, Invalid> {
    serde_path_to_error::deserialize(Value::Table(document)).map_err(|cause| {
        let key = cause.path().to_string().replace('[', ".").replace(']', "");
        let message = cause.inner().message().trim();
        let quoted: Vec<_> = message.split('`').skip(1).step_by(2).collect();
        let error = match (quoted.split_first(), message.split_once("; ")) {
            (Some((name, known)), _) if message.starts_with("unknown field") => unknown_name("key", name, known),
            (Some((name, _)), _) if message.starts_with("missing field") => {
                Error::new(format!("the key `{name}` is missing"))
                    .with_hint(format!("add a line `{name} = …` to this table"))
            }
            (_, Some((problem, hint))) => Error::new(problem).with_hint(hint),
            _ => Error::new(
                message.replace("a sequence", "a list such as [4, 4]").replace("u32", "a whole number from 0"),
            )
            .about(&key),
        };
        Invalid { key, error }
    })
}

/// Points the error at the line of its key or, if the file leaves that out, of the nearest table around it.
pub fn locate(source: &Source, invalid: Invalid) -> Error {
    let Ok(root) = DeTable::parse(&source.text) else { return invalid.error };
    let root = DeValue::Table(root.into_inner());
    let (mut value, mut offset) = (&root, 0);
    for part in invalid.key.split('.') {
        let Some(inner) = part.parse().map_or_else(|_| value.get(part), |index: usize| value.get(index)) else { break };
        (value, offset) = (inner.get_ref(), inner.span().start);
    }
    invalid.error.at(source.line_at(offset))
}

/// Lays `over` onto `base`, table by table.
pub fn merge(base: &mut Table, over: &Table) {
    for (key, value) in over {
        match (base.get_mut(key), value) {
            (Some(Value::Table(base)), Value::Table(over)) => merge(base, over),
            _ => _ = base.insert(key.clone(), value.clone()),
        }
    }
}
