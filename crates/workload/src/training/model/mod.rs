//! The shape of a decoder, and the matrices of its layers.

mod config;
mod families;
pub(crate) mod hugging_face;
mod shape;

pub use shape::Shape;
pub(crate) use shape::dimension;

use crate::training::Module;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Model {
    pub layers: u32,
    pub hidden: u32,
    /// Of a dense layer.
    pub ffn: u32,
    pub heads: u32,
    pub kv_heads: u32,
    /// Of a query or a key.
    pub head_width: u32,
    pub vocabulary: u32,
    pub tied_embeddings: bool,
    pub qkv_bias: bool,
    /// The most tokens that one attends to.
    pub window: Option<u32>,
    /// Those that have it. They are taken to be spread evenly.
    pub windowed_layers: u32,
    /// Of multi-token prediction, beyond `layers`.
    pub mtp_layers: u32,
    /// Whether a feed-forward layer has three matrices, and not two.
    pub gated: bool,
    /// Those that have a learned embedding.
    pub positions: u32,
    pub experts: Option<Experts>,
    pub latent: Option<Latent>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Experts {
    pub count: u32,
    pub top_k: u32,
    pub ffn: u32,
    /// Those that every token goes through.
    pub shared: u32,
    /// The first layers, which have none.
    pub dense_layers: u32,
}

/// Attention whose queries, keys and values come from narrow vectors (DeepSeek-AI, arXiv:2405.04434).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Latent {
    pub query_rank: Option<u32>,
    pub kv_rank: u32,
    /// The part of `head_width` that carries the position.
    pub rope_width: u32,
    pub value_width: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layer {
    Dense,
    Sparse,
}

impl Layer {
    /// The feed-forward part that every token goes through.
    pub fn common_module(self) -> Module {
        if self == Self::Dense { Module::Mlp } else { Module::SharedExperts }
    }

    pub fn activation_module(self) -> Module {
        if self == Self::Dense { Module::MlpAct } else { Module::MoeAct }
    }
}

/// Weights that take a vector of `inputs` to one of `outputs`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WeightMatrix {
    pub inputs: f64,
    pub outputs: f64,
    /// The side that tensor parallelism splits.
    pub split: TensorSplit,
    /// That whose recomputation repeats its product.
    pub module: Option<Module>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TensorSplit {
    Inputs,
    Outputs,
    Neither,
}

impl WeightMatrix {
    fn new(inputs: impl Into<f64>, outputs: impl Into<f64>, split: TensorSplit) -> Self {
        Self { inputs: inputs.into(), outputs: outputs.into(), split, module: None }
    }

    fn of(self, module: Module) -> Self {
        Self { module: Some(module), ..self }
    }

    /// What each of `ranks` holds.
    pub fn part(self, ranks: u32) -> Self {
        let parts = |side: TensorSplit| if self.split == side { f64::from(ranks) } else { 1.0 };
        Self {
            inputs: self.inputs / parts(TensorSplit::Inputs),
            outputs: self.outputs / parts(TensorSplit::Outputs),
            ..self
        }
    }

    pub fn weights(self) -> f64 {
        self.inputs * self.outputs
    }
}

impl Model {
    pub fn parameters(&self) -> f64 {
        let tables = if self.tied_embeddings { 1.0 } else { 2.0 };
        let experts = f64::from(self.experts.map_or(0, |experts| experts.count)) * self.expert_weights();
        let of_layer = |layer| self.layer_parameters(layer, 1) + if layer == Layer::Sparse { experts } else { 0.0 };
        self.over_layers(of_layer)
            + f64::from(self.mtp_layers) * self.joining().weights()
            + tables * self.embedding()
            + f64::from(self.hidden) * f64::from(1 + self.positions)
    }

    /// Of both passes, for one token of a `sequence`: those that the model needs, and so no recomputation.
    pub fn operations(&self, sequence: u32) -> f64 {
        let experts = f64::from(self.experts.map_or(0, |experts| experts.top_k)) * self.expert_weights();
        let attention = (self.query_width() + self.output_width()) * self.attended(sequence);
        let of_layer = |layer| {
            let own: f64 = self.matrices(layer).into_iter().map(WeightMatrix::weights).sum();
            own + attention + if layer == Layer::Sparse { experts } else { 0.0 }
        };
        let predictions = f64::from(self.mtp_layers) * (self.joining().weights() + self.embedding());
        6.0 * (self.over_layers(of_layer) + self.embedding() + predictions)
    }

    fn over_layers(&self, of: impl Fn(Layer) -> f64) -> f64 {
        let dense = self.dense_layers();
        f64::from(dense) * of(Layer::Dense)
            + f64::from(self.layers - dense) * of(Layer::Sparse)
            + f64::from(self.mtp_layers) * of(self.last_layer())
    }

    /// Multi-token prediction has one of its kind.
    pub(crate) fn last_layer(&self) -> Layer {
        if self.dense_layers() < self.layers { Layer::Sparse } else { Layer::Dense }
    }

    /// What joins a hidden state with the next token's embedding, in multi-token prediction.
    pub(crate) fn joining(&self) -> WeightMatrix {
        WeightMatrix::new(2.0 * f64::from(self.hidden), self.hidden, TensorSplit::Outputs)
    }

    /// The bytes of the keys and values that a request of so many `tokens` keeps on each of `tp` ranks, at 16 bits.
    pub fn kv_cache(&self, tokens: u32, tp: u32) -> f64 {
        let of_heads = self.key_value_width() / f64::from(tp.min(self.kv_heads));
        let width = self.latent.map_or(of_heads, |it| f64::from(it.kv_rank) + f64::from(it.rope_width));
        2.0 * width * f64::from(self.layers) * self.over_windows(tokens, |window| window)
    }

    /// The mean over the layers of what follows from the most tokens of a `sequence` that one attends to.
    fn over_windows(&self, sequence: u32, of: impl Fn(f64) -> f64) -> f64 {
        let share = f64::from(self.windowed_layers) / f64::from(self.layers);
        let window = self.window.map_or(sequence, |window| window.min(sequence));
        share * of(window.into()) + (1.0 - share) * of(sequence.into())
    }

    pub(crate) fn dense_layers(&self) -> u32 {
        self.experts.map_or(self.layers, |experts| experts.dense_layers)
    }

    /// The mean number of tokens that one attends to, under the causal mask and the window.
    pub(crate) fn attended(&self, sequence: u32) -> f64 {
        self.over_windows(sequence, |window| window - window * window / f64::from(sequence) / 2.0)
    }

    /// Of all heads together, as are the next two.
    pub(crate) fn query_width(&self) -> f64 {
        f64::from(self.heads) * f64::from(self.head_width)
    }

    /// Of attention's result.
    pub(crate) fn output_width(&self) -> f64 {
        f64::from(self.heads) * f64::from(self.latent.map_or(self.head_width, |latent| latent.value_width))
    }

    /// Of the keys and the values.
    pub(crate) fn key_value_width(&self) -> f64 {
        (self.query_width() + self.output_width()) * f64::from(self.kv_heads) / f64::from(self.heads)
    }

    /// Of the feed-forward part that every token of a layer goes through.
    pub(crate) fn common_ffn(&self, layer: Layer) -> f64 {
        let shared = self.experts.filter(|_| layer == Layer::Sparse).map(|it| f64::from(it.shared) * f64::from(it.ffn));
        shared.unwrap_or(self.ffn.into())
    }

    /// The vectors that a feed-forward layer's first product gives.
    pub(crate) fn branches(&self) -> f64 {
        if self.gated { 2.0 } else { 1.0 }
    }

    /// Of a layer, but for its routed experts.
    pub(crate) fn matrices(&self, layer: Layer) -> Vec<WeightMatrix> {
        let (hidden, queries) = (self.hidden, self.query_width());
        let mut matrices = match self.latent {
            None => vec![WeightMatrix::new(hidden, queries + self.key_value_width(), TensorSplit::Outputs)],
            Some(Latent { query_rank, kv_rank, rope_width, .. }) => {
                let without_rope = self.key_value_width() - f64::from(self.heads) * f64::from(rope_width);
                vec![
                    WeightMatrix::new(hidden, query_rank.unwrap_or(0) + kv_rank + rope_width, TensorSplit::Neither),
                    WeightMatrix::new(query_rank.unwrap_or(hidden), queries, TensorSplit::Outputs)
                        .of(Module::MlaUpProj),
                    WeightMatrix::new(kv_rank, without_rope, TensorSplit::Outputs).of(Module::MlaUpProj),
                ]
            }
        };
        matrices.push(WeightMatrix::new(self.output_width(), hidden, TensorSplit::Inputs));
        matrices.extend(
            self.feed_forward(self.common_ffn(layer), layer.common_module())
                .into_iter()
                .filter(|it| it.weights() > 0.0),
        );
        let router = self.experts.filter(|_| layer == Layer::Sparse);
        matrices.extend(router.map(|experts| WeightMatrix::new(hidden, experts.count, TensorSplit::Neither)));
        matrices
    }

    /// Of one routed expert.
    pub(crate) fn expert(&self) -> [WeightMatrix; 2] {
        self.feed_forward(self.experts.map_or(0, |experts| experts.ffn).into(), Module::Moe)
    }

    pub(crate) fn expert_weights(&self) -> f64 {
        self.expert().into_iter().map(WeightMatrix::weights).sum()
    }

    fn feed_forward(&self, width: f64, module: Module) -> [WeightMatrix; 2] {
        [
            WeightMatrix::new(self.hidden, self.branches() * width, TensorSplit::Outputs),
            WeightMatrix::new(width, self.hidden, TensorSplit::Inputs),
        ]
        .map(|matrix| matrix.of(module))
    }

    pub(crate) fn head(&self) -> WeightMatrix {
        WeightMatrix::new(self.hidden, self.vocabulary, TensorSplit::Outputs)
    }

    /// On each of `tp` ranks, but for the routed experts.
    pub(crate) fn layer_parameters(&self, layer: Layer, tp: u32) -> f64 {
        let bias = if self.qkv_bias { self.query_width() + self.key_value_width() } else { 0.0 };
        let matrices: f64 = self.matrices(layer).into_iter().map(|matrix| matrix.part(tp).weights()).sum();
        matrices + bias / f64::from(tp) + 2.0 * f64::from(self.hidden)
    }

    /// The weights of the embedding, and of the output head.
    pub(crate) fn embedding(&self) -> f64 {
        self.head().weights()
    }
}
