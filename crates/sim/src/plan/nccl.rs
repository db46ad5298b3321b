//! Showing NCCL the machine, and taking its plan.

use collsim_base::{NcclAlgorithm, Protocol, Rank, Result};
use collsim_collectives::Algorithm;
use collsim_collectives::nccl::{KernelFamily, NcclCommunicator, NcclMachine, Reducers, TunerEstimate, Wiring, Wish};
use collsim_collectives::schedule::{CollectiveCall, Hierarchy, RingOrder};
use collsim_machine::{Cost, Fabric, KernelCost, System, Topology};

use crate::placement::node_by_node;
use crate::plan::NcclLaunch;
use crate::plan::layout::{layout, node_sizes};
use crate::{Plan, Request};

fn wish(request: &Request, algorithm: Option<NcclAlgorithm>) -> Wish {
    Wish { algorithm, protocol: request.protocol, dtype: request.dtype, op: request.op }
}

pub(crate) fn plan(
    system: &System,
    request: &Request,
    call: CollectiveCall,
    algorithm: Option<NcclAlgorithm>,
    group: Option<&[Rank]>,
) -> Result<Plan> {
    priced(system, request, communicator(system, group)?.plan(call, request.matrix.clone(), wish(request, algorithm))?)
}

/// For `call` among `group`, as NCCL would run the call of `request` in the `larger` communicator.
pub(crate) fn plan_like(
    system: &System,
    (call, group): (CollectiveCall, &[Rank]),
    request: &Request,
    larger: (&NcclCommunicator, CollectiveCall),
) -> Result<Plan> {
    let algorithm = if let Algorithm::Nccl(algorithm) = request.algorithm { algorithm } else { None };
    priced(system, request, communicator(system, Some(group))?.plan_like(call, larger, wish(request, algorithm))?)
}

pub(crate) fn priced(system: &System, request: &Request, plan: collsim_collectives::nccl::NcclPlan) -> Result<Plan> {
    let collsim_collectives::nccl::NcclPlan { schedule, choice, protocol, kernel, channels, nodes } = plan;
    let chosen = choice.map(|choice| choice.algorithm);
    let is_tree = matches!(chosen, Some(NcclAlgorithm::Tree | NcclAlgorithm::CollnetChain));
    let (costs, tuner_time) = (system.nccl().costs(kernel), choice.map(|choice| choice.time()));
    let (rate, step) = match (kernel, protocol) {
        // Half of the channel's threads send, and the others receive.
        (KernelFamily::PeerToPeer, Protocol::Ll) => {
            let (ll, cost) = (system.nccl().ll, |cost| Cost::Kernel(KernelFamily::Ll, cost));
            ((ll.bandwidth.scaled(0.5), cost(KernelCost::Bandwidth)), (ll.step, cost(KernelCost::Step)))
        }
        _ => {
            let cost = |cost| Cost::Kernel(kernel, cost);
            let of_tree = costs.tree_bandwidth.filter(|_| is_tree).map(|rate| (rate, cost(KernelCost::TreeBandwidth)));
            (of_tree.unwrap_or((costs.bandwidth, cost(KernelCost::Bandwidth))), (costs.step, cost(KernelCost::Step)))
        }
    };
    // A ring's rank waits for one neighbour, and its buffers hide that one's stalls.
    let has_stalls =
        kernel == KernelFamily::PeerToPeer || matches!(chosen, Some(NcclAlgorithm::Tree | NcclAlgorithm::NvlsTree));
    let [jitter, stalls] =
        [system.nccl().jitter, system.nccl().stalls * f64::from(has_stalls)].map(|it| it * doublings(nodes));
    let nccl =
        NcclLaunch { protocol, channels, tuner_time, kernel, costs, is_tree, rate, step, jitter, stalls, guest: None };
    let (algorithm, relays) = (Algorithm::Nccl(chosen), request.relays.clone());
    Ok(Plan { schedule, algorithm, nccl: Some(nccl), fused: None, relays })
}

/// From two `nodes` on. The slowest of many sets the pace, and the longest of many delays grows with their logarithm.
pub(crate) fn doublings(nodes: u32) -> f64 {
    (f64::from(nodes) / 2.0).max(1.0).log2()
}

/// What NCCL's tuner chooses from for `request`. Empty where it has no say.
pub fn estimates(system: &System, request: &Request) -> Result<Vec<TunerEstimate>> {
    match (&request.algorithm, request.collective) {
        (_, collective) if collective.is_point_to_point() => Ok(Vec::new()),
        (&Algorithm::Nccl(algorithm), collective) => {
            communicator(system, None)?.estimates(collective, request.size, wish(request, algorithm))
        }
        _ => Ok(Vec::new()),
    }
}

/// NCCL as it would set itself up on `group`, or on all ranks. The innermost level is what it takes for a node.
pub fn communicator<'a>(system: &'a System, group: Option<&[Rank]>) -> Result<NcclCommunicator<'a>> {
    let (fabric, settings) = (system.fabric(), system.nccl());
    let (node, network) = (&fabric.tiers()[0], fabric.tiers().get(1));
    let ordered = group.map(|group| node_by_node(fabric, group));
    let (listed, group) = (group, ordered.as_deref());
    let sizes = group.map_or_else(|| vec![node.members], |group| node_sizes(fabric, group));
    let (gpus, fewest) = sizes.iter().fold((0, u32::MAX), |(most, fewest), &size| (most.max(size), fewest.min(size)));
    let nodes = if group.is_some() { sizes.len() as u32 } else { fabric.ranks() / gpus };
    let starts: Vec<_> =
        [0].iter().chain(&sizes).scan(0, |sum, size| Some(*sum + size).inspect(|it| *sum = *it)).collect();
    let node_of = listed.filter(|_| listed != group || fewest < gpus);
    let node_of = node_of.map(|it| it.iter().map(|rank| rank / node.members).collect());
    let mut nics: Vec<Rank> = match (network, group) {
        (Some(network), _) if fewest == node.members && network.port_rank(0).is_some() => {
            (0..network.planes()).filter_map(|plane| network.port_rank(plane)).collect()
        }
        (Some(_), Some(group)) => {
            let smallest = starts[sizes.iter().position(|&size| size == fewest).unwrap_or(0)];
            let port = |gpu: u32| fabric.nearest_port(1, group[(smallest + gpu) as usize], 0);
            (0..fewest).filter(|&gpu| gpu == 0 || port(gpu) != port(gpu - 1)).collect()
        }
        (Some(network), None) => (0..network.planes().min(gpus)).collect(),
        (None, _) => vec![0],
    };
    nics.sort_unstable();
    let (wiring, link) = match node.level.topology {
        Topology::Switch | Topology::Dragonfly => (Wiring::Switch, node.level.bandwidth.least()),
        Topology::Full => (Wiring::Full, node.level.bandwidth.least()),
        _ if gpus < node.members => (Wiring::Switch, node.level.bandwidth.least()),
        Topology::Graph => Wiring::of_links(gpus, &node.links().collect::<Vec<_>>()),
        _ => {
            let forwards = RingOrder::of(&Hierarchy::new(layout(fabric, None).tiers[..1].to_vec())).ranks().to_vec();
            let backwards = (gpus > 2).then(|| forwards.iter().rev().copied().collect());
            (Wiring::Rings([forwards].into_iter().chain(backwards).collect()), node.level.bandwidth.least())
        }
    };
    let nic = network.map_or(link, |network| network.level.bandwidth.least());
    let has_switch = node.level.topology == Topology::Switch;
    let reducers =
        reducers(fabric, (0..nodes).map(|it| group.map_or(it * gpus, |group| group[starts[it as usize] as usize])));
    let starts = (fewest < gpus).then(|| starts.into());
    Ok(NcclCommunicator::new(
        settings,
        NcclMachine { gpus, nodes, starts, wiring, has_switch, link, nics, nic, reducers, node_of },
    ))
}

/// The switches that sum over the nodes of `devices`: on the level that joins them all, and on those whose uplinks lead there.
fn reducers(fabric: &Fabric, devices: impl Iterator<Item = Rank> + Clone) -> Vec<Reducers> {
    let (tiers, mut found) = (fabric.tiers(), Vec::new());
    if !tiers.iter().any(|tier| tier.level.reduces) {
        return found;
    }
    for (level, tier) in tiers.iter().enumerate().skip(1) {
        let groups: Vec<_> = devices.clone().map(|device| tier.locate(device).0).collect();
        let joins_all = groups.iter().all(|&group| group == groups[0]);
        if tier.port_rank(0).is_some() || (joins_all && !tier.level.reduces) {
            found.clear();
        }
        found.extend(tier.level.reduces.then_some(Reducers { level, groups }));
        if joins_all {
            break;
        }
    }
    found
}
