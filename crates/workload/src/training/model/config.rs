//! The keys of a `config.json`, with errors at their lines.

use collsim_base::{Error, Place, Result, Source};
use serde_json::{Map, Value};

pub(super) struct Config<'a> {
    pub source: &'a Source,
    pub keys: Map<String, Value>,
}

impl Config<'_> {
    pub fn get(&self, key: &str) -> &Value {
        self.keys.get(key).unwrap_or(&Value::Null)
    }

    pub fn at(&self, key: &str) -> Place {
        self.source.line_at(self.source.text.find(&format!("\"{key}\"")).unwrap_or(0))
    }

    fn wrong(&self, key: &str, kind: &str) -> Error {
        Error::new(format!("`{key}` must be {kind}")).at(self.at(key))
    }

    fn read<T>(&self, key: &str, kind: &str, convert: impl Fn(&Value) -> Option<T>) -> Result<Option<T>> {
        let given = Some(self.get(key)).filter(|value| !value.is_null());
        given.map(|value| convert(value).ok_or_else(|| self.wrong(key, kind))).transpose()
    }

    pub fn whole(&self, key: &str) -> Result<Option<u32>> {
        self.read(key, "a whole number", whole_number)
    }

    pub fn count(&self, key: &str) -> Result<Option<u32>> {
        self.read(key, "a whole number above 0", |value| whole_number(value).filter(|&count| count > 0))
    }

    pub fn needed(&self, key: &str) -> Result<Option<u32>> {
        self.count(key)?.map(Some).ok_or_else(|| self.wrong(key, "given"))
    }

    /// Under its usual key, or an `older` one.
    pub fn either(&self, key: &str, older: &str) -> Result<Option<u32>> {
        self.count(older)?.filter(|_| self.get(key).is_null()).map_or_else(|| self.needed(key), |it| Ok(Some(it)))
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>> {
        self.read(key, "true or false", Value::as_bool)
    }
}

/// JSON does not tell 4096 from 4096.0, and some programs write the second.
fn whole_number(value: &Value) -> Option<u32> {
    value.as_f64().filter(|&number| f64::from(number as u32) == number).map(|number| number as u32)
}
