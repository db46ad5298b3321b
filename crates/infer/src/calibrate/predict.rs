//! From a measured row to the simulation that stands for it.

use std::collections::HashMap;
use std::sync::Arc;

use collsim_base::{GatingColumns, NcclAlgorithm, Result, same_name};
use collsim_collectives::Algorithm;
use collsim_collectives::fused::Fused;
use collsim_machine::{Spec, System, Topology};
use collsim_measure::Measurement;
use collsim_sim::{Options, Outcome, Placement, Request, simulate};

use crate::assume::wire;

/// In a table, NCCL's choice with CollNet enabled.
const COLLNET: &str = "collnet";

/// A system in a row's shape, and the row's call.
#[derive(Clone, Debug)]
pub struct RowCall {
    pub system: Arc<System>,
    pub request: Request,
}

impl RowCall {
    pub fn simulate(&self, options: &Options) -> Result<Outcome> {
        simulate(&self.system, &self.request, options)
    }
}

/// A case for each row, or why `system` has none.
pub fn cases<'a>(system: &System, rows: impl IntoIterator<Item = &'a Measurement>) -> Vec<Result<RowCall>> {
    let mut shapes = HashMap::new();
    let case = |row: &'a Measurement| {
        let shape = shapes.entry((seats(row), row.nodes, &row.topology, row.channels, ran_on_collnet(row)));
        let system = shape.or_insert_with(|| reshaped(system, row).map(Arc::new)).clone()?;
        Ok(RowCall { request: request(&system, row)?, system })
    };
    rows.into_iter().map(case).collect()
}

/// Whether the row shows that the network's switches sum.
pub(crate) fn ran_on_collnet(row: &Measurement) -> bool {
    use NcclAlgorithm::{CollnetChain, CollnetDirect};
    let name = row.algorithm.as_deref().unwrap_or_default();
    same_name(name, COLLNET) || [CollnetChain, CollnetDirect].iter().any(|it| name.parse() == Ok(*it))
}

pub(crate) fn make_network_sum(spec: &mut Spec) {
    spec.levels.iter_mut().skip(1).for_each(|level| level.reduces |= level.topology == Topology::Switch);
}

fn reshaped(system: &System, row: &Measurement) -> Result<System> {
    let (shape, topology) = row.topology.as_deref().map(shape_and_topology).transpose()?.unzip();
    let reshaped = system.edit(|spec| {
        spec.levels.last_mut().zip(topology).into_iter().for_each(|(top, topology)| top.topology = topology);
        spec.levels.last_mut().zip(shape.clone().flatten()).into_iter().for_each(|(top, shape)| top.shape = shape);
        if let Some(nccl) = spec.nccl.as_mut().filter(|_| row.channels.is_some()) {
            (nccl.env.min_channels, nccl.env.max_channels) = (row.channels, row.channels);
        }
        if ran_on_collnet(row) {
            make_network_sum(spec);
            spec.nccl.get_or_insert_with(|| system.nccl().clone()).env.collnet_enable = Some(1);
        }
    })?;
    // A ring that becomes a grid has no sides yet.
    let needs_sides = shape.flatten().is_none()
        && reshaped.top().level.topology.is_grid()
        && !system.top().level.topology.is_grid()
        && system.top().level.shape.len() == 1;
    if needs_sides { reshaped.with_nodes(system.top().members)? } else { reshaped }.for_job(seats(row), row.nodes)
}

/// From a name such as `torus`, or `64x64 torus`.
fn shape_and_topology(text: &str) -> Result<(Option<Vec<u32>>, Topology)> {
    let sides =
        |(sides, name)| Some((str::split(sides, 'x').map(|side| side.parse().ok()).collect::<Option<_>>()?, name));
    let (shape, name) = text.split_once(' ').and_then(sides).unzip();
    Ok((shape, name.unwrap_or(text).trim().parse()?))
}

/// The devices of the job's hosts, if all were as full as the fullest.
fn seats(row: &Measurement) -> u32 {
    if row.ranks_by_host.is_some() { wire::ranks_per_node(row).saturating_mul(row.nodes) } else { row.ranks }
}

/// Each host's ranks take the first of its devices.
fn placement(row: &Measurement) -> Placement {
    let (Some(hosts), each) = (&row.ranks_by_host, wire::ranks_per_node(row)) else { return Placement::Packed };
    Placement::Listed(
        hosts.counts().iter().zip(0..).flat_map(|(ranks, host)| host * each..host * each + ranks).collect(),
    )
}

fn request(system: &System, row: &Measurement) -> Result<Request> {
    // In measurements of NCCL, `ring` and `tree` are NCCL's.
    let of_nccl = row.protocol.is_some() || system.default_algorithm(row.collective).is_nccl();
    let algorithm = row.algorithm.as_ref().filter(|name| !same_name(name, COLLNET)).map(|name| match name.parse() {
        Ok(algorithm) if of_nccl => Ok(Algorithm::Nccl(Some(algorithm))),
        _ => name.parse(),
    });
    let tokens = GatingColumns::of(row.gating, row.size, row.dtype).map(|it| it.tokens.try_into().unwrap_or(u32::MAX));
    let algorithm = algorithm.transpose()?.or(tokens.map(|tokens| Algorithm::Fused(Fused::for_tokens(tokens))));
    Ok(Request {
        gating: row.gating,
        protocol: row.protocol,
        dtype: row.dtype,
        op: row.op,
        placement: placement(row),
        queued: Some(row.method),
        gpus_per_process: row.gpus_per_process,
        ..Request::new(system, row.collective, row.size, algorithm)
    })
}
