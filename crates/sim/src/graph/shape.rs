//! Telling which groups of devices lie alike on a fabric, so that one run serves them all.

use collsim_base::Rank;
use collsim_base::refine::numbered;
use collsim_machine::{Fabric, Tier, Topology};

/// Equal for groups that a symmetry of the fault-free fabric takes into each other, rank by rank.
pub(super) fn of(fabric: &Fabric, devices: &[Rank]) -> Vec<u32> {
    let tiers = fabric.tiers();
    let spans = |tier: &Tier| devices.iter().any(|device| device / tier.member_ranks != devices[0] / tier.member_ranks);
    let (top, mut shape) = (tiers.iter().rposition(spans).unwrap_or(0), Vec::new());
    for (level, tier) in tiers.iter().enumerate().take(top + 1) {
        let members = devices.iter().map(|&device| tier.locate(device).1);
        match tier.level.topology {
            Topology::Switch | Topology::Full if tier.level.bridges.is_empty() => shape.extend(numbered(members)),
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
            shape.extend(numbered(devices.iter().map(|&device| fabric.nearest_port(level, device, 0))));
        }
    }
    shape
}
