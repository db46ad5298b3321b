//! The machine as an algorithm sees it.

use std::collections::BTreeSet;

use collsim_base::Rank;
use collsim_collectives::schedule::{Hierarchy, HierarchyLevel, Join, LevelLinks, RingOrder};
use collsim_machine::{Fabric, Topology};

/// Of all ranks, or of a `group`: its own part of the machine if that is a box, and else nodes of equal size.
pub(crate) fn layout(fabric: &Fabric, group: Option<&[Rank]>) -> Hierarchy {
    let Some(group) = group else { return Hierarchy::new(fabric.tiers().iter().map(whole).collect()) };
    as_box(fabric, group).unwrap_or_else(|| {
        let sizes = node_sizes(fabric, group);
        let per_node = if sizes.iter().all(|&size| size == sizes[0]) { sizes[0] } else { 1 };
        Hierarchy::new(
            [per_node, group.len() as u32 / per_node].map(|count| HierarchyLevel::new(false, vec![count], 0)).into(),
        )
    })
}

fn whole(tier: &collsim_machine::Tier) -> HierarchyLevel {
    let successors = tier.successors();
    let has_ends = tier.level.topology == Topology::Mesh || (tier.is_twisted() && successors.is_empty());
    let mut seen = HierarchyLevel::new(has_ends, tier.dimensions.clone(), tier.port_rank(0).unwrap_or(0));
    // A snake through an odd number of members closes over a wrap-around link, which a twist has moved.
    let needs_cycle = tier.level.topology == Topology::Graph || (tier.is_twisted() && tier.members % 2 == 1);
    (seen.successors, seen.cycle) = (successors, needs_cycle.then(|| tier.cycle()).flatten());
    with_links(tier, seen)
}

fn with_links(tier: &collsim_machine::Tier, seen: HierarchyLevel) -> HierarchyLevel {
    let level = &tier.level;
    let join = match level.topology {
        Topology::Full => Some(Join::AllOthers),
        Topology::Switch if level.bridges.is_empty() => Some(Join::Switch),
        Topology::Ring | Topology::Mesh | Topology::Torus if !tier.is_twisted() => Some(Join::Neighbours),
        _ => None,
    };
    let share = level.efficiency * f64::from(tier.planes()) / f64::from(tier.member_ranks);
    let hops = 1 + u64::from(join == Some(Join::Switch));
    let along = |dimension| (level.bandwidth.of(|| dimension).scaled(share), level.latency.of(|| dimension) * hops);
    let links = join.map(|join| LevelLinks { join, along: (0..seen.dimensions.len()).map(along).collect() });
    HierarchyLevel { algorithm: level.algorithm, links, ..seen }
}

/// If `group` is, in order, all devices at some positions along each dimension.
pub(crate) fn as_box(fabric: &Fabric, group: &[Rank]) -> Option<Hierarchy> {
    let part = |tier: &collsim_machine::Tier| {
        let positions = |(width, stride): (u32, u32)| {
            BTreeSet::from_iter(group.iter().map(|device| device / tier.member_ranks / stride % width)).len() as u32
        };
        let (dimensions, first) = (Vec::from_iter(tier.axes().map(positions)), group[0] - group[0] % tier.member_ranks);
        let has_lines = tier.level.topology.is_grid() || tier.level.topology == Topology::Ring;
        let mut seen = if dimensions == tier.dimensions {
            whole(tier)
        } else {
            with_links(tier, HierarchyLevel::new(has_lines, dimensions, 0))
        };
        seen.port = group.binary_search(&(first + tier.port_rank(0).unwrap_or(0))).unwrap_or(0) as Rank;
        seen
    };
    let layout = group.is_sorted().then(|| Hierarchy::new(fabric.tiers().iter().map(part).collect()));
    layout.filter(|layout| layout.ranks() as usize == group.len())
}

/// Puts `devices` in the order of a ring through the whole machine, so that most have a neighbour next.
pub(crate) fn along_ring(fabric: &Fabric, devices: &mut [Rank]) {
    let ring = RingOrder::of(&layout(fabric, None));
    devices.sort_by_key(|&device| ring.position(device));
}

/// How many consecutive ranks of `group` share each node.
pub(crate) fn node_sizes(fabric: &Fabric, group: &[Rank]) -> Vec<u32> {
    let node = |rank: &Rank| rank / fabric.tiers()[0].members;
    group.chunk_by(|a, b| node(a) == node(b)).map(|ranks| ranks.len() as u32).collect()
}
