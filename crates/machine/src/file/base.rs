//! A file that says only how it differs from a bundled system.

use collsim_base::{Result, Source, unknown_name};
use toml::{Table, Value};

use super::format_1;
use crate::fabric::Invalid;
use crate::{Catalog, document};

/// A file's keys, laid over those of its `base`.
pub(crate) struct Merged<'a> {
    pub document: Table,
    source: &'a Source,
    /// Where each of the file's own levels has gone.
    levels: Option<Vec<usize>>,
}

impl<'a> Merged<'a> {
    /// In the newest format.
    pub fn read(source: &'a Source, catalog: &Catalog) -> Result<Self> {
        let own = document::parse(source)?;
        let is_format_1 = own.get("format").is_none_or(|format| format.as_integer() == Some(1));
        let mut merged = Self::over_base(own, source, catalog)?;
        if is_format_1 {
            format_1::convert(&mut merged.document);
        }
        Ok(merged)
    }

    /// A level replaces keys of the base's level of that name, or else comes after those.
    fn over_base(mut own: Table, source: &'a Source, catalog: &Catalog) -> Result<Self> {
        let Some(base) = own.remove("base") else { return Ok(Self { document: own, source, levels: None }) };
        let name = base.as_str().unwrap_or_default();
        let unknown =
            || Invalid { key: "base".into(), error: unknown_name("bundled system", name, catalog.systems.keys()) };
        let text = catalog.systems.get(name).ok_or_else(|| document::locate(source, unknown()))?;
        let bundled = Source::new(name, text);
        let mut document = Merged::over_base(document::parse(&bundled)?, &bundled, catalog)?.document;
        document.remove("description");

        let mut levels = document.get("level").and_then(Value::as_array).cloned().unwrap_or_default();
        let inherited =
            document.get("edited").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
        let (mut places, mut edited) = (Vec::new(), Vec::from_iter(inherited.map(String::from)));
        for level in own.get("level").and_then(Value::as_array).into_iter().flatten() {
            let place = levels.iter().position(|known| known.get("name") == level.get("name")).unwrap_or(levels.len());
            let name = level.get("name").and_then(Value::as_str).unwrap_or_default();
            match (levels.get_mut(place), level) {
                (Some(Value::Table(known)), Value::Table(keys)) => {
                    let changed = keys.keys().filter(|key| !["name", "shape"].contains(&key.as_str()));
                    edited.extend(changed.map(|key| format!("{name}.{key}")));
                    known.extend(keys.clone());
                }
                _ => {
                    edited.push(name.into());
                    levels.push(level.clone());
                }
            }
            places.push(place);
        }
        own.extend(own.get("level").is_none_or(Value::is_array).then(|| ("level".into(), levels.into())));
        edited.extend(
            ["device", "host", "overheads", "nccl", "fault"]
                .into_iter()
                .filter(|it| own.contains_key(*it))
                .map(String::from),
        );
        document.insert("edited".into(), edited.into());
        document::merge(&mut document, &own);
        Ok(Self { document, source, levels: Some(places) })
    }

    /// Points an error in the merged keys at its line in the file.
    pub fn locate(&self, mut invalid: Invalid) -> collsim_base::Error {
        let place = invalid.key.strip_prefix("level.").map(|rest| rest.split_once('.').unwrap_or((rest, "")));
        if let Some((levels, (place, rest))) = self.levels.as_ref().zip(place) {
            let own = levels.iter().position(|it| it.to_string() == place);
            invalid.key = own.map_or("base".into(), |own| format!("level.{own}.{rest}"));
        }
        document::locate(self.source, invalid)
    }
}
