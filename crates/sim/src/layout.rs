//! The machine as an algorithm sees it.

use collsim_fabric::{Fabric, Topology};
use collsim_schedule::{Layout, Tier};
use collsim_terms::Rank;

pub(crate) fn layout(fabric: &Fabric, group: Option<&[Rank]>) -> Layout {
    let tier = |tier: &collsim_fabric::Tier| {
        Tier::new(tier.level.topology == Topology::Mesh, tier.dimensions.clone(), tier.port_rank(0).unwrap_or(0))
    };
    match group.filter(|group| !group.iter().copied().eq(0..fabric.ranks())) {
        None => Layout::new(fabric.tiers().iter().map(tier).collect()),
        Some(group) => {
            let per_node = per_node(fabric, group);
            Layout::new([per_node, group.len() as u32 / per_node].map(|count| Tier::new(false, vec![count], 0)).into())
        }
    }
}

/// How many consecutive ranks of `group` share each node; one if that varies.
pub(crate) fn per_node(fabric: &Fabric, group: &[Rank]) -> u32 {
    let node = |rank: &Rank| rank / fabric.tiers()[0].members;
    let mut counts = group.chunk_by(|a, b| node(a) == node(b)).map(<[Rank]>::len);
    counts.next().filter(|&first| counts.all(|count| count == first)).unwrap_or(1) as u32
}
