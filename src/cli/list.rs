use collsim_report::Format;
use collsim_sim::Algorithm;
use collsim_terms::Result;
use serde_json::{Value, json};

use super::{Answer, console, sweep, train};
use crate::bundled;

/// List what is built in
#[derive(clap::Args)]
#[command(after_help = "Example:\n  collsim list systems")]
pub struct Args {
    what: What,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum What {
    Systems,
    Algorithms,
    Workloads,
    Studies,
}

impl Args {
    pub fn run(self, format: Format) -> Result<Answer> {
        let rows: Vec<Value> = match self.what {
            What::Systems => bundled::names_in(bundled::SYSTEMS).map(system).collect::<Result<_>>()?,
            What::Algorithms => Algorithm::all().map(|it| algorithm(&it)).collect(),
            What::Workloads => bundled::names_in(train::WORKLOADS).map(workload).collect::<Result<_>>()?,
            What::Studies => bundled::files_in(sweep::STUDIES).filter_map(study).collect(),
        };
        console::print_rows(rows, &[], format).map(|()| Answer::Done)
    }
}

fn system(name: &str) -> Result<Value> {
    let system = bundled::system(name)?;
    let error = system.spec().calibration.as_ref().and_then(|calibration| calibration.mean_abs_error_pct);
    Ok(json!({
        "name": name,
        "ranks": system.fabric().ranks(),
        "held_out_error_pct": error,
        "description": system.spec().description,
    }))
}

fn algorithm(algorithm: &Algorithm) -> Value {
    let collectives: Vec<_> = algorithm.collectives().iter().map(|collective| collective.name()).collect();
    json!({ "name": algorithm.name(), "description": algorithm.summary(), "collectives": collectives.join(" ") })
}

fn workload(name: &str) -> Result<Value> {
    let workload = train::workload(name)?;
    Ok(json!({
        "name": name,
        "parameters": workload.model.parameters() as u64,
        "sequence": workload.sequence(),
        "global_batch": workload.global_batch(),
        "description": workload.description,
    }))
}

fn study((file, text): (&str, &str)) -> Option<Value> {
    Some(
        json!({ "name": file.strip_suffix(".toml")?, "description": text.parse::<toml::Table>().ok()?.get("description") }),
    )
}
