//! From a measured row to the simulation that stands for it.

use std::collections::HashMap;
use std::sync::Arc;

use collsim_measure::Measurement;
use collsim_sim::{Algorithm, Options, Request, Simulation, simulate};
use collsim_system::{Setting, System};
use collsim_terms::Result;

/// A system in a row's shape, and the row's call.
#[derive(Clone, Debug)]
pub struct Case {
    pub system: Arc<System>,
    pub request: Request,
}

impl Case {
    pub fn simulate(&self, options: &Options) -> Result<Simulation> {
        simulate(&self.system, &self.request, options)
    }
}

/// A case for each row, or why `system` has none.
pub fn cases<'a>(system: &System, rows: impl IntoIterator<Item = &'a Measurement>) -> Vec<Result<Case>> {
    let mut shapes = HashMap::new();
    let case = |row: &'a Measurement| {
        let shape = shapes.entry((row.ranks, row.nodes, &row.topology, row.channels));
        let system = shape.or_insert_with(|| reshaped(system, row).map(Arc::new)).clone()?;
        Ok(Case { request: request(&system, row)?, system })
    };
    rows.into_iter().map(case).collect()
}

fn reshaped(system: &System, row: &Measurement) -> Result<System> {
    let top = &system.top().level.name;
    let topology = row.topology.as_ref().map(|topology| Setting::new(format!("{top}.topology"), topology.as_str()));
    let limits = row
        .channels
        .filter(|_| system.has_nccl_section())
        .into_iter()
        .flat_map(|count| ["NCCL_MIN_NCHANNELS", "NCCL_MAX_NCHANNELS"].map(|it| Setting::new(it, count)));
    let reshaped = system.with(&topology.into_iter().chain(limits).collect::<Vec<_>>())?;
    // A ring that becomes a grid has no sides yet.
    let needs_sides = reshaped.top().level.topology.is_grid()
        && !system.top().level.topology.is_grid()
        && system.top().level.shape.len() == 1;
    if needs_sides { reshaped.with_nodes(system.top().members)? } else { reshaped }.for_job(row.ranks, row.nodes)
}

fn request(system: &System, row: &Measurement) -> Result<Request> {
    // In measurements of NCCL, `ring` and `tree` are NCCL's.
    let of_nccl = row.protocol.is_some() || Algorithm::default_for(system, row.collective)?.is_nccl();
    let algorithm = row.algorithm.as_ref().map(|name| match name.parse() {
        Ok(algorithm) if of_nccl => Ok(Algorithm::Nccl(Some(algorithm))),
        _ => name.parse(),
    });
    Ok(Request {
        protocol: row.protocol,
        dtype: row.dtype,
        queued: Some(row.method),
        gpus_per_process: row.gpus_per_process,
        ..Request::new(system, row.collective, row.size, algorithm.transpose()?)?
    })
}
