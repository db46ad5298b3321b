//! Changing a system by key: `--set` and `--nodes`.

use std::fmt;
use std::str::FromStr;

use collsim_base::{Bandwidth, Error, Result, Time, unknown_name};
use toml::{Table, Value};

use crate::fabric::{Fabric, Level};
use crate::system::System;

/// Keys whose values are text even where they look like numbers.
const TEXT_KEYS: [&str; 3] = ["version", "name", "description"];
/// Tables beside the levels.
const SECTIONS: [&str; 7] = ["device", "host", "nccl", "fault", "level", "training", "calibration"];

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

    pub fn unset(key: impl Into<String>) -> Self {
        Self { key: key.into(), value: None }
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
    /// A copy with `settings` applied together.
    pub fn with(&self, settings: &[Setting]) -> Result<Self> {
        let (mut document, mut paths) = (Value::Table(Table::clone(&self.document)), Vec::new());
        for setting in settings {
            let path = self.path_of(&setting.key).map_err(|error| setting.blame(error))?;
            let no_place = || setting.blame(Error::new(format!("there is no `{}` in this system", setting.key)));
            put(&mut document, &path, setting.value.clone()).ok_or_else(no_place)?;
            setting.value.iter().for_each(|value| _ = spread_rate(&mut document, &path, value));
            paths.push(path.join("."));
        }
        let document = if let Value::Table(table) = document { table } else { Table::new() };
        let mut system = Self::check(&self.name, document, self.catalog.clone()).map_err(|invalid| {
            let culprit = paths.iter().position(|path| path.starts_with(&invalid.key) || invalid.key.starts_with(path));
            match culprit {
                Some(index) => settings[index].blame(invalid.error),
                None => invalid.error.about(format!("`{}` of {}, once changed", invalid.key, self.name)),
            }
        })?;
        (system.edited, system.fabric.seed) = (self.edited.clone(), self.fabric.seed);
        for Setting { key, .. } in settings {
            if !system.edited.contains(key) {
                system.edited.push(key.clone());
            }
        }
        Ok(system)
    }

    /// A copy with `faults` beside its own.
    pub fn with_faults(&self, faults: &[Value]) -> Result<Self> {
        let own = self.document.get("fault").and_then(Value::as_array).into_iter().flatten();
        self.with(&[Setting::new("fault", own.chain(faults).cloned().collect::<Vec<_>>())])
    }

    /// With other links than its file says, for a run that stands in for another.
    #[must_use]
    pub fn with_fabric(&self, fabric: Fabric) -> Self {
        Self { fabric, ..self.clone() }
    }

    /// The same, with its own levels changed by `edit`, and no faults.
    pub fn rebuilt(&self, edit: impl FnOnce(&mut Vec<Level>)) -> Result<Self> {
        Ok(self.with_fabric(self.fabric.rebuilt(edit)?))
    }

    /// With another hash for `ecmp`, which is no part of its file.
    #[must_use]
    pub fn with_seed(mut self, seed: u64) -> Self {
        self.fabric.seed = seed;
        self
    }

    /// The settings that multiply the `bandwidth` or `latency` of all links of a level.
    pub fn scaling(&self, level: usize, key: &str, factor: f64) -> Vec<Setting> {
        let own = format!("{}.{key}", self.fabric.tiers()[level].level.name);
        let own = self.get(&own).and_then(|value| Some(Setting::new(own, scaled(&value, factor)?)));
        // A graph's links may have values of their own.
        let mut links = self.get(&format!("level.{level}.links"));
        let values = links.iter_mut().filter_map(Value::as_array_mut).flatten().filter_map(|link| link.get_mut(key));
        let count = values.filter_map(|value| scaled(value, factor).map(|new| *value = new)).count();
        own.into_iter()
            .chain(links.filter(|_| count > 0).map(|it| Setting::new(format!("level.{level}.links"), it)))
            .collect()
    }

    /// With the `seen` keys no longer counted as changed, since a calibration has seen them.
    #[must_use]
    pub fn settled(mut self, seen: impl Fn(&str) -> bool) -> Self {
        self.edited.retain(|key| !seen(key));
        self
    }

    /// Without the keys that only suit its calibration's model, as the start of a new one.
    pub fn renewed(&self) -> Result<Self> {
        let outdated = self.spec.calibration.iter().flat_map(|record| &record.outdated);
        let settings =
            Vec::from_iter(outdated.filter(|key| !self.edited.contains(key) && self.states(key)).map(Setting::unset));
        Ok(Self { edited: self.edited.clone(), ..self.with(&settings)? })
    }

    /// The same system, with the `[nccl]` keys that it leaves to the defaults written out.
    pub fn with_nccl_defaults(&self) -> Result<Self> {
        let whole = self.with(&[Setting { key: "nccl".into(), value: self.get("nccl") }])?;
        Ok(Self { edited: self.edited.clone(), ..whole })
    }

    /// Whether the file itself gives `key` a value.
    pub fn states(&self, key: &str) -> bool {
        let Ok(path) = self.path_of(key) else { return false };
        path[1..].iter().fold(self.document.get(&path[0]), |value, part| part_of(value?, part)).is_some()
    }

    /// What the file says of `key` or, in `[nccl]`, what the defaults do.
    pub fn get(&self, key: &str) -> Option<Value> {
        let path = self.path_of(key).ok()?;
        let section = match path[0].as_str() {
            "nccl" => self.catalog.nccl_table(self.spec.nccl.as_ref().unwrap_or(&Table::new())).ok()?.into(),
            name => self.document.get(name)?.clone(),
        };
        path[1..].iter().try_fold(&section, |value, part| part_of(value, part)).cloned()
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

/// A share, a rate or a time, or a list of them, multiplied by `factor`.
pub fn scaled(value: &Value, factor: f64) -> Option<Value> {
    Some(match value {
        Value::Float(share) => (factor * share).into(),
        Value::Array(items) => items.iter().map(|item| scaled(item, factor)).collect::<Option<Vec<_>>>()?.into(),
        Value::String(text) if let Ok(rate) = text.parse::<Bandwidth>() => rate.scaled(factor).to_string().into(),
        _ => value.as_str()?.parse::<Time>().ok()?.scaled(factor).to_string().into(),
    })
}

fn part_of<'a>(value: &'a Value, part: &str) -> Option<&'a Value> {
    part.parse().map_or_else(|_| value.get(part), |index: usize| value.get(index))
}

fn is_key_of_level(key: &str) -> bool {
    let first = key.split('.').next().unwrap_or(key);
    schemars::schema_for!(Level).pointer(&format!("/properties/{first}")).is_some()
}

/// A rate that is set for all workloads also replaces those that they have of their own.
fn spread_rate(document: &mut Value, path: &[String], value: &Value) -> Option<()> {
    let [section, rate] = path else { return None };
    let is_rate = section == "training" && crate::system::Rates::KEYS.contains(&rate.as_str());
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
