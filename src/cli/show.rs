use collsim_report::{Format, json};
use collsim_sim::communicator;
use collsim_system::System;
use collsim_terms::Result;
use serde_json::{Value, json};

use super::args::SystemArgs;
use super::{Answer, console};
use crate::inputs::Inputs;

/// Print a system as a file, with what follows from it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  collsim show --system sip6 --nodes 16 > sip16.toml")]
pub struct Args {
    #[command(flatten)]
    system: SystemArgs,
    /// Also print the [nccl] keys that the file leaves to the defaults
    #[arg(long)]
    defaults: bool,
}

impl Args {
    pub fn run(self, inputs: &Inputs, format: Format) -> Result<Answer> {
        let mut system = self.system.load(inputs)?;
        if self.defaults && system.has_nccl_section() {
            system = system.with_nccl_defaults()?;
        }
        let facts = facts(&system)?;
        let mut all = json!({ "name": system.name(), "ranks": system.fabric().ranks(), "derived": facts });
        all.as_object_mut()
            .into_iter()
            .for_each(|all| all.extend(system.document().iter().map(|(key, value)| (key.clone(), json!(value)))));
        match format {
            Format::Json => console::print(json(&all))?,
            Format::Csv => console::print_rows(leaves(String::new(), &all), &[], format)?,
            Format::Table => {
                let comments: String =
                    facts.iter().map(|fact| format!("# {}\n", collsim_terms::printable(fact))).collect();
                console::print(format!("{comments}\n{}", system.to_toml()?))?;
            }
        }
        Ok(Answer::Done)
    }
}

fn facts(system: &System) -> Result<Vec<String>> {
    let mut facts = vec![format!("{}: {} ranks", system.name(), system.fabric().ranks())];
    for (level, tier) in system.fabric().tiers().iter().enumerate() {
        let ranks: Vec<_> = (0..tier.planes().min(16)).filter_map(|plane| tier.port_rank(plane)).collect();
        let ports = match tier.planes() {
            _ if level == 0 => String::new(),
            count if ranks.is_empty() => format!(", each with {count} uplinks"),
            count if count == tier.member_ranks && tier.level.port_ranks.is_none() => {
                ", with a port on each rank".into()
            }
            _ => format!(", with ports on the ranks {ranks:?} of each"),
        };
        facts.push(format!("{}: a {} of {}{ports}", tier.level.name, tier.level.topology, tier.members));
    }
    if system.has_nccl_section() {
        let graphs = communicator(system, None)?.graphs;
        let nvls = graphs.nvls.map(|nvls| format!(", and NVLS with {} heads", nvls.paths)).unwrap_or_default();
        facts.push(format!(
            "NCCL runs {} channels, on {} paths of {} GB/s{nvls}",
            graphs.channels, graphs.ring.paths, graphs.ring.inter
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
