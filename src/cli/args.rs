//! Options that several commands share.

use std::path::PathBuf;
use std::str::FromStr;

use collsim_measure::Hints;
use collsim_sim::{Limits, Options};
use collsim_system::{Setting, System};
use collsim_terms::{Collective, Error, Result};

use crate::bundled::Files;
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
        let missing = || {
            Error::new("no system is given")
                .with_hint("pass --system with a file, or a name from `collsim list systems`")
        };
        self.apply(inputs.system(self.system.as_ref().ok_or_else(missing)?)?)
    }

    /// `--set`, then `--nodes`. Faults come last, since they may name ranks that only the resized system has.
    pub fn apply(&self, system: System) -> Result<System> {
        let is_fault = |setting: &Setting| setting.key.split('.').next() == Some("fault") && setting.value.is_some();
        let (faults, others): (Vec<_>, Vec<_>) = self.set.iter().cloned().partition(is_fault);
        let with =
            |system: System, settings: &[Setting]| if settings.is_empty() { Ok(system) } else { system.with(settings) };
        let system = with(system, &others)?;
        with(self.nodes.map_or(Ok(system.clone()), |nodes| system.with_nodes(nodes))?, &faults)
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
    #[arg(long, value_parser = parsed::<Collective>)]
    collective: Option<Collective>,
    /// The ranks of a file that does not show them
    #[arg(long, value_name = "N")]
    ranks: Option<u32>,
    /// Read the column HEADER as NAME, as in time_ms=Latency
    #[arg(long, value_name = "NAME=HEADER", value_parser = column)]
    column: Vec<(String, String)>,
}

fn column(text: &str) -> Result<(String, String)> {
    let (name, header) = text.split_once('=').ok_or_else(|| Error::new("write it like time_ms=Latency"))?;
    Ok((name.trim().into(), header.trim().into()))
}

impl DataArgs {
    pub fn read(&self, inputs: &Inputs, nodes: Option<u32>) -> Result<Files> {
        if self.files.is_empty() {
            return Err(Error::new("no data file is given").with_hint("name one or more logs or tables"));
        }
        let hints = Hints { collective: self.collective, ranks: self.ranks, nodes, columns: self.column.clone() };
        let read = |path: &PathBuf| {
            let source = inputs.file(path)?;
            inputs.data(&source, &hints).map(|data| (source.name, data))
        };
        self.files.iter().map(read).collect()
    }
}
