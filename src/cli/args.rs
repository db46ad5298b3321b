//! Options that several commands share.

use std::path::PathBuf;
use std::str::FromStr;

use collsim_measure::{Data, Hints, Whole};
use collsim_sim::{Algorithm, Limits, Options};
use collsim_system::{Setting, System};
use collsim_terms::{Collective, Error, Result};
use collsim_training::Workload;

use super::console;
use crate::bundled::{self, Files};
use crate::inputs::Inputs;

/// A value parser for the types that read themselves.
pub fn parsed<T: FromStr<Err: Into<Error>>>(text: &str) -> Result<T> {
    text.parse().map_err(Into::into)
}

#[derive(clap::Args)]
pub struct SystemArgs {
    /// A bundled system (see `collsim list systems`) or a system file
    #[arg(long, value_name = "NAME|FILE")]
    pub system: Option<String>,
    /// Resize the outermost level; for a log that does not show it, the nodes that it ran on
    #[arg(long, value_name = "N")]
    pub nodes: Option<u32>,
    /// Change a key of the system, as in sip.topology=ring or NCCL_ALGO=Tree; no value removes it
    #[arg(long, visible_alias = "env", value_name = "KEY=VALUE", value_parser = parsed::<Setting>)]
    pub set: Vec<Setting>,
}

impl SystemArgs {
    pub fn load(&self, inputs: &Inputs) -> Result<System> {
        self.apply(&self.named(inputs)?)
    }

    fn named(&self, inputs: &Inputs) -> Result<System> {
        let missing = || {
            Error::new("no system is given")
                .with_hint("pass --system with a file, or a name from `collsim list systems`")
        };
        inputs.system(self.system.as_ref().ok_or_else(missing)?)
    }

    pub fn apply(&self, system: &System) -> Result<System> {
        let system = self.configure(system, self.nodes)?;
        if self.nodes.is_some() && system.hosts_per_node() > 1 {
            let (hosts, ranks) = (system.hosts_per_node(), system.fabric().ranks());
            console::note(format!(
                "a node of {} is an NVLink domain of {hosts} hosts, so it has {ranks} ranks",
                system.name()
            ));
        }
        Ok(system)
    }

    /// The same beside data, where `--nodes` counts the hosts that it is from.
    pub fn apply_for_data(&self, system: &System) -> Result<System> {
        self.configure(system, self.nodes.map(|hosts| hosts.div_ceil(system.hosts_per_node())))
    }

    fn configure(&self, system: &System, nodes: Option<u32>) -> Result<System> {
        let system = system.configured(&self.set, nodes)?;
        Algorithm::default_for(&system, system.spec().collective)?;
        system.remarks().for_each(console::note);
        Ok(system)
    }
}

#[derive(clap::Args)]
pub struct BatchArgs {
    /// Tokens in a sequence, in place of the workload's
    #[arg(long, value_name = "TOKENS", requires = "workload")]
    sequence: Option<u32>,
    /// Sequences in a step, in place of the workload's
    #[arg(long, value_name = "N", requires = "workload")]
    global_batch: Option<u32>,
    /// Sequences in a micro-batch, in place of the workload's
    #[arg(long, value_name = "N", requires = "workload")]
    micro_batch: Option<u32>,
}

impl BatchArgs {
    pub fn workload(&self, name_or_path: &str, inputs: &Inputs) -> Result<Workload> {
        let (name, source) = inputs.find(bundled::WORKLOADS, name_or_path, "".as_ref())?;
        let workload = match self.sequence.zip(self.global_batch).filter(|_| Workload::is_config(&source)) {
            Some((sequence, global_batch)) => Workload::from_config(&name, &source, sequence, global_batch)?,
            None => Workload::parse(&name, &source, |config| inputs.file(config))?,
        };
        let sequence = self.sequence.unwrap_or(workload.sequence());
        let global_batch = self.global_batch.unwrap_or(workload.global_batch());
        let micro_batch = self.micro_batch.unwrap_or(workload.micro_batch());
        workload.with_batch(sequence, global_batch, micro_batch)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Effort")]
pub struct EffortArgs {
    /// Simulate every flow, without folding or fast-forward; the result is the same
    #[arg(long)]
    no_shortcuts: bool,
    /// Refuse a run with more connections or lanes than this
    #[arg(long, value_name = "N", default_value_t = Limits::default().connections)]
    max_connections: u64,
    /// Refuse a run with more flows than this left after the shortcuts
    #[arg(long, value_name = "N", default_value_t = Limits::default().flows)]
    max_flows: u64,
}

impl EffortArgs {
    pub fn options(&self) -> Options<'static> {
        let limits = Limits { connections: self.max_connections, flows: self.max_flows };
        Options { shortcuts: !self.no_shortcuts, limits, ..Options::default() }
    }
}

#[derive(clap::Args)]
pub struct DataArgs {
    /// Logs, tables or profiles, recognised by content; - is standard input
    #[arg(value_name = "DATA")]
    pub files: Vec<PathBuf>,
    /// The collective of a file that does not show it
    #[arg(long, requires = "files", value_parser = parsed::<Collective>)]
    collective: Option<Collective>,
    /// The ranks of a file that does not show them
    #[arg(long, value_name = "N", requires = "files")]
    ranks: Option<u32>,
    /// The GPU that the data is from, as in h100, for a machine that has to be assumed
    #[arg(long, value_name = "NAME", requires = "files")]
    pub gpu: Option<String>,
    /// The hosts that one NVLink domain joins, as 18 in a GB200 NVL72 rack; no log shows it
    #[arg(long, value_name = "HOSTS", requires = "files", value_parser = clap::value_parser!(u32).range(1..=65_536))]
    domain: Option<u32>,
    /// Read the column HEADER as NAME, as in time_ms=Latency
    #[arg(long, value_name = "NAME=HEADER", requires = "files", value_parser = column)]
    column: Vec<(String, String)>,
}

fn column(text: &str) -> Result<(String, String)> {
    let (name, header) = text.split_once('=').ok_or_else(|| Error::new("write it like time_ms=Latency"))?;
    Ok((name.trim().into(), header.trim().into()))
}

impl DataArgs {
    /// The system that the data is held against.
    pub fn system(&self, args: &SystemArgs, inputs: &Inputs) -> Result<System> {
        let named = args.named(inputs)?;
        args.apply_for_data(&self.domain.map_or(Ok(named.clone()), |hosts| named.with_domain(hosts))?)
    }

    pub fn read(&self, inputs: &Inputs, nodes: Option<u32>, system: Option<&System>) -> Result<Files> {
        if self.files.is_empty() {
            return Err(Error::new("no data file is given").with_hint("name one or more logs or tables"));
        }
        let whole = |system: &System| Whole {
            collective: system.spec().collective,
            ranks: system.fabric().ranks(),
            nodes: system.hosts(),
        };
        let (columns, system) = (self.column.clone(), system.map(whole));
        let hints = Hints { collective: self.collective, ranks: self.ranks, nodes, columns, system };
        let read = |path: &PathBuf| {
            let source = inputs.file(path)?;
            let mut data = inputs.data(&source, &hints)?;
            if let Data::Timings(timings) = &mut data {
                for run in &mut timings.runs {
                    (run.gpu, run.domain) = (self.gpu.clone().or(run.gpu.take()), self.domain);
                }
            }
            Ok((source.name, data))
        };
        self.files.iter().map(read).collect()
    }
}
