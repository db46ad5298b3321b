//! Telling which groups of devices lie alike on a fabric, so that one run serves them all.

use collsim_base::Rank;
use collsim_machine::{Fabric, Tier, Topology};
use rustc_hash::FxHashMap;

/// Equal for groups that a symmetry of the sound fabric takes into each other, rank by rank.
pub(super) fn of(fabric: &Fabric, devices: &[Rank]) -> Vec<u32> {
    let tiers = fabric.tiers();
    let spans = |tier: &Tier| devices.iter().any(|device| device / tier.member_ranks != devices[0] / tier.member_ranks);
    let (top, mut shape) = (tiers.iter().rposition(spans).unwrap_or(0), Vec::new());
    for (level, tier) in tiers.iter().enumerate().take(top + 1) {
        let members = devices.iter().map(|&device| tier.locate(device).1);
        match tier.level.topology {
            Topology::Switch | Topology::Full if tier.level.bridges.is_empty() => shape.extend(by_first_use(members)),
            Topology::Ring | Topology::Mesh | Topology::Torus if level == top => {
                let first = tier.locate(devices[0]).1;
                for (width, stride) in tier.axes() {
                    let along = |member: u32| member / stride % width;
                    shape.extend(members.clone().map(|member| along(member).wrapping_sub(along(first))));
                }
            }
            _ => shape.extend(members),
        }
        if level > 0 && tier.port_rank(0).is_some() {
            shape.extend(by_first_use(devices.iter().map(|&device| fabric.nearest_port(level, device, 0))));
        }
    }
    shape
}

/// Numbers the `keys` in the order in which they first come.
pub(super) fn by_first_use<K: std::hash::Hash + Eq>(keys: impl Iterator<Item = K>) -> impl Iterator<Item = u32> {
    let mut known = FxHashMap::default();
    keys.map(move |key| {
        let next = known.len() as u32;
        *known.entry(key).or_insert(next)
    })
}
