//! A model's shape from a Hugging Face `config.json`.

use collsim_terms::{Error, Result, Source};
use serde_json::Value;

use crate::model::Shape;

/// The families whose layers are those of [`crate::Model`].
const FAMILIES: [&str; 5] = ["llama", "mistral", "phi3", "qwen2", "qwen3"];
const EXPERT_COUNTS: [&str; 3] = ["num_experts", "num_local_experts", "n_routed_experts"];

pub(crate) fn shape(source: &Source) -> Result<Shape> {
    let config: Value = serde_json::from_str(&source.text)
        .map_err(|cause| Error::new(format!("this is not JSON: {cause}")).at(source.line(cause.line())))?;
    let at = |key: &str| source.line_at(source.text.find(&format!("\"{key}\"")).unwrap_or(0));
    let supported = format!("collsim models dense decoders of the types {}", FAMILIES.join(", "));
    if let Some(key) = EXPERT_COUNTS.into_iter().find(|&key| config[key].as_u64().is_some_and(|count| count > 1)) {
        let message = "this is a mixture of experts, whose routing and expert parallelism are not modelled";
        return Err(Error::new(message).with_hint(supported).at(at(key)));
    }
    let family = config["model_type"].as_str().unwrap_or_default();
    if !FAMILIES.contains(&family) {
        let message = match family {
            "" => "there is no `model_type`, so this is not a Hugging Face config.json".into(),
            _ => format!("the layers of a `{family}` model are not known to be Llama's or Qwen's"),
        };
        let hint = format!("{supported}; if yours is built alike, write its shape in a workload's [model] table");
        return Err(Error::new(message).with_hint(hint).at(at("model_type")));
    }
    let wrong = |key: &str, kind: &str| Error::new(format!("`{key}` must be {kind}")).at(at(key));
    let optional = |key: &str| {
        let count = |value: &Value| u32::try_from(value.as_u64()?).ok().filter(|&count| count > 0);
        let given = Some(&config[key]).filter(|value| !value.is_null());
        given.map(|value| count(value).ok_or_else(|| wrong(key, "a whole number above 0"))).transpose()
    };
    let needed = |key: &str| optional(key)?.map(Some).ok_or_else(|| wrong(key, "given"));
    let flag = |key: &str| {
        let given = Some(&config[key]).filter(|value| !value.is_null());
        given.map(|value| value.as_bool().ok_or_else(|| wrong(key, "true or false"))).transpose()
    };
    Ok(Shape {
        config: None,
        layers: needed("num_hidden_layers")?,
        hidden: needed("hidden_size")?,
        ffn: needed("intermediate_size")?,
        heads: needed("num_attention_heads")?,
        kv_heads: optional("num_key_value_heads")?,
        head_width: optional("head_dim")?,
        vocabulary: needed("vocab_size")?,
        tied_embeddings: flag("tie_word_embeddings")?,
        // Qwen2 always has this bias, and no key for it.
        qkv_bias: flag("attention_bias")?.or(Some(family == "qwen2")),
        // Qwen names a window even where it uses none, and at most uses it in some layers.
        window: if family.starts_with("qwen") { None } else { optional("sliding_window")? },
    })
}
