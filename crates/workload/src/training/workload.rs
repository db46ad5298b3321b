//! Workload files: a model, and the settings of its training run.

use std::path::Path;

use collsim_base::{Error, OptionName, Result, Source, read_by_name};
use collsim_machine::{Invalid, document};
use schemars::JsonSchema;
use serde::Deserialize;
use strum::{Display, EnumMessage, IntoStaticStr, VariantArray};

use crate::training::model::{Model, Shape, dimension, hugging_face};

/// How ranks that each hold a part of the sequence attend to all of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum ContextParallel {
    /// Keys and values travel round a ring while attention runs.
    #[default]
    Ring,
    /// All-to-alls trade a part of the sequence for a part of the heads, and back.
    Ulysses,
}

read_by_name!(ContextParallel as "context parallelism");

/// Of the matrix products in a layer. The rest is 16 bits wide in either.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Precision {
    /// Also stands for fp16.
    #[default]
    Bf16,
    Fp8,
}

read_by_name!(Precision as "precision");

/// How gradients are kept and reduced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Gradients {
    #[default]
    Fp32,
    Bf16,
}

read_by_name!(Gradients as "type of gradients");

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
}

/// A model, and the settings of its training run.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "collsim workload")]
struct File {
    #[serde(default, rename = "format")]
    _format: document::FormatVersion,
    name: Option<String>,
    description: Option<String>,
    /// In tokens.
    sequence: u32,
    /// The sequences of one step.
    global_batch: u32,
    /// The sequences of one pass; 1 by default.
    micro_batch: Option<u32>,
    distributed_optimizer: Option<bool>,
    #[serde(default)]
    context_parallel: ContextParallel,
    #[serde(default)]
    precision: Precision,
    #[serde(default)]
    gradients: Gradients,
    /// Whether the loss works on the tensor group's parts of the vocabulary, as by default, or gathers them.
    split_logits: Option<bool>,
    /// Otherwise attention writes its scores to memory; by default true.
    flash_attention: Option<bool>,
    /// The tokens of the busiest rank's experts over the mean; 1 by default.
    expert_imbalance: Option<f64>,
    /// Whether tensor parallelism splits each expert; by default where one is at least `hidden` wide.
    split_experts: Option<bool>,
    /// The layers of each of the pp × vp stages; by default as even as they can be.
    stage_layers: Option<Vec<u32>>,
    model: Shape,
}

impl Workload {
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
        let base = match &config {
            Some(path) => {
                let error = |error: Error| error.with_hint("the path counts from the workload file's folder");
                let unread = |cause| locate(Invalid { key: "model.config".into(), error: error(cause) });
                hugging_face::shape(&read(path).map_err(unread)?)?
            }
            None => Shape::default(),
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
            ..Self::of(file.name.as_deref().unwrap_or(name), model)
        };
        workload.batched(file.sequence, file.global_batch, file.micro_batch.unwrap_or(1)).map_err(locate)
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
        let model = hugging_face::shape(source)?.model().map_err(|it| it.error.about(&source.name))?;
        Self::of(name, model).with_batch(sequence, global_batch, 1)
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
            let message = format!("the stages have {sum} layers, and the model {}", model.layers);
            Err(Invalid::new("stage_layers", message, "list the layers of every stage"))
        }
        _ => Ok(()),
    }
}
