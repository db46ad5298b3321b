use collsim_report::Format;
use collsim_sim::Algorithm;
use collsim_study::Library;
use collsim_terms::Result;
use serde_json::{Value, json};

use super::{Answer, console};
use crate::bundled;
use crate::inputs::Inputs;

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
    pub fn run(self, inputs: &Inputs, format: Format) -> Result<Answer> {
        let rows: Vec<Value> = match self.what {
            What::Systems => bundled::SYSTEMS.names().map(|name| system(inputs, name)).collect::<Result<_>>()?,
            What::Algorithms => Algorithm::all().map(|it| algorithm(&it)).collect(),
            What::Workloads => bundled::WORKLOADS.names().map(|name| workload(inputs, name)).collect::<Result<_>>()?,
            What::Studies => bundled::STUDIES.names().map(|name| study(inputs, name)).collect::<Result<_>>()?,
        };
        console::print_rows(rows, &[], format).map(|()| Answer::Done)
    }
}

fn system(inputs: &Inputs, name: &str) -> Result<Value> {
    let system = inputs.system(name)?;
    let error = system.spec().calibration.as_ref().and_then(|calibration| calibration.mean_abs_error_pct);
    Ok(json!({
        "name": name,
        "ranks": system.fabric().ranks(),
        "held_out_mean_abs_error_pct": error,
        "description": system.spec().description,
    }))
}

fn algorithm(algorithm: &Algorithm) -> Value {
    let collectives: Vec<_> = algorithm.collectives().iter().map(|collective| collective.name()).collect();
    json!({ "name": algorithm.name(), "description": algorithm.summary(), "collectives": collectives.join(" ") })
}

fn workload(inputs: &Inputs, name: &str) -> Result<Value> {
    let workload = inputs.from("".as_ref()).workload(name)?.0;
    Ok(json!({
        "name": name,
        "parameters": workload.model.parameters() as u64,
        "sequence": workload.sequence(),
        "global_batch": workload.global_batch(),
        "description": workload.description,
    }))
}

fn study(inputs: &Inputs, name: &str) -> Result<Value> {
    let study = inputs.study(name)?;
    Ok(json!({ "name": name, "points": study.points(), "description": study.description }))
}
