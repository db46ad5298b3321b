//! A model as files describe it.

use collsim_machine::Invalid;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Experts, Latent, Model};

/// The largest width, count or length in a workload.
const MAX_DIMENSION: u32 = 1 << 24;

macro_rules! shape {
    ($($(#[doc = $doc:literal])* $key:ident: $type:ty,)+) => {
        /// The shape of a transformer.
        #[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct Shape {
            $($(#[doc = $doc])* pub $key: Option<$type>,)+
        }

        impl Shape {
            /// These keys, and those of `base` for the rest.
            pub(crate) fn over(self, base: Self) -> Self {
                Self { $($key: self.$key.or(base.$key)),+ }
            }
        }
    };
}

shape! {
    /// A Hugging Face `config.json`, which supplies the keys that this table leaves out. Its path counts from the
    /// workload file's folder.
    config: String,
    /// The number of layers.
    layers: u32,
    /// The width of the residual stream.
    hidden: u32,
    /// The inner width of a dense feed-forward layer.
    ffn: u32,
    /// The number of attention heads.
    heads: u32,
    /// The number of key and value heads. By default it is `heads`.
    kv_heads: u32,
    /// The width of one head. By default it is `hidden` / `heads`.
    head_width: u32,
    /// The number of tokens in the vocabulary.
    vocabulary: u32,
    /// Whether the output layer shares the embedding's weights. By default it does not.
    tied_embeddings: bool,
    /// Whether queries, keys and values have a bias. By default they do not.
    qkv_bias: bool,
    /// The window of sliding attention, in tokens. By default a token attends to all before it.
    window: u32,
    /// How many layers have that window, spread evenly. By default all do.
    windowed_layers: u32,
    /// The layers of multi-token prediction. Each adds a layer and a pass through the output layer to the last stage.
    mtp_layers: u32,
    /// Whether a feed-forward layer has three matrices, as by default, or two.
    gated: bool,
    /// The number of positions that have a learned embedding.
    positions: u32,
    /// The number of routed experts in a layer.
    experts: u32,
    /// The number of experts that a token goes to.
    top_k: u32,
    /// The inner width of one expert. By default it is `ffn`.
    expert_ffn: u32,
    /// The number of experts that every token goes through.
    shared_experts: u32,
    /// How many layers at the start have no experts.
    dense_layers: u32,
    /// With latent attention, the width to which keys and values are compressed.
    kv_rank: u32,
    /// With latent attention, the width to which queries are compressed, if they are.
    query_rank: u32,
    /// With latent attention, the part of `head_width` that carries the position.
    rope_width: u32,
    /// With latent attention, the width of a head's value. By default it is `head_width` less `rope_width`.
    value_width: u32,
}

pub(crate) fn dimension(key: &str, value: u32) -> Result<u32, Invalid> {
    within(key, value, [1, MAX_DIMENSION])
}

fn within(key: &str, value: u32, [least, most]: [u32; 2]) -> Result<u32, Invalid> {
    match (least..=most).contains(&value) {
        true => Ok(value),
        false => Err(Invalid::new(key, format!("`{key}` cannot be {value}"), format!("use {least} to {most}"))),
    }
}

fn needed(name: &str, value: Option<u32>) -> Result<u32, Invalid> {
    let key = format!("model.{name}");
    let hint = format!(r#"add a line `{name} = …` to [model], or config = "config.json""#);
    dimension(&key, value.ok_or_else(|| Invalid::new(&key, format!("the key `{name}` is missing"), hint))?)
}

fn optional(name: &str, value: Option<u32>) -> Result<Option<u32>, Invalid> {
    value.map(|value| needed(name, Some(value))).transpose()
}

/// Refuses `keys` that are given without `main`.
fn only_with(main: &str, keys: &[(&str, Option<u32>)]) -> Result<(), Invalid> {
    let Some((name, _)) = keys.iter().find(|(_, value)| value.is_some_and(|it| it > 0)) else { return Ok(()) };
    let hint = format!("add `{main}`, or leave it out");
    Err(Invalid::new(format!("model.{name}"), format!("`{name}` needs `{main}`"), hint))
}

impl Shape {
    pub fn model(&self) -> Result<Model, Invalid> {
        let (hidden, heads) = (needed("hidden", self.hidden)?, needed("heads", self.heads)?);
        let kv_heads = needed("kv_heads", self.kv_heads.or(Some(heads)))?;
        if !heads.is_multiple_of(kv_heads) {
            let message = format!("{heads} heads cannot share {kv_heads} KV heads evenly");
            return Err(Invalid::new("model.kv_heads", message, "`kv_heads` must divide `heads`"));
        }
        if self.head_width.is_none() && !hidden.is_multiple_of(heads) {
            let message = format!("{heads} heads do not divide the hidden width {hidden}");
            return Err(Invalid::new("model.heads", message, "correct one of them, or give `head_width`"));
        }
        let (layers, ffn) = (needed("layers", self.layers)?, needed("ffn", self.ffn.or(self.expert_ffn))?);
        let head_width = needed("head_width", self.head_width.or(Some(hidden / heads)))?;
        let latent = self.latent(head_width)?;
        Ok(Model {
            layers,
            hidden,
            ffn,
            heads,
            kv_heads: if latent.is_some() { heads } else { kv_heads },
            head_width,
            vocabulary: needed("vocabulary", self.vocabulary)?,
            tied_embeddings: self.tied_embeddings.unwrap_or(false),
            qkv_bias: self.qkv_bias.unwrap_or(false),
            window: optional("window", self.window)?,
            windowed_layers: within("model.windowed_layers", self.windowed_layers.unwrap_or(layers), [0, layers])?,
            mtp_layers: within("model.mtp_layers", self.mtp_layers.unwrap_or(0), [0, layers])?,
            gated: self.gated.unwrap_or(true),
            positions: within("model.positions", self.positions.unwrap_or(0), [0, MAX_DIMENSION])?,
            experts: self.experts(layers, ffn)?,
            latent,
        })
    }

    fn experts(&self, layers: u32, ffn: u32) -> Result<Option<Experts>, Invalid> {
        let Some(count) = optional("experts", self.experts.filter(|&count| count > 0))? else {
            let keys =
                [("top_k", self.top_k), ("expert_ffn", self.expert_ffn), ("shared_experts", self.shared_experts)];
            return only_with("experts", &keys).map(|()| None);
        };
        Ok(Some(Experts {
            count,
            top_k: within("model.top_k", needed("top_k", self.top_k)?, [1, count])?,
            ffn: needed("expert_ffn", self.expert_ffn.or(Some(ffn)))?,
            shared: within("model.shared_experts", self.shared_experts.unwrap_or(0), [0, MAX_DIMENSION])?,
            dense_layers: within("model.dense_layers", self.dense_layers.unwrap_or(0), [0, layers])?,
        }))
    }

    fn latent(&self, head_width: u32) -> Result<Option<Latent>, Invalid> {
        let Some(kv_rank) = optional("kv_rank", self.kv_rank)? else {
            let keys =
                [("query_rank", self.query_rank), ("rope_width", self.rope_width), ("value_width", self.value_width)];
            return only_with("kv_rank", &keys).map(|()| None);
        };
        let rope_width = within("model.rope_width", self.rope_width.unwrap_or(0), [0, head_width - 1])?;
        let value_width = needed("value_width", self.value_width.or(Some(head_width - rope_width)))?;
        Ok(Some(Latent { query_rank: optional("query_rank", self.query_rank)?, kv_rank, rope_width, value_width }))
    }
}
