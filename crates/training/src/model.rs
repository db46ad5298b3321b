//! The shape of a dense decoder with gated feed-forward layers, RMS norms and rotary positions.

use collsim_fabric::Invalid;
use schemars::JsonSchema;
use serde::Deserialize;

/// The largest width, count or length in a workload.
const MAX_DIMENSION: u32 = 1 << 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Model {
    pub layers: u32,
    pub hidden: u32,
    pub ffn: u32,
    pub heads: u32,
    pub kv_heads: u32,
    pub head_width: u32,
    pub vocabulary: u32,
    pub tied_embeddings: bool,
    pub qkv_bias: bool,
    /// The most tokens that one attends to.
    pub window: Option<u32>,
}

/// The `[model]` table of a workload file.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Shape {
    /// A Hugging Face `config.json`, which gives what the other keys do not.
    pub config: Option<String>,
    pub layers: Option<u32>,
    pub hidden: Option<u32>,
    pub ffn: Option<u32>,
    pub heads: Option<u32>,
    pub kv_heads: Option<u32>,
    pub head_width: Option<u32>,
    pub vocabulary: Option<u32>,
    pub tied_embeddings: Option<bool>,
    pub qkv_bias: Option<bool>,
    /// The most tokens that one attends to; by default, all before it.
    pub window: Option<u32>,
}

pub(crate) fn dimension(key: &str, value: u32) -> Result<u32, Invalid> {
    match (1..=MAX_DIMENSION).contains(&value) {
        true => Ok(value),
        false => Err(Invalid::new(key, format!("`{key}` cannot be {value}"), format!("use 1 to {MAX_DIMENSION}"))),
    }
}

impl Shape {
    /// The model with these keys, and those of `base` for the rest.
    pub fn over(&self, base: &Self) -> Result<Model, Invalid> {
        let needed = |name: &str, value: Option<u32>| {
            let key = format!("model.{name}");
            let hint = format!(r#"add a line `{name} = …` to [model], or config = "config.json""#);
            dimension(&key, value.ok_or_else(|| Invalid::new(&key, format!("the key `{name}` is missing"), hint))?)
        };
        let hidden = needed("hidden", self.hidden.or(base.hidden))?;
        let heads = needed("heads", self.heads.or(base.heads))?;
        let kv_heads = needed("kv_heads", self.kv_heads.or(base.kv_heads).or(Some(heads)))?;
        if !heads.is_multiple_of(kv_heads) {
            let message = format!("{heads} heads cannot share {kv_heads} KV heads evenly");
            return Err(Invalid::new("model.kv_heads", message, "`kv_heads` must divide `heads`"));
        }
        let head_width = self.head_width.or(base.head_width);
        if head_width.is_none() && !hidden.is_multiple_of(heads) {
            let message = format!("{heads} heads do not divide the hidden width {hidden}");
            return Err(Invalid::new("model.heads", message, "correct one of them, or give `head_width`"));
        }
        Ok(Model {
            layers: needed("layers", self.layers.or(base.layers))?,
            hidden,
            ffn: needed("ffn", self.ffn.or(base.ffn))?,
            heads,
            kv_heads,
            head_width: needed("head_width", head_width.or(Some(hidden / heads)))?,
            vocabulary: needed("vocabulary", self.vocabulary.or(base.vocabulary))?,
            tied_embeddings: self.tied_embeddings.or(base.tied_embeddings).unwrap_or(false),
            qkv_bias: self.qkv_bias.or(base.qkv_bias).unwrap_or(false),
            window: self.window.or(base.window).map(|window| dimension("model.window", window)).transpose()?,
        })
    }
}

impl Model {
    pub fn parameters(&self) -> f64 {
        let tables = if self.tied_embeddings { 1.0 } else { 2.0 };
        f64::from(self.layers) * self.layer_parameters(1) + tables * self.embedding() + f64::from(self.hidden)
    }

    /// The mean number of tokens that one attends to, under the causal mask and the window.
    pub(crate) fn attended(&self, sequence: u32) -> f64 {
        let window = f64::from(self.window.map_or(sequence, |window| window.min(sequence)));
        window - window * window / f64::from(sequence) / 2.0
    }

    /// Of all query heads together.
    pub(crate) fn query_width(&self) -> f64 {
        f64::from(self.heads) * f64::from(self.head_width)
    }

    /// Of the keys, and of the values.
    pub(crate) fn key_width(&self) -> f64 {
        f64::from(self.kv_heads) * f64::from(self.head_width)
    }

    /// The weights in a layer's matrices.
    pub(crate) fn layer_matrices(&self) -> f64 {
        f64::from(self.hidden) * (2.0 * self.query_width() + 2.0 * self.key_width() + 3.0 * f64::from(self.ffn))
    }

    /// On each of `tp` ranks, which split all but the two norms.
    pub(crate) fn layer_parameters(&self, tp: u32) -> f64 {
        let bias = if self.qkv_bias { self.query_width() + 2.0 * self.key_width() } else { 0.0 };
        (self.layer_matrices() + bias) / f64::from(tp) + 2.0 * f64::from(self.hidden)
    }

    /// The weights of the embedding, and of the output head.
    pub(crate) fn embedding(&self) -> f64 {
        f64::from(self.vocabulary) * f64::from(self.hidden)
    }
}
