//! A model's shape from a Hugging Face `config.json`.

use collsim_base::{Error, Place, Result, Source};
use serde_json::{Map, Value};

use super::Shape;
use super::families::FAMILIES;

const EXPERT_COUNTS: [&str; 3] = ["num_experts", "num_local_experts", "n_routed_experts"];

/// And what of the model is left out of it, in words.
pub(crate) fn shape(source: &Source) -> Result<(Shape, Vec<String>)> {
    // Python writes these, and JSON has no such numbers.
    let text =
        ["-Infinity", "Infinity", "NaN"].iter().fold(source.text.to_string(), |text, it| text.replace(it, "null"));
    let whole: Value = serde_json::from_str(&text)
        .map_err(|cause| Error::new(format!("this is not JSON: {cause}")).at(source.line(cause.line())))?;
    let mut keys = whole.as_object().cloned().unwrap_or_default();
    let of_text = whole["text_config"].as_object();
    keys.extend(of_text.cloned().unwrap_or_default());
    let name = keys.get("model_type").and_then(Value::as_str).unwrap_or_default().trim_end_matches("_text").to_owned();
    let mut config = Config { source, keys };
    let names = Vec::from_iter(FAMILIES.iter().flat_map(|family| family.names).copied()).join(", ");
    let hint =
        format!("collsim reads the types {names}; for another decoder, write its shape in a workload's [model] table");
    let Some(family) = FAMILIES.iter().find(|family| family.names.contains(&name.as_str())) else {
        let message = match name.as_str() {
            "" => "there is no `model_type`, so this is not a Hugging Face config.json".into(),
            _ => format!("the layers of a `{name}` model are not known"),
        };
        return Err(Error::new(message).with_hint(hint).at(config.at("model_type")));
    };
    family.defaults.iter().for_each(|&(key, value)| _ = config.keys.entry(key).or_insert(value.into()));
    let shape = (family.read)(&config)?;
    let has_experts = |key: &&str| config.get(key).as_u64().is_some_and(|count| count > 1);
    if let Some(key) = EXPERT_COUNTS.into_iter().find(has_experts).filter(|_| shape.experts.is_none()) {
        let message = format!("`{key}` makes this a mixture of experts, which a `{name}` model is not");
        return Err(Error::new(message).with_hint(hint).at(config.at(key)));
    }
    let tower = of_text.map(|_| "only the text model is read, and no vision or audio tower");
    Ok((shape, tower.into_iter().chain(family.omission).map(|it| format!("{}: {it}", source.name)).collect()))
}

pub(super) struct Config<'a> {
    source: &'a Source,
    keys: Map<String, Value>,
}

impl Config<'_> {
    pub fn get(&self, key: &str) -> &Value {
        self.keys.get(key).unwrap_or(&Value::Null)
    }

    fn at(&self, key: &str) -> Place {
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
        self.read(key, "a whole number", |value| value.as_u64()?.try_into().ok())
    }

    pub fn count(&self, key: &str) -> Result<Option<u32>> {
        self.read(key, "a whole number above 0", |value| value.as_u64()?.try_into().ok().filter(|&count| count > 0))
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
