//! A model's shape from a Hugging Face `config.json`.

use collsim_base::{Error, Result, Source};
use serde_json::Value;

use super::Shape;
use super::config::Config;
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
