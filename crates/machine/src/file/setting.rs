//! Changing a system by key, as users do.

use std::fmt;
use std::str::FromStr;

use collsim_base::{Error, Result, unknown_name};
use collsim_collectives::nccl::NcclVersion;
use toml::{Table, Value};

use crate::fabric::Level;
use crate::system::System;

/// Keys whose values are text even where they look like numbers.
const TEXT_KEYS: [&str; 3] = ["version", "name", "description"];
/// Tables beside the levels.
const SECTIONS: [&str; 9] =
    ["device", "host", "overheads", "nccl", "packets", "fault", "level", "training", "calibration"];

/// `KEY=VALUE`. A key is dotted, and may start with a level's name. No value removes the key.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    pub key: String,
    pub value: Option<Value>,
}

impl Setting {
    pub fn new(key: impl Into<String>, value: impl Into<Value>) -> Self {
        Self { key: key.into(), value: Some(value.into()) }
    }

    fn blame(&self, error: Error) -> Error {
        error.about(self).blaming(&self.key)
    }
}

impl FromStr for Setting {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let malformed =
            || Error::new(format!("`{text}` is not KEY=VALUE")).with_hint("write it like sip.topology=ring");
        let (key, value) = text.split_once('=').map(|(key, value)| (key.trim(), value.trim())).ok_or_else(malformed)?;
        let is_text = TEXT_KEYS.iter().any(|name| key.ends_with(name));
        let parsed = value.parse::<Value>().ok().filter(|parsed| parsed.is_str() || !is_text);
        Ok(Self { key: key.into(), value: (!value.is_empty()).then(|| parsed.unwrap_or_else(|| value.into())) })
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.value {
            Some(Value::String(text)) => write!(f, "{}={text}", self.key),
            Some(value) => write!(f, "{}={value}", self.key),
            None => write!(f, "{}=", self.key),
        }
    }
}

impl System {
    /// A copy with `settings` applied together, and on record as changes.
    pub fn with(&self, settings: &[Setting]) -> Result<Self> {
        self.reread(self.document()?, settings, true)
    }

    /// With another release of NCCL, whose defaults it then has.
    pub fn with_nccl_version(&self, version: NcclVersion) -> Result<Self> {
        self.reread(self.document()?, &[Setting::new("nccl.version", version.to_string())], false)
    }

    /// Without its calibration, and the keys that only suit that one's model, as the start of a new one.
    pub fn uncalibrated(&self) -> Result<Self> {
        let Some(record) = &self.spec.calibration else { return Ok(self.clone()) };
        let mut document = Value::Table(self.document()?);
        let outdated = record.outdated.iter().filter(|key| !self.spec.changes.contains(key)).map(String::as_str);
        for key in outdated.chain(["calibration"]) {
            put(&mut document, &self.path_of(key)?, None);
        }
        self.reread(table_of(document), &[], false)
    }

    /// The same system, with the `[nccl]` keys that it leaves to the defaults written out.
    pub fn with_nccl_defaults(&self) -> Result<Self> {
        let mut document = self.document()?;
        if let Some(Value::Table(own)) = document.get_mut("nccl") {
            *own = self.catalog().nccl_table(own).map_err(|invalid| invalid.error)?;
        }
        self.reread(document, &[], false)
    }

    /// The system of a `document` with `settings`, which takes this one's place.
    pub(super) fn reread(&self, document: Table, settings: &[Setting], are_changes: bool) -> Result<Self> {
        let (mut document, mut paths, mut changes) = (Value::Table(document), Vec::new(), self.spec.changes.clone());
        for setting in settings {
            let path = self.path_of(&setting.key).map_err(|error| setting.blame(error))?;
            let no_place = || setting.blame(Error::new(format!("there is no `{}` in this system", setting.key)));
            put(&mut document, &path, setting.value.clone()).ok_or_else(no_place)?;
            setting.value.iter().for_each(|value| _ = spread_rate(&mut document, &path, value));
            paths.push(path.join("."));
            changes.extend((are_changes && !changes.contains(&setting.key)).then(|| setting.key.clone()));
        }
        let mut document = table_of(document);
        document.insert("edited".into(), changes.into());
        let system = Self::read(self.name(), document, self.catalog().clone()).map_err(|invalid| {
            match paths.iter().position(|path| path.starts_with(&invalid.key) || invalid.key.starts_with(path)) {
                Some(index) => settings[index].blame(invalid.error),
                None => self.once_changed(invalid),
            }
        })?;
        Ok(system.with_seed(self.fabric.seed))
    }

    fn path_of(&self, key: &str) -> Result<Vec<String>> {
        let names = || self.fabric.tiers().iter().map(|tier| tier.level.name.as_str());
        let in_level = names().enumerate().find_map(|(index, name)| {
            let rest = key.strip_prefix(name)?.strip_prefix('.')?;
            // A level may well share its name with a section, such as `host`.
            (!SECTIONS.contains(&name) || is_key_of_level(rest)).then(|| format!("level.{index}.{rest}"))
        });
        let full = match (in_level, key.split_once('.')) {
            (Some(full), _) => full,
            (None, None) if key.starts_with("NCCL_") => format!("nccl.env.{key}"),
            (None, Some((first, _))) if !SECTIONS.contains(&first) => {
                return Err(unknown_name("level or section", first, names().chain(SECTIONS)));
            }
            _ => key.into(),
        };
        Ok(full.splitn(8, '.').map(String::from).collect())
    }
}

fn table_of(document: Value) -> Table {
    if let Value::Table(table) = document { table } else { Table::new() }
}

fn is_key_of_level(key: &str) -> bool {
    let first = key.split('.').next().unwrap_or(key);
    schemars::schema_for!(Level).pointer(&format!("/properties/{first}")).is_some()
}

/// A rate that is set for all workloads also replaces those that they have of their own.
fn spread_rate(document: &mut Value, path: &[String], value: &Value) -> Option<()> {
    let [section, rate] = path else { return None };
    let is_rate = section == "training" && crate::Rates::KEYS.contains(&rate.as_str());
    for workload in document.get_mut(section).filter(|_| is_rate)?.get_mut("workload")?.as_array_mut()? {
        workload.get_mut("rates")?.as_table_mut()?.insert(rate.clone(), value.clone());
    }
    Some(())
}

/// `None` if the path runs through something that is no table or list, or removes what is not there.
fn put(place: &mut Value, path: &[String], value: Option<Value>) -> Option<()> {
    let (part, rest) = path.split_first()?;
    let empty = || if rest[0].parse::<usize>().is_ok() { Value::Array(Vec::new()) } else { Value::Table(Table::new()) };
    match (place, value) {
        (Value::Table(table), Some(value)) if rest.is_empty() => _ = table.insert(part.clone(), value),
        (Value::Table(table), None) if rest.is_empty() => _ = table.remove(part)?,
        (Value::Table(table), value) => put(table.entry(part).or_insert_with(empty), rest, value)?,
        (Value::Array(items), value) => {
            let index = part.parse().ok().filter(|&index| index <= items.len())?;
            if index == items.len() {
                items.push(Table::new().into());
            }
            match value {
                Some(value) if rest.is_empty() => items[index] = value,
                None if rest.is_empty() => _ = items.remove(index),
                value => put(&mut items[index], rest, value)?,
            }
        }
        _ => return None,
    }
    Some(())
}
