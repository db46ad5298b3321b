//! The row of a point that replays a trace.

use collsim_base::{Rank, Result};
use collsim_jobs::replay::{Job, Looks};
use collsim_machine::System;
use collsim_sim::{Options, Placement};
use collsim_workload::trace::Recording;
use serde_json::{Value, json};

pub fn of(
    trace: &Recording,
    system: &System,
    (ranks, placement): (Option<Rank>, &Placement),
    options: &Options,
) -> Result<Value> {
    let trace = collsim_jobs::replay::link(trace.clone(), system, ranks, options)?;
    let (notes, system) = (trace.notes.join("; "), system.clone().holding(trace.graph.ranks())?);
    let job = Job::of_trace("", trace, &system, placement)?;
    let (rows, _) = collsim_jobs::replay::run(&system, vec![job], options, Looks::default())?;
    let row = &rows[0];
    let mut fields = json!({
        "ranks": row.ranks,
        "time_us": row.time_us,
        "step_us": row.time_us,
        "measured_us": row.measured_us,
        "fidelity": row.fidelity,
        "assumed": Some(notes).filter(|notes| !notes.is_empty()),
    });
    json!(row.percentiles).as_object().into_iter().flatten().for_each(|(key, time)| fields[key] = time.clone());
    Ok(fields)
}
