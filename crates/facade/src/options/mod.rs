//! Options that several commands share, each group declared once.

mod counts;
mod data;
mod experts;
mod job;
mod pictures;
mod system;

use collsim_base::{Collective, Error, Protocol, Rank, Result};
use collsim_collectives::Algorithm;
use collsim_sim::{Limits, Options};
use collsim_workload::training::{Precision, Workload};
pub(crate) use counts::Counts;
pub use data::DataOptions;
pub use experts::ExpertOptions;
pub use job::{JobOptions, WOULD_QUEUE, as_footprints};
pub use pictures::Pictures;
use serde::Serialize;
use serde_json::{Map, Value};
pub use system::SystemOptions;

use crate::bundled;
use crate::task::{Input, Task};

/// Declares options in clap's terms, for serde and, with its feature, for clap. All have defaults, so more can be added.
macro_rules! options {
    (
        $(#[doc = $doc:literal])* $(#[command($($command:tt)*)])?
        pub struct $name:ident {
            $($(#[doc = $help:literal])* $(#[arg($($arg:tt)*)])? $(#[command($flatten:ident)])? pub $key:ident: $type:ty,)*
        }
    ) => {
        $(#[doc = $doc])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "clap", derive(clap::Args) $(, command($($command)*))?)]
        #[serde(default)]
        #[non_exhaustive]
        pub struct $name {
            $(
                $(#[doc = $help])*
                $(#[cfg_attr(feature = "clap", arg($($arg)*))])?
                $(#[cfg_attr(feature = "clap", command($flatten))] #[serde($flatten)])?
                pub $key: $type,
            )*
        }
    };
}
pub(crate) use options;

/// The options that `request` does not leave at their defaults.
pub fn given<T: Serialize + Default>(request: &T) -> Vec<String> {
    let defaults = fields_of(&T::default());
    fields_of(request).into_iter().filter(|(key, value)| defaults.get(key) != Some(value)).map(|it| it.0).collect()
}

pub fn fields_of(request: &impl Serialize) -> Map<String, Value> {
    if let Ok(Value::Object(fields)) = serde_json::to_value(request) { fields } else { Map::new() }
}

pub fn required<'a, T>(value: &'a Option<T>, key: &str) -> Result<&'a T> {
    value.as_ref().ok_or_else(|| Error::new(format!("no {key} is given")).blaming(key))
}

options! {
    /// Which call it is.
    pub struct CallOptions {
        /// The collective: all_reduce (unless the system says otherwise), all_gather, reduce_scatter, broadcast, reduce, all_to_all,
        /// send_recv, gather, scatter, dispatch or combine
        #[arg(long)]
        pub collective: Option<Collective>,
        /// NCCL's protocol: ll, ll128 or simple; by default NCCL's tuner chooses
        #[arg(long)]
        pub protocol: Option<Protocol>,
        /// The root of a broadcast, a reduce or a binomial tree; by default 0
        #[arg(long, value_name = "RANK")]
        pub root: Option<Rank>,
    }
}

impl CallOptions {
    /// Rank 0 is let through where there is no root, since scripts pass it to all collectives alike.
    pub(crate) fn root(&self, collective: Collective, algorithms: &[Algorithm], task: &Task) -> Result<Rank> {
        let (root, is_idle) = (self.root.unwrap_or(0), !algorithms.iter().any(|it| it.has_root(collective)));
        let why = format!("on this {collective}: only a broadcast, a reduce and the binomial `tree` have a root");
        task.refuse(&["root"], is_idle && root != 0, &why)?;
        task.note_idle(&["root"], is_idle, &why);
        Ok(root)
    }
}

options! {
    /// A training run.
    pub struct WorkloadOptions {
        /// A bundled workload (see `collsim list workloads`), a workload file, or a Hugging Face config.json or its folder
        #[arg(long, value_name = "NAME|FILE")]
        pub workload: Option<Input>,
        /// Tokens in a sequence, such as 8192 or 8k, in place of the workload's
        #[arg(long, value_name = "TOKENS", value_parser = collsim_base::sequence_length)]
        pub sequence: Option<u32>,
        /// Sequences in a step, in place of the workload's
        #[arg(long, value_name = "N")]
        pub global_batch: Option<u32>,
        /// Sequences in a micro-batch, in place of the workload's
        #[arg(long, value_name = "N")]
        pub micro_batch: Option<u32>,
        /// The precision of matrix multiplications, bf16 or fp8, in place of the workload's
        #[arg(long)]
        pub precision: Option<Precision>,
    }
}

impl WorkloadOptions {
    pub(crate) fn load(&self, task: &Task) -> Result<Option<Workload>> {
        let changes = ["sequence", "global_batch", "micro_batch", "precision"];
        task.refuse(&changes, self.workload.is_none(), "without --workload")?;
        self.workload.as_ref().map(|input| self.of(input, task)).transpose()
    }

    /// Where only the model counts, so that a `config.json` needs no batch.
    pub(crate) fn model_of(input: &Input, task: &Task) -> Result<Workload> {
        Self::read(input, Some((1, 1)), task)
    }

    /// `batch` is the sequence and the global batch for a `config.json`.
    fn read(input: &Input, batch: Option<(u32, u32)>, task: &Task) -> Result<Workload> {
        let model = task.folder(input).filter(|_| input.name().and_then(|it| bundled::WORKLOADS.get(it)).is_none());
        let config = model.map(|folder| Input::from(folder.join("config.json")));
        let (name, source) = task.find(bundled::WORKLOADS, config.as_ref().unwrap_or(input), "".as_ref())?;
        let workload = match batch.filter(|_| Workload::is_config(&source)) {
            Some((sequence, global_batch)) => Workload::from_config(&name, &source, sequence, global_batch),
            None => Workload::parse(&name, &source, |config| task.file(config)),
        };
        workload.inspect(|workload| task.notes(&workload.notes))
    }

    pub(crate) fn of(&self, input: &Input, task: &Task) -> Result<Workload> {
        let mut workload = Self::read(input, self.sequence.zip(self.global_batch), task)?;
        let sequence = self.sequence.unwrap_or(workload.sequence);
        let global_batch = self.global_batch.unwrap_or(workload.global_batch);
        let micro_batch = self.micro_batch.unwrap_or(workload.micro_batch);
        workload.precision = self.precision.unwrap_or(workload.precision);
        workload.with_batch(sequence, global_batch, micro_batch)
    }
}

options! {
    /// What outputs may replace.
    pub struct Overwrite {
        /// Let an output replace any file, even an input or one that collsim did not write
        #[arg(long)]
        pub force: bool,
    }
}

options! {
    /// What a simulation may take.
    #[command(next_help_heading = "Effort")]
    pub struct Effort {
        /// Simulate every message, even of ranks that behave alike and of steps that repeat; the result is the same
        #[arg(long)]
        pub no_shortcuts: bool,
        /// Refuse a run with more connections between ranks than this, which bounds its memory; by default 6000000
        #[arg(long, value_name = "N")]
        pub max_connections: Option<u64>,
        /// Refuse a run with more messages to simulate than this, which bounds its time; by default 2000000000
        #[arg(long, value_name = "N")]
        pub max_flows: Option<u64>,
    }
}

impl Effort {
    pub(crate) fn options<'a>(&self, task: &'a Task) -> Options<'a> {
        let usual = Limits::default();
        let connections = self.max_connections.unwrap_or(usual.connections);
        let limits = Limits { connections, flows: self.max_flows.unwrap_or(usual.flows), ..Limits::default() };
        Options { shortcuts: !self.no_shortcuts, limits, ..task.options() }
    }
}
