//! What a measured time proves about links: the least that any algorithm must have moved over them.

use collsim_base::{Bandwidth, Bytes, Collective};
use collsim_machine::domains;
use collsim_measure::Measurement;

/// From here up, bandwidth and not latency sets a collective's time.
const LARGE: Bytes = Bytes::mib(64);
const LARGE_FOR_EACH_RANK: Bytes = Bytes::mib(2);

pub fn is_large(row: &Measurement) -> bool {
    row.ranks > 1 && row.size >= LARGE.max(LARGE_FOR_EACH_RANK * row.ranks.into())
}

/// `row` with NCCL's nodes in place of its hosts, where an NVLink domain has `hosts` of those.
pub fn by_domain(row: &Measurement, hosts: u32) -> Measurement {
    Measurement { nodes: domains(row.nodes, hosts).unwrap_or(row.nodes.div_ceil(hosts)), ..row.clone() }
}

/// Of the fullest.
pub fn ranks_per_node(row: &Measurement) -> u32 {
    counts(row).max().unwrap_or(row.ranks.div_ceil(row.nodes.max(1)))
}

/// Of the emptiest, whose NICs set a job's pace.
pub fn fewest_ranks_per_node(row: &Measurement) -> u32 {
    counts(row).min().unwrap_or(ranks_per_node(row))
}

/// Where hosts are the nodes, and differ.
fn counts(row: &Measurement) -> impl Iterator<Item = u32> {
    let counts = row.ranks_by_host.as_ref().map(|it| it.counts()).filter(|it| it.len() == row.nodes as usize);
    counts.into_iter().flatten().copied()
}

pub fn algbw(row: &Measurement) -> Bandwidth {
    Bandwidth::from_gb_s(row.time.algbw(row.size))
}

pub fn busbw(row: &Measurement) -> Bandwidth {
    algbw(row).scaled(row.collective.bus_factor(row.ranks))
}

/// Over all the NICs of a node, one way. A ring sends its whole busbw; the others can reduce inside a node first.
pub fn through_nics(row: &Measurement) -> Bandwidth {
    let between_nodes = row.collective.bus_factor(row.nodes);
    match row.collective {
        Collective::AllToAll => algbw(row).scaled(between_nodes * f64::from(fewest_ranks_per_node(row))),
        _ if is_ring(row) => busbw(row),
        _ => algbw(row).scaled(between_nodes),
    }
}

/// Over all the links of one GPU, one way, in a job on one node. A switch that reduces (NVLS) takes each buffer
/// once, and each GPU's share of the result.
pub fn through_gpu_links(row: &Measurement) -> Bandwidth {
    let ring = row.collective.bus_factor(row.ranks);
    let in_switch = 1.0 + 1.0 / f64::from(row.ranks);
    algbw(row).scaled(if is_ring(row) { ring } else { ring.min(in_switch) })
}

fn is_ring(row: &Measurement) -> bool {
    row.algorithm.as_deref().is_some_and(|name| name.parse() == Ok(collsim_base::NcclAlgorithm::Ring))
}
