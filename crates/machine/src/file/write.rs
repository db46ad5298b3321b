//! From a system to a document: the one that it was read from, with what has changed since.

use std::sync::Arc;

use collsim_base::{Error, Result};
use toml::{Table, Value};

use crate::document::FORMAT;
use crate::system::{Spec, System};

impl System {
    /// As a system file, which reads back to the same system.
    pub fn to_toml(&self) -> Result<String> {
        toml::to_string(&self.to_table()?).map_err(unwritable)
    }

    pub fn to_table(&self) -> Result<Table> {
        let mut document = Table::from_iter([("format".into(), FORMAT.into())]);
        let Spec { calibration, training, changes, .. } = self.spec();
        if !changes.is_empty() && (calibration.is_some() || training.fit.is_some() || !training.workload.is_empty()) {
            document.insert("edited".into(), changes.clone().into());
        }
        document.extend(self.document()?);
        Ok(document)
    }

    /// Without `format` and `edited`.
    pub(super) fn document(&self) -> Result<Table> {
        let mut document = self.origin.document.clone();
        if !Arc::ptr_eq(&self.spec, &self.origin.spec) {
            let mut read = Spec::clone(&self.origin.spec);
            if self.has_gpus() && read.nccl.is_none() {
                read.nccl = Some(self.catalog().usual_nccl.clone());
                document.insert("nccl".into(), Table::new().into());
            }
            let [then, now] = [&read, self.spec()].map(|spec| Table::try_from(spec).map_err(unwritable));
            update(&mut document, &then?, &now?);
        }
        Ok(document)
    }
}

fn unwritable(cause: toml::ser::Error) -> Error {
    Error::new(format!("cannot write the system: {cause}"))
}

/// Makes the changes from `then` to `now` in a `document` that means `then`, but may leave out what has a default.
fn update(document: &mut Table, then: &Table, now: &Table) {
    document.retain(|key, _| now.contains_key(key) || !then.contains_key(key));
    for (key, now) in now.iter().filter(|&(key, now)| then.get(key) != Some(now)) {
        update_value(document.entry(key).or_insert_with(|| Table::new().into()), then.get(key), now);
    }
}

fn update_value(value: &mut Value, then: Option<&Value>, now: &Value) {
    match (value, then, now) {
        (Value::Table(table), Some(Value::Table(then)), Value::Table(now)) => update(table, then, now),
        (Value::Array(items), Some(Value::Array(then)), Value::Array(now)) if items.len() == now.len() => {
            let changed = items.iter_mut().zip(then).zip(now).filter(|((_, then), now)| then != now);
            changed.for_each(|((item, then), now)| update_value(item, Some(then), now));
        }
        (value, ..) => *value = now.clone(),
    }
}
