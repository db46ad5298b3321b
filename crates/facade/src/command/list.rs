use collsim_base::{Result, unknown_name};
use collsim_collectives::Algorithm;
use serde_json::{Value, json};

use super::Rows;
use crate::bundled;
use crate::options::{WorkloadOptions, options};
use crate::task::Task;

const KINDS: [&str; 5] = ["systems", "examples", "algorithms", "workloads", "studies"];

options! {
    /// List what is built in
    pub struct List {
        /// What to list; by default everything, in brief
        #[arg(value_parser = KINDS)]
        pub what: Option<String>,
    }
}

impl List {
    pub(super) fn run(&self, task: &Task) -> Result<Rows> {
        let in_brief = |kind: &str| {
            let brief = |row: Value| json!({ "kind": kind, "name": row["name"], "description": row["description"] });
            Ok(rows(kind, task)?.into_iter().map(brief).collect())
        };
        Rows::of(match &self.what {
            Some(kind) => rows(kind, task)?,
            None => KINDS.into_iter().map(in_brief).collect::<Result<Vec<Vec<_>>>>()?.concat(),
        })
    }
}

fn rows(kind: &str, task: &Task) -> Result<Vec<Value>> {
    match kind {
        "systems" => bundled::SYSTEMS.names().map(|name| system(task, name)).collect(),
        "examples" => bundled::EXAMPLES.names().map(|name| example(task, name)).collect(),
        "algorithms" => Ok(Algorithm::all().map(|it| algorithm(&it)).collect()),
        "workloads" => bundled::WORKLOADS.names().map(|name| workload(task, name)).collect(),
        "studies" => bundled::STUDIES.names().map(|name| study(task, name)).collect(),
        _ => Err(unknown_name("list", kind, KINDS)),
    }
}

fn system(task: &Task, name: &str) -> Result<Value> {
    let system = task.system(&name.into())?;
    let error = system.spec().calibration.as_ref().and_then(|calibration| calibration.mean_abs_error_pct);
    Ok(json!({
        "name": name,
        "ranks": system.fabric().ranks(),
        "held_out_mean_abs_error_pct": error,
        "description": system.spec().description,
    }))
}

fn example(task: &Task, name: &str) -> Result<Value> {
    let system = task.system(&name.into())?;
    Ok(json!({ "name": name, "ranks": system.fabric().ranks(), "description": system.spec().description }))
}

fn algorithm(algorithm: &Algorithm) -> Value {
    let collectives: Vec<_> = algorithm.collectives().iter().map(|collective| collective.name()).collect();
    json!({ "name": algorithm.name(), "description": algorithm.summary(), "collectives": collectives.join(" ") })
}

fn workload(task: &Task, name: &str) -> Result<Value> {
    let workload = WorkloadOptions::default().of(&name.into(), task)?;
    Ok(json!({
        "name": name,
        "parameters": workload.model.parameters() as u64,
        "sequence": workload.sequence,
        "global_batch": workload.global_batch,
        "description": workload.description,
    }))
}

fn study(task: &Task, name: &str) -> Result<Value> {
    let study = task.study(&name.into())?;
    Ok(json!({ "name": name, "points": study.points(), "description": study.keys.description }))
}
