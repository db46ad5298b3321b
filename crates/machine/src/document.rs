//! TOML documents: from text, to types, and from a bad key back to its line.

use collsim_base::{Error, Result, Source, unknown_name};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

use crate::fabric::Invalid;

/// The newest format of system, study, workload and jobs files.
pub const FORMAT: i64 = 2;

/// The `format` key. A file without it is in format 1.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(try_from = "i64")]
pub struct FormatVersion;

impl TryFrom<i64> for FormatVersion {
    type Error = String;

    fn try_from(format: i64) -> Result<Self, String> {
        let hint = format!("this collsim reads formats up to {FORMAT}, and a newer file needs a newer release");
        (1..=FORMAT).contains(&format).then_some(Self).ok_or(format!("unknown format {format}; {hint}"))
    }
}

impl JsonSchema for FormatVersion {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Format".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "integer", "minimum": 1, "maximum": FORMAT })
    }
}

/// In draft 7, the one that TOML editors know.
pub fn schema<T: JsonSchema>() -> Schema {
    SchemaSettings::draft07().into_generator().into_root_schema_for::<T>()
}

/// The schema of a table that is laid over defaults, so that no key in it is required.
pub(crate) fn schema_of_overrides<T: JsonSchema>(_: &mut SchemaGenerator) -> Schema {
    let optional = RecursiveTransform(|schema: &mut Schema| _ = schema.remove("required"));
    let inline = |settings: &mut SchemaSettings| (settings.inline_subschemas, settings.meta_schema) = (true, None);
    SchemaSettings::draft07().with(inline).with_transform(optional).into_generator().into_root_schema_for::<T>()
}

/// Its `format` comes first, so that a newer file is refused for that and not for its new keys.
pub fn parse(source: &Source) -> Result<Table> {
    let mut rest: Table = source.text.parse().map_err(|cause: toml::de::Error| {
        let hint = r#"this is TOML: text and values with units go in plain quotes, as in latency = "8 ns""#;
        Error::new(cause.message().trim()).with_hint(hint).at(source.line_at(cause.span().map_or(0, |span| span.start)))
    })?;
    Ok(rest.remove_entry("format").into_iter().chain(rest).collect())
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
                message
                    .replace("a sequence", "a list such as [4, 4]")
                    .replace("u32", "a whole number from 0")
                    .split_inclusive("expected ")
                    .map(|it| if it.starts_with("struct ") { "a table" } else { it })
                    .collect::<String>(),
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
