use collsim_base::{Result, counted, printable};
use collsim_machine::{Attach, System};
use collsim_report::Content;
use collsim_sim::communicator;
use serde::Serialize;
use serde_json::{Value, json};

use super::report::{Report, csv};
use crate::options::{SystemOptions, options};
use crate::task::Task;

options! {
    /// Print a system as a file, with what follows from it
    pub struct Show {
        #[command(flatten)]
        pub system: SystemOptions,
        /// Also print the [nccl] keys that the file leaves to the defaults
        #[arg(long)]
        pub defaults: bool,
    }
}

/// A file, and its keys.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Shown {
    pub(super) value: Value,
    #[serde(skip)]
    pub(super) file: String,
    #[serde(skip)]
    pub(super) is_flat_in_csv: bool,
}

impl Show {
    pub(super) fn run(&self, task: &Task) -> Result<Shown> {
        let mut system = self.system.load(task)?;
        task.note_idle(&["defaults"], !system.has_gpus(), "on a system without an [nccl] section");
        if self.defaults && system.has_gpus() {
            system = system.with_nccl_defaults()?;
        }
        let facts = facts(&system)?;
        let mut value = json!({ "name": system.name(), "ranks": system.fabric().ranks(), "derived": facts });
        system.to_table()?.into_iter().for_each(|(key, own)| value[key] = json!(own));
        let comments: String = facts.iter().map(|fact| format!("# {}\n", printable(fact))).collect();
        Ok(Shown { value, file: format!("{comments}\n{}", system.to_toml()?), is_flat_in_csv: true })
    }
}

impl Report for Shown {
    fn text(&self) -> Result<Content<'_>> {
        Ok(self.file.clone().into())
    }

    fn csv(&self) -> Result<Content<'_>> {
        if self.is_flat_in_csv { csv(leaves(String::new(), &self.value)) } else { self.text() }
    }
}

fn facts(system: &System) -> Result<Vec<String>> {
    let mut facts = vec![format!("{}: {}", system.name(), counted(system.fabric().ranks(), "rank"))];
    for (level, tier) in system.fabric().tiers().iter().enumerate() {
        let ranks: Vec<_> = (0..tier.planes().min(16)).filter_map(|plane| tier.port_rank(plane)).collect();
        let ports = match tier.planes() {
            _ if level == 0 => String::new(),
            count if tier.level.attach == Some(Attach::Edge) => {
                format!(", with {} on each side of each", counted(count, "port"))
            }
            count if ranks.is_empty() => format!(", each with {}", counted(count, "uplink")),
            count if count == tier.member_ranks && tier.level.port_ranks.is_none() => {
                ", with a port on each rank".into()
            }
            _ => format!(", with ports on the ranks {ranks:?} of each"),
        };
        facts.push(format!("{}: a {} of {}{ports}", tier.level.name, tier.kind(), tier.members));
    }
    if system.has_gpus() {
        let graphs = communicator(system, None)?.graphs;
        let nvls =
            graphs.nvls.map(|nvls| format!(", and NVLS with {}", counted(nvls.paths, "head"))).unwrap_or_default();
        facts.push(format!(
            "NCCL runs {}, on {} of {} GB/s{nvls}",
            counted(graphs.channels, "channel"),
            counted(graphs.ring.paths, "path"),
            graphs.ring.inter
        ));
    }
    Ok(facts)
}

/// A row for each value, under its dotted key.
fn leaves(key: String, value: &Value) -> Vec<Value> {
    let below = |part: &dyn std::fmt::Display| if key.is_empty() { part.to_string() } else { format!("{key}.{part}") };
    match value {
        Value::Object(table) => table.iter().flat_map(|(name, value)| leaves(below(name), value)).collect(),
        Value::Array(items) if !items.iter().all(Value::is_number) => {
            items.iter().enumerate().flat_map(|(index, value)| leaves(below(&index), value)).collect()
        }
        Value::Array(_) => vec![json!({ "key": key, "value": value.to_string() })],
        _ => vec![json!({ "key": key, "value": value })],
    }
}
