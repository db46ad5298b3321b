//! A model's shape from a Hugging Face `config.json`.

use collsim_base::{Error, Place, Result, Source};
use serde_json::Value;

use super::Shape;

/// Reads what sets a family apart.
type Reader = fn(&Config) -> Result<Shape>;

const FAMILIES: [(&str, Reader); 11] = [
    ("llama", llama),
    ("mistral", llama),
    ("phi3", llama),
    ("qwen2", qwen2),
    ("qwen3", qwen3),
    ("gpt2", gpt2),
    ("mixtral", mixtral),
    ("qwen2_moe", |config| qwen_moe(config, qwen2(config)?)),
    ("qwen3_moe", |config| qwen_moe(config, qwen3(config)?)),
    ("deepseek_v2", deepseek),
    ("deepseek_v3", deepseek),
];
const EXPERT_COUNTS: [&str; 3] = ["num_experts", "num_local_experts", "n_routed_experts"];

pub(crate) fn shape(source: &Source) -> Result<Shape> {
    let keys: Value = serde_json::from_str(&source.text)
        .map_err(|cause| Error::new(format!("this is not JSON: {cause}")).at(source.line(cause.line())))?;
    let (config, family) = (Config { source, keys: &keys }, keys["model_type"].as_str().unwrap_or_default());
    let hint = format!(
        "collsim reads the types {}; for another decoder, write its shape in a workload's [model] table",
        FAMILIES.map(|(name, _)| name).join(", ")
    );
    let Some((_, read)) = FAMILIES.into_iter().find(|(name, _)| *name == family) else {
        let message = match family {
            "" => "there is no `model_type`, so this is not a Hugging Face config.json".into(),
            _ => format!("the layers of a `{family}` model are not known"),
        };
        return Err(Error::new(message).with_hint(hint).at(config.at("model_type")));
    };
    let shape = read(&config)?;
    let has_experts = |key: &&str| keys[key].as_u64().is_some_and(|count| count > 1);
    match EXPERT_COUNTS.into_iter().find(has_experts).filter(|_| shape.experts.is_none()) {
        Some(key) => {
            let message = format!("`{key}` makes this a mixture of experts, which a `{family}` model is not");
            Err(Error::new(message).with_hint(hint).at(config.at(key)))
        }
        None => Ok(shape),
    }
}

fn llama(config: &Config) -> Result<Shape> {
    Ok(Shape {
        layers: config.needed("num_hidden_layers")?,
        hidden: config.needed("hidden_size")?,
        ffn: config.needed("intermediate_size")?,
        heads: config.needed("num_attention_heads")?,
        kv_heads: config.count("num_key_value_heads")?,
        head_width: config.count("head_dim")?,
        vocabulary: config.needed("vocab_size")?,
        tied_embeddings: config.flag("tie_word_embeddings")?,
        qkv_bias: config.flag("attention_bias")?,
        window: config.count("sliding_window")?,
        ..Shape::default()
    })
}

/// Qwen names a window even where it uses none, and at most uses it in some layers.
fn qwen3(config: &Config) -> Result<Shape> {
    Ok(Shape { window: None, ..llama(config)? })
}

/// Qwen2 always has this bias, and no key for it.
fn qwen2(config: &Config) -> Result<Shape> {
    Ok(qwen3(config)?.over(Shape { qkv_bias: Some(true), ..Shape::default() }))
}

fn gpt2(config: &Config) -> Result<Shape> {
    let hidden = config.needed("n_embd")?;
    Ok(Shape {
        layers: config.needed("n_layer")?,
        hidden,
        ffn: config.count("n_inner")?.or(hidden.map(|hidden| hidden.saturating_mul(4))),
        heads: config.needed("n_head")?,
        vocabulary: config.needed("vocab_size")?,
        tied_embeddings: config.flag("tie_word_embeddings")?.or(Some(true)),
        qkv_bias: Some(true),
        gated: Some(false),
        positions: config.count("n_positions")?,
        ..Shape::default()
    })
}

fn mixtral(config: &Config) -> Result<Shape> {
    let (experts, top_k) = (config.needed("num_local_experts")?, config.needed("num_experts_per_tok")?);
    Ok(Shape { experts, top_k, ..llama(config)? })
}

/// Its dense layers are taken to come first.
fn qwen_moe(config: &Config, dense: Shape) -> Result<Shape> {
    let (expert_ffn, step) =
        (config.needed("moe_intermediate_size")?, config.count("decoder_sparse_step")?.unwrap_or(1));
    let layers = dense.layers.unwrap_or(0);
    let listed = config.keys["mlp_only_layers"].as_array().into_iter().flatten().filter_map(Value::as_u64);
    let listed =
        listed.filter(|&layer| layer < layers.into() && (layer + 1).is_multiple_of(step.into())).count() as u32;
    let shared = config.whole("shared_expert_intermediate_size")?.zip(expert_ffn);
    Ok(Shape {
        experts: config.count("num_local_experts")?.map_or_else(|| config.needed("num_experts"), |it| Ok(Some(it)))?,
        top_k: config.needed("num_experts_per_tok")?,
        expert_ffn,
        shared_experts: shared.map(|(shared, one)| shared.div_ceil(one)),
        dense_layers: Some((layers - layers / step).saturating_add(listed)),
        ..dense
    })
}

fn deepseek(config: &Config) -> Result<Shape> {
    let rope_width = config.needed("qk_rope_head_dim")?;
    let dense = llama(config)?;
    Ok(Shape {
        head_width: config.needed("qk_nope_head_dim")?.zip(rope_width).map(|(plain, rope)| plain.saturating_add(rope)),
        experts: config.needed("n_routed_experts")?,
        top_k: config.needed("num_experts_per_tok")?,
        expert_ffn: config.needed("moe_intermediate_size")?,
        shared_experts: config.whole("n_shared_experts")?,
        dense_layers: config.whole("first_k_dense_replace")?.min(dense.layers),
        kv_rank: config.needed("kv_lora_rank")?,
        query_rank: config.count("q_lora_rank")?,
        rope_width,
        value_width: config.needed("v_head_dim")?,
        ..dense
    })
}

struct Config<'a> {
    source: &'a Source,
    keys: &'a Value,
}

impl Config<'_> {
    fn at(&self, key: &str) -> Place {
        self.source.line_at(self.source.text.find(&format!("\"{key}\"")).unwrap_or(0))
    }

    fn wrong(&self, key: &str, kind: &str) -> Error {
        Error::new(format!("`{key}` must be {kind}")).at(self.at(key))
    }

    fn read<T>(&self, key: &str, kind: &str, convert: impl Fn(&Value) -> Option<T>) -> Result<Option<T>> {
        let given = Some(&self.keys[key]).filter(|value| !value.is_null());
        given.map(|value| convert(value).ok_or_else(|| self.wrong(key, kind))).transpose()
    }

    fn whole(&self, key: &str) -> Result<Option<u32>> {
        self.read(key, "a whole number", |value| value.as_u64()?.try_into().ok())
    }

    fn count(&self, key: &str) -> Result<Option<u32>> {
        self.read(key, "a whole number above 0", |value| value.as_u64()?.try_into().ok().filter(|&count| count > 0))
    }

    fn needed(&self, key: &str) -> Result<Option<u32>> {
        self.count(key)?.map(Some).ok_or_else(|| self.wrong(key, "given"))
    }

    fn flag(&self, key: &str) -> Result<Option<bool>> {
        self.read(key, "true or false", Value::as_bool)
    }
}
