//! What sets the families of Hugging Face's `transformers` apart.

use collsim_base::Result;
use serde_json::Value;

use super::Shape;
use super::config::Config;

pub(super) struct ModelFamily {
    /// Its values of `model_type`.
    pub names: &'static [&'static str],
    pub read: fn(&Config) -> Result<Shape>,
    /// For keys that a file leaves out.
    pub defaults: &'static [(&'static str, u32)],
    /// What a shape cannot say of it.
    pub omission: Option<&'static str>,
}

const fn family(
    names: &'static [&'static str],
    read: fn(&Config) -> Result<Shape>,
    defaults: &'static [(&'static str, u32)],
) -> ModelFamily {
    ModelFamily { names, read, defaults, omission: None }
}

/// The files of Gemma's larger models list only what differs from its smallest.
const GEMMA: &[(&str, u32)] = &[
    ("vocab_size", 262_208),
    ("hidden_size", 2304),
    ("intermediate_size", 9216),
    ("num_hidden_layers", 26),
    ("num_attention_heads", 8),
    ("num_key_value_heads", 4),
    ("head_dim", 256),
    ("sliding_window", 4096),
];
const QWEN_WINDOW: [(&str, u32); 2] = [("sliding_window", 4096), ("max_window_layers", 28)];

pub(super) const FAMILIES: &[ModelFamily] = &[
    family(&["llama", "olmo2", "granite"], llama, &[]),
    family(&["mistral", "ministral", "ministral3"], windowed, &[("num_key_value_heads", 8), ("sliding_window", 4096)]),
    family(&["phi3"], windowed, &[]),
    family(&["smollm3"], |config| tied(config, llama(config)?), &[("num_key_value_heads", 4)]),
    family(&["olmo3"], |config| full_in_every(4, config), &[("sliding_window", 4096)]),
    family(&["qwen2"], qwen2, &QWEN_WINDOW),
    family(&["qwen3", "qwen3_vl"], qwen3, &[QWEN_WINDOW[0], QWEN_WINDOW[1], ("head_dim", 128)]),
    family(&["gemma"], |config| tied(config, llama(config)?), &[("head_dim", 256)]),
    family(&["gemma2"], |config| tied(config, full_in_every(2, config)?), GEMMA),
    family(&["gemma3"], gemma3, GEMMA),
    ModelFamily {
        omission: Some("all layers are taken to have the same heads, and no embeddings of their own"),
        ..family(&["gemma4"], gemma4, GEMMA)
    },
    family(&["gpt2"], gpt2, &[]),
    family(
        &["gpt_neox", "phi"],
        |config| Ok(Shape { gated: Some(false), qkv_bias: Some(true), ..llama(config)? }),
        &[],
    ),
    family(&["falcon"], falcon, &[]),
    family(&["mixtral"], |config| mixture(config, windowed(config)?), &[("num_key_value_heads", 8)]),
    family(&["olmoe", "minimax_m2"], |config| mixture(config, llama(config)?), &[]),
    family(
        &["gpt_oss"],
        |config| mixture(config, full_in_every(2, config)?),
        &[("head_dim", 64), ("sliding_window", 128)],
    ),
    family(&["qwen2_moe"], |config| qwen_moe(config, qwen2(config)?), &QWEN_WINDOW),
    family(&["qwen3_moe", "qwen3_vl_moe"], |config| qwen_moe(config, qwen3(config)?), &[("num_key_value_heads", 4)]),
    ModelFamily {
        omission: Some("attention in chunks is taken for a sliding window of that length"),
        ..family(&["llama4"], llama4, &[("num_key_value_heads", 8), ("head_dim", 128), ("attention_chunk_size", 8192)])
    },
    family(&["glm4_moe"], fine_experts, &[("num_key_value_heads", 8)]),
    family(&["deepseek_v2", "deepseek_v3", "kimi_k2", "kimi_k25", "glm4_moe_lite"], deepseek, &[]),
];

fn llama(config: &Config) -> Result<Shape> {
    Ok(Shape {
        layers: config.needed("num_hidden_layers")?,
        hidden: config.needed("hidden_size")?,
        ffn: config.either("intermediate_size", "moe_intermediate_size")?,
        heads: config.needed("num_attention_heads")?,
        kv_heads: config.count("num_key_value_heads")?,
        head_width: config.count("head_dim")?,
        vocabulary: config.needed("vocab_size")?,
        tied_embeddings: config.flag("tie_word_embeddings")?,
        qkv_bias: config.flag("attention_bias")?,
        ..Shape::default()
    })
}

/// Unless the file says otherwise.
fn tied(config: &Config, shape: Shape) -> Result<Shape> {
    Ok(Shape { tied_embeddings: config.flag("tie_word_embeddings")?.or(Some(true)), ..shape })
}

/// With a window in all layers, or in those that `layer_types` marks.
fn windowed(config: &Config) -> Result<Shape> {
    let (shape, types) = (llama(config)?, config.get("layer_types").as_array());
    let marked = types.map(|types| types.iter().filter(|it| *it != "full_attention").count() as u32);
    Ok(Shape { window: config.count("sliding_window")?, windowed_layers: marked.min(shape.layers), ..shape })
}

/// Without `layer_types`, one layer in each `period` has no window.
fn full_in_every(period: u32, config: &Config) -> Result<Shape> {
    let shape = windowed(config)?;
    Ok(Shape { windowed_layers: shape.windowed_layers.or(shape.layers.map(|all| all - all / period)), ..shape })
}

/// Qwen names a window even where it uses none.
fn qwen3(config: &Config) -> Result<Shape> {
    if config.flag("use_sliding_window")? != Some(true) {
        return llama(config);
    }
    let (shape, full) = (windowed(config)?, config.whole("max_window_layers")?.unwrap_or(0));
    Ok(Shape { windowed_layers: shape.windowed_layers.or(shape.layers.map(|all| all.saturating_sub(full))), ..shape })
}

/// Qwen2 always has this bias, and no key for it.
fn qwen2(config: &Config) -> Result<Shape> {
    Ok(qwen3(config)?.over(Shape { qkv_bias: Some(true), ..Shape::default() }))
}

fn gemma3(config: &Config) -> Result<Shape> {
    tied(config, full_in_every(config.count("sliding_window_pattern")?.unwrap_or(6), config)?)
}

/// Its experts stand beside a dense part, which counts as so many shared ones.
fn gemma4(config: &Config) -> Result<Shape> {
    let dense = gemma3(config)?;
    if config.flag("enable_moe_block")? != Some(true) {
        return Ok(dense);
    }
    let expert_ffn = config.either("moe_intermediate_size", "expert_intermediate_size")?;
    let shared_experts = dense.ffn.zip(expert_ffn).map(|(shared, one)| shared.div_ceil(one));
    Ok(Shape {
        experts: config.needed("num_experts")?,
        top_k: config.needed("top_k_experts")?,
        expert_ffn,
        shared_experts,
        ..dense
    })
}

fn gpt2(config: &Config) -> Result<Shape> {
    let hidden = config.needed("n_embd")?;
    let shape = Shape {
        layers: config.needed("n_layer")?,
        hidden,
        ffn: config.count("n_inner")?.or(hidden.map(|hidden| hidden.saturating_mul(4))),
        heads: config.needed("n_head")?,
        vocabulary: config.needed("vocab_size")?,
        qkv_bias: Some(true),
        gated: Some(false),
        positions: config.count("n_positions")?,
        ..Shape::default()
    };
    tied(config, shape)
}

fn falcon(config: &Config) -> Result<Shape> {
    let hidden = config.needed("hidden_size")?;
    let shape = Shape {
        layers: config.either("num_hidden_layers", "n_layer")?,
        hidden,
        ffn: config.count("ffn_hidden_size")?.or(hidden.map(|hidden| hidden.saturating_mul(4))),
        heads: config.either("num_attention_heads", "n_head")?,
        kv_heads: match config.flag("new_decoder_architecture")? {
            Some(true) => config.count("num_kv_heads")?,
            _ => config.flag("multi_query")?.unwrap_or(true).then_some(1),
        },
        vocabulary: config.needed("vocab_size")?,
        gated: Some(false),
        ..Shape::default()
    };
    tied(config, shape)
}

fn mixture(config: &Config, dense: Shape) -> Result<Shape> {
    let experts = config.either("num_local_experts", "num_experts")?;
    Ok(Shape { experts, top_k: config.either("num_experts_per_tok", "experts_per_token")?, ..dense })
}

/// Its dense layers are taken to come first.
fn qwen_moe(config: &Config, dense: Shape) -> Result<Shape> {
    let (expert_ffn, step) =
        (config.needed("moe_intermediate_size")?, config.count("decoder_sparse_step")?.unwrap_or(1));
    let layers = dense.layers.unwrap_or(0);
    let listed = config.get("mlp_only_layers").as_array().into_iter().flatten().filter_map(Value::as_u64);
    let listed =
        listed.filter(|&layer| layer < layers.into() && (layer + 1).is_multiple_of(step.into())).count() as u32;
    let shared = config.whole("shared_expert_intermediate_size")?.zip(expert_ffn);
    Ok(Shape {
        expert_ffn,
        shared_experts: shared.map(|(shared, one)| shared.div_ceil(one)),
        dense_layers: Some((layers - layers / step).saturating_add(listed)),
        ..mixture(config, dense)?
    })
}

/// Its dense layers are taken to come first too.
fn llama4(config: &Config) -> Result<Shape> {
    let (shape, step) = (mixture(config, full_in_every(4, config)?)?, config.count("interleave_moe_layer_step")?);
    Ok(Shape {
        window: config.count("attention_chunk_size")?,
        ffn: config.count("intermediate_size_mlp")?.or(shape.ffn),
        expert_ffn: shape.ffn,
        shared_experts: Some(1),
        dense_layers: shape.layers.map(|all| all - all / step.unwrap_or(1)),
        ..shape
    })
}

/// Many small experts beside shared ones, after a few dense layers.
fn fine_experts(config: &Config) -> Result<Shape> {
    let dense = llama(config)?;
    Ok(Shape {
        experts: config.needed("n_routed_experts")?,
        top_k: config.needed("num_experts_per_tok")?,
        expert_ffn: config.needed("moe_intermediate_size")?,
        shared_experts: config.whole("n_shared_experts")?,
        dense_layers: config.whole("first_k_dense_replace")?.min(dense.layers),
        mtp_layers: config.whole("num_nextn_predict_layers")?,
        ..dense
    })
}

fn deepseek(config: &Config) -> Result<Shape> {
    let rope_width = config.needed("qk_rope_head_dim")?;
    Ok(Shape {
        head_width: config.needed("qk_nope_head_dim")?.zip(rope_width).map(|(plain, rope)| plain.saturating_add(rope)),
        kv_rank: config.needed("kv_lora_rank")?,
        query_rank: config.count("q_lora_rank")?,
        rope_width,
        value_width: config.needed("v_head_dim")?,
        ..fine_experts(config)?
    })
}
