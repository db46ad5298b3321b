//! Showing NCCL the machine, and taking its plan.

use collsim_nccl::{Communicator, Costs, Kernel, Machine, Wiring, Wish};
use collsim_schedule::{Call, Layout, RingOrder};
use collsim_system::System;
use collsim_terms::{Collective, Protocol, Rank, Result, Topology};
use collsim_units::{Bytes, Micros};

use crate::plan::{layout, per_node};
use crate::{Algorithm, Plan, Request};

#[derive(Clone, Copy, Debug)]
pub struct NcclPlan {
    pub protocol: Protocol,
    pub channels: u32,
    /// What NCCL's own formula expects.
    pub tuner_time: Option<Micros>,
    pub(crate) kernel: Kernel,
    pub(crate) costs: Costs,
    pub(crate) is_tree: bool,
}

pub(crate) fn plan(
    system: &System,
    request: &Request,
    call: Call,
    algorithm: Option<collsim_nccl::Algorithm>,
    group: Option<&[Rank]>,
) -> Result<Plan> {
    let reduces = matches!(call.collective, Collective::AllReduce | Collective::ReduceScatter);
    let no_switch_reduction = reduces && request.dtype.size() == Bytes(1);
    let wish = Wish { algorithm, protocol: request.protocol, no_switch_reduction };
    let collsim_nccl::Plan { schedule, choice, protocol, kernel, channels } =
        communicator(system, group)?.plan(call, wish)?;
    let chosen = choice.map(|choice| choice.algorithm);
    let (costs, is_tree) = (system.nccl()?.costs(kernel), chosen == Some(collsim_nccl::Algorithm::Tree));
    let nccl = NcclPlan { protocol, channels, tuner_time: choice.map(|it| it.time), kernel, costs, is_tree };
    Ok(Plan { schedule, algorithm: Algorithm::Nccl(chosen).name().into(), nccl: Some(nccl) })
}

/// NCCL as it would set itself up on `group`, or on all ranks. The innermost level is the node.
pub fn communicator<'a>(system: &'a System, group: Option<&[Rank]>) -> Result<Communicator<'a>> {
    let (fabric, settings) = (system.fabric(), system.nccl()?);
    let (node, network) = (&fabric.tiers()[0], fabric.tiers().get(1));
    let gpus = group.map_or(node.members, |group| per_node(fabric, group));
    let nodes = group.map_or(fabric.ranks(), |group| group.len() as u32) / gpus;
    let mut nics: Vec<Rank> = match (network, group) {
        (Some(network), _) if gpus == node.members && network.port_rank(0).is_some() => {
            (0..network.planes()).filter_map(|plane| network.port_rank(plane)).collect()
        }
        (Some(_), Some(group)) => {
            let port = |gpu: u32| fabric.nearest_port(1, group[gpu as usize], 0);
            (0..gpus).filter(|&gpu| gpu == 0 || port(gpu) != port(gpu - 1)).collect()
        }
        (Some(network), None) => (0..network.planes().min(gpus)).collect(),
        (None, _) => vec![0],
    };
    nics.sort_unstable();
    let (wiring, link) = match node.level.topology {
        Topology::Switch => (Wiring::Switch, node.level.bandwidth),
        Topology::Full => (Wiring::Full, node.level.bandwidth),
        _ if gpus < node.members => (Wiring::Switch, node.level.bandwidth),
        Topology::Graph => Wiring::of_links(gpus, &node.graph_links().collect::<Vec<_>>()),
        Topology::Ring | Topology::Mesh | Topology::Torus => {
            let forwards = RingOrder::of(&Layout::new(layout(fabric, None).tiers[..1].to_vec())).ranks().to_vec();
            let backwards = (gpus > 2).then(|| forwards.iter().rev().copied().collect());
            (Wiring::Rings([forwards].into_iter().chain(backwards).collect()), node.level.bandwidth)
        }
    };
    let nic = network.map_or(link, |network| network.level.bandwidth);
    let has_switch = node.level.topology == Topology::Switch;
    Ok(Communicator::new(settings, Machine { gpus, nodes, wiring, has_switch, link, nics, nic }))
}
