//! Every machine that a log's GPU comes in.

use std::sync::Arc;

use collsim_base::{Bandwidth, Result};
use collsim_machine::{Catalog, System};
use collsim_measure::{Measurement, Run};

use super::{AssumedMachine, Generation, NodeLinks, generation, system, usual_machine};

/// Nobody builds a larger cluster on one slow NIC a node.
const MOST_MAKESHIFT_NODES: u32 = 8;
const OFFICE_NIC: Bandwidth = Bandwidth::from_bytes_per_second(125_000_000);
/// NVLink bridges join up to four PCIe cards.
const MOST_BRIDGED: u32 = 4;
const BRIDGE: Bandwidth = Bandwidth::from_bytes_per_second(300_000_000_000);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grade {
    Usual,
    /// Sold and run, but a usual one with a fault looks the same.
    Lesser,
    /// Possible, and no more.
    Makeshift,
}

pub struct Candidate {
    pub grade: Grade,
    /// Whether it has faster links than the most usual one.
    pub is_faster: bool,
    pub system: System,
}

/// Those that `row` of `run` may be from, the most usual first. No time is looked at.
pub fn machines_for(run: &Run, row: &Measurement, catalog: &Arc<Catalog>) -> Result<Vec<Candidate>> {
    let (mut usual, generation) = (usual_machine(&[run], &[row], &[], catalog)?.0, generation(&[run], &[], catalog)?.0);
    let shown = run.startup.nics.values().copied().filter(|&nics| nics > 0).max();
    // Some of many NICs serve storage.
    usual.nics = shown.map_or(usual.nics, |nics| nics.saturating_mul(usual.hosts_per_node()).min(usual.ranks_per_node));
    let mut machines = vec![(Grade::Usual, usual.clone())];
    if usual.ranks_per_node > 1 {
        machines.extend(other_nodes(&usual, &generation, catalog));
    }
    if usual.nodes > 1 {
        let may_be_makeshift = usual.nodes <= MOST_MAKESHIFT_NODES && shown.is_none();
        machines.extend(other_networks(&usual, &generation).filter(|it| may_be_makeshift || it.0 != Grade::Makeshift));
    }
    let candidate = |(grade, machine): (Grade, AssumedMachine)| {
        let is_faster = machine.link > usual.link || machine.nic > usual.nic;
        Ok(Candidate { grade, is_faster, system: system(&machine, catalog.clone())? })
    };
    machines.into_iter().map(candidate).collect()
}

fn other_nodes(usual: &AssumedMachine, generation: &Generation, catalog: &Catalog) -> Vec<(Grade, AssumedMachine)> {
    let (node, gpus) = (generation.node, usual.ranks_per_node);
    let linked = |links, link| AssumedMachine { links, link, ..usual.clone() };
    if !generation.has_gpu_links {
        // One generation of PCIe on, one back, half the lanes, and a link between sockets that all share.
        let shares = [(Grade::Usual, 2.0), (Grade::Usual, 0.5), (Grade::Lesser, 0.25), (Grade::Lesser, 0.125)];
        let bridged = Generation::carrying(BRIDGE.scaled(0.5), catalog).filter(|_| gpus <= MOST_BRIDGED).map(|it| {
            (Grade::Usual, AssumedMachine { gpu: Some(it.name), has_nvls: false, ..linked(NodeLinks::Switch, BRIDGE) })
        });
        let on_pcie = shares.map(|(grade, share)| (grade, linked(NodeLinks::Pcie, usual.link.scaled(share))));
        return on_pcie.into_iter().chain(bridged).collect();
    }
    let mut machines =
        vec![(Grade::Usual, AssumedMachine { has_nvls: false, ..linked(NodeLinks::Switch, node.bandwidth) })];
    if gpus <= node.direct_up_to {
        let link = AssumedMachine::of_gpus(generation, node.direct_up_to, 1).link;
        machines.push((Grade::Usual, linked(NodeLinks::Full, link)));
        machines.extend(node.has_cube_mesh.then(|| (Grade::Usual, linked(NodeLinks::Full, link.scaled(0.5)))));
    }
    machines.retain(|(_, machine)| machine.links == NodeLinks::Full || node.direct_up_to < gpus.max(MOST_BRIDGED + 1));
    machines
}

fn other_networks(usual: &AssumedMachine, generation: &Generation) -> impl Iterator<Item = (Grade, AssumedMachine)> {
    let with = |nics, nic| AssumedMachine { nics, nic, ..usual.clone() };
    // Fewer NICs while there are any to leave out, and then slower ones.
    let part = |parts: u32| {
        let nics = usual.nics.div_ceil(parts);
        with(nics, usual.nic.scaled(f64::from(usual.nics) / f64::from(nics * parts)))
    };
    let (fastest, least) = match generation.has_gpu_links {
        true => (with(usual.nics, usual.nic.scaled(2.0)), usual.nic.scaled(0.25)),
        false => (
            AssumedMachine { link: usual.link.scaled(2.0), ..with(usual.ranks_per_node, usual.nic.scaled(4.0)) },
            OFFICE_NIC,
        ),
    };
    [(Grade::Usual, fastest), (Grade::Lesser, part(2)), (Grade::Lesser, part(4)), (Grade::Makeshift, with(1, least))]
        .into_iter()
}
