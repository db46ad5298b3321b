//! Workload files: a model, and the settings of its training run.

use std::num::NonZeroU32;
use std::path::Path;

use collsim_base::{Dtype, Error, Gating, OptionName, Result, Source, counted, sequence_length};
use collsim_machine::{Invalid, document};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::training::model::{Model, Shape, dimension, hugging_face};
use crate::training::{ContextParallel, Dispatcher, Framework, Gradients, Module, Precision};

#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    /// What a system file keeps its rates under.
    pub name: String,
    pub description: Option<String>,
    pub model: Model,
    /// In tokens.
    pub sequence: u32,
    /// The sequences of one step, and of one pass.
    pub global_batch: u32,
    pub micro_batch: u32,
    /// The optimizer's state is split among the ranks that hold the same weights.
    pub distributed_optimizer: bool,
    pub context_parallel: ContextParallel,
    pub precision: Precision,
    pub gradients: Gradients,
    pub split_logits: bool,
    pub flash_attention: bool,
    pub(crate) expert_imbalance: f64,
    pub(crate) split_experts: Option<bool>,
    pub stage_layers: Option<Vec<u32>>,
    pub dispatch: Dispatcher,
    pub dispatch_dtype: Precision,
    pub max_nodes: Option<NonZeroU32>,
    pub overlap_experts: bool,
    /// What `SRC` works out again.
    pub recompute: Vec<Module>,
    pub activations: Precision,
    /// With one, only what that can run is allowed.
    pub framework: Option<Framework>,
    /// What its files say that is left out, in words.
    pub notes: Vec<String>,
}

/// Of a sequence: a number, or text such as "8k".
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "write a number of tokens, such as 8192 or \"8k\"")]
enum Length {
    Count(u32),
    Text(String),
}

/// A model, and the settings of its training run.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "collsim workload")]
struct File {
    /// The version of the file's format, which is 2.
    #[serde(default, rename = "format")]
    _format: document::FormatVersion,
    /// The name under which a system keeps rates that were fitted to this workload. By default it is the file's.
    name: Option<String>,
    /// A line of text for lists.
    description: Option<String>,
    /// The length of a sequence, in tokens.
    sequence: Length,
    /// The number of sequences in one step.
    global_batch: u32,
    /// The number of sequences in one forward pass. By default it is 1.
    micro_batch: Option<u32>,
    /// Whether the replicas split the optimizer's state, as in ZeRO 1. By default they do.
    distributed_optimizer: Option<bool>,
    /// How context parallelism communicates. By default it is `ring`.
    #[serde(default)]
    context_parallel: ContextParallel,
    /// The precision of a layer's matrix products. By default it is `bf16`.
    #[serde(default)]
    precision: Precision,
    /// The precision in which gradients are kept and reduced. By default it is `fp32`.
    #[serde(default)]
    gradients: Gradients,
    /// Whether each rank of a tensor group works out the loss on its own part of the vocabulary, as by default. If
    /// false, the logits are gathered.
    split_logits: Option<bool>,
    /// If false, attention writes its scores to memory. By default it is true.
    flash_attention: Option<bool>,
    /// The tokens of the busiest rank's experts, as a multiple of the mean. By default it is 1.
    expert_imbalance: Option<f64>,
    /// Whether tensor parallelism splits each expert. If not, `ep` counts through the tensor group too. By default it
    /// does where an expert is at least `hidden` wide.
    split_experts: Option<bool>,
    /// The number of layers in each of the `pp` × `vp` stages. By default they are as even as they can be.
    stage_layers: Option<Vec<u32>>,
    /// How tokens reach their experts. `all_to_all`, the default, sends a copy for each expert through NCCL.
    /// `expert-relay` sends one for each node, as DeepEP does.
    #[serde(default)]
    dispatch: Dispatcher,
    /// The precision of tokens on their way to the experts. Results return in bf16.
    #[serde(default)]
    dispatch_dtype: Precision,
    /// With `expert-relay`, the most NVLink domains that a token may go to.
    max_nodes: Option<NonZeroU32>,
    /// Whether one micro-batch's forward pass and another's backward pass hide each other's expert traffic, as they
    /// always do with `dual`. In a pipeline it needs `vp`, and it excludes recomputing the experts.
    #[serde(default)]
    overlap_experts: bool,
    /// The modules that the layout option `SRC` works out again in the backward pass.
    recompute: Option<Vec<Module>>,
    /// The precision in which the inputs of activation functions are kept. By default it is `bf16`.
    #[serde(default)]
    activations: Precision,
    /// The shape of the transformer.
    model: Shape,
}

impl Workload {
    /// The layers in front of a `place` in a pipeline of `places` virtual stages. If they do not divide evenly, the last place gets
    /// fewer: one for the head, and two for each layer of multi-token prediction. Then the first ones get one fewer, which keep the most activations.
    pub fn layers_before(&self, place: u32, places: u32) -> u32 {
        if let Some(listed) = &self.stage_layers {
            return listed[..place as usize].iter().sum();
        }
        let (layers, most) = (self.model.layers, self.model.layers.div_ceil(places));
        let short_in_front = (most * places - layers).saturating_sub((1 + 2 * self.model.mtp_layers).min(most));
        (place * most - place.min(short_in_front)).min(layers)
    }

    /// `name` stands unless the file gives one. `read` fetches a `config.json` beside the file that `source` names.
    pub fn parse(name: &str, source: &Source, read: impl FnOnce(&Path) -> Result<Source>) -> Result<Self> {
        if Self::is_config(source) {
            let message = format!("{} gives a model's shape, but no sequence length or batch size", source.name);
            return Err(Error::new(message).with_hint(format!(
                "pass {} and {}, or write a workload file with `sequence`, \
                 `global_batch` and, under [model], config = \"config.json\"",
                OptionName::Sequence,
                OptionName::GlobalBatch
            )));
        }
        let locate = |invalid| document::locate(source, invalid);
        let file: File = document::typed(document::parse(source)?).map_err(locate)?;
        let config = file.model.config.as_ref().map(|path| Path::new(&source.name).with_file_name(path));
        let (base, notes) = match &config {
            Some(path) => {
                let error = |error: Error| error.with_hint("the path counts from the workload file's folder");
                let unread = |cause| locate(Invalid { key: "model.config".into(), error: error(cause) });
                hugging_face::shape(&read(path).map_err(unread)?)?
            }
            None => Default::default(),
        };
        let model = file.model.over(base).model().map_err(locate)?;
        check_shares(&model, file.expert_imbalance, file.stage_layers.as_deref()).map_err(locate)?;
        let workload = Self {
            description: file.description,
            distributed_optimizer: file.distributed_optimizer.unwrap_or(true),
            context_parallel: file.context_parallel,
            precision: file.precision,
            gradients: file.gradients,
            flash_attention: file.flash_attention.unwrap_or(true),
            split_logits: file.split_logits.unwrap_or(true),
            expert_imbalance: file.expert_imbalance.unwrap_or(1.0),
            split_experts: file.split_experts,
            stage_layers: file.stage_layers,
            dispatch: file.dispatch,
            dispatch_dtype: file.dispatch_dtype,
            max_nodes: file.max_nodes,
            overlap_experts: file.overlap_experts,
            recompute: file.recompute.unwrap_or_else(|| Module::USUAL.into()),
            activations: file.activations,
            notes,
            ..Self::of(file.name.as_deref().unwrap_or(name), model)
        };
        let sequence = match file.sequence {
            Length::Count(tokens) => tokens,
            Length::Text(text) => {
                sequence_length(&text).map_err(|error| locate(Invalid { key: "sequence".into(), error }))?
            }
        };
        workload.batched(sequence, file.global_batch, file.micro_batch.unwrap_or(1)).map_err(locate)
    }

    pub fn schema() -> schemars::Schema {
        document::schema::<File>()
    }

    /// Whether `source` is JSON, as a Hugging Face `config.json` is.
    pub fn is_config(source: &Source) -> bool {
        source.name.ends_with(".json") || source.text.trim_start().starts_with('{')
    }

    /// From a Hugging Face `config.json` alone, with a workload file's defaults.
    pub fn from_config(name: &str, source: &Source, sequence: u32, global_batch: u32) -> Result<Self> {
        let (shape, notes) = hugging_face::shape(source)?;
        let model = shape.model().map_err(|it| it.error.about(&source.name))?;
        Self { notes, ..Self::of(name, model) }.with_batch(sequence, global_batch, 1)
    }

    /// Without what the `framework` cannot do.
    #[must_use]
    pub fn launched_by(mut self, framework: Framework) -> Self {
        match framework {
            Framework::Megatron => self.recompute.retain(|it| ![Module::AttnOutput, Module::MlpAct].contains(it)),
            Framework::Torchtitan => (self.overlap_experts, self.recompute) = (false, Module::USUAL.into()),
        }
        Self { framework: Some(framework), ..self }
    }

    /// `None` without experts.
    pub fn gating(&self) -> Option<Gating> {
        let experts = self.model.experts?;
        let [hidden, top_k, count] = [self.model.hidden, experts.top_k, experts.count].map(NonZeroU32::new);
        let skew = self.expert_imbalance.try_into().ok()?;
        Some(Gating { max_nodes: self.max_nodes, skew, ..Gating::new(hidden?, top_k?, count?) })
    }

    /// Of what a dispatch carries.
    pub fn token_dtype(&self) -> Dtype {
        if self.dispatch_dtype == Precision::Fp8 { Dtype::F8E4M3 } else { Dtype::Bf16 }
    }

    pub fn with_batch(self, sequence: u32, global_batch: u32, micro_batch: u32) -> Result<Self> {
        self.batched(sequence, global_batch, micro_batch).map_err(|invalid| invalid.error)
    }

    /// With a batch of one token, and a workload file's defaults.
    pub fn of(name: &str, model: Model) -> Self {
        Self {
            name: name.into(),
            description: None,
            model,
            sequence: 1,
            global_batch: 1,
            micro_batch: 1,
            distributed_optimizer: true,
            context_parallel: ContextParallel::default(),
            precision: Precision::default(),
            gradients: Gradients::default(),
            split_logits: true,
            flash_attention: true,
            expert_imbalance: 1.0,
            split_experts: None,
            stage_layers: None,
            dispatch: Dispatcher::default(),
            dispatch_dtype: Precision::default(),
            max_nodes: None,
            overlap_experts: false,
            recompute: Module::USUAL.into(),
            activations: Precision::default(),
            framework: None,
            notes: Vec::new(),
        }
    }

    fn batched(self, sequence: u32, global_batch: u32, micro_batch: u32) -> Result<Self, Invalid> {
        let (sequence, global_batch) = (dimension("sequence", sequence)?, dimension("global_batch", global_batch)?);
        if !global_batch.is_multiple_of(dimension("micro_batch", micro_batch)?) {
            let message = format!("micro-batches of {micro_batch} do not make up a global batch of {global_batch}");
            return Err(Invalid::new("micro_batch", message, "`micro_batch` must divide `global_batch`"));
        }
        Ok(Self { sequence, global_batch, micro_batch, ..self })
    }
}

/// Of how the work is dealt to experts and to stages.
fn check_shares(model: &Model, imbalance: Option<f64>, stage_layers: Option<&[u32]>) -> Result<(), Invalid> {
    let most = model.experts.map_or(1.0, |experts| f64::from(experts.count) / f64::from(experts.top_k));
    if let Some(imbalance) = imbalance.filter(|imbalance| !(1.0..=most).contains(imbalance)) {
        let hint = format!("use 1, for an even load, to {most}, for experts that get every token");
        return Err(Invalid::new("expert_imbalance", format!("`expert_imbalance` cannot be {imbalance}"), hint));
    }
    match stage_layers.map(|stages| stages.iter().copied().map(u64::from).sum::<u64>()) {
        Some(sum) if sum != u64::from(model.layers) => {
            let message = format!("the stages have {sum}, and the model {}", model.layers, sum = counted(sum, "layer"));
            Err(Invalid::new("stage_layers", message, "list the layers of every stage"))
        }
        _ => Ok(()),
    }
}
