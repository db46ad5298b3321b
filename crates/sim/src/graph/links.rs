//! The few links that can hold a class of groups back, of the many that its groups cross.

use collsim_base::Bandwidth;
use rustc_hash::FxHashMap;

use super::classes::Classes;
use super::traffic::Loads;

/// A kind of traffic, and a class of its groups.
pub(super) type User = (u32, u32);

/// Of the links with the same users, so many are compared with each new one.
const MOST_RIVALS: usize = 32;

#[derive(Clone)]
pub(super) struct Narrows {
    pub capacity: Bandwidth,
    /// Where it is only a job's share of the link: the index of that job's efficiency.
    pub efficiency: Option<u32>,
    /// What all groups of a user put on it, for each byte of a call.
    pub loads: Vec<(User, f32)>,
}

impl Narrows {
    /// Whether it fills no later than `other`, which has the same users.
    fn covers(&self, other: &Self) -> bool {
        let seconds = |link: &Self, load: f32| f64::from(load) / link.capacity.bytes_per_second() as f64;
        self.loads.iter().zip(&other.loads).all(|(own, its)| seconds(self, own.1) >= seconds(other, its.1))
    }
}

pub(super) fn narrows(loads: &Loads, classes: &Classes) -> Vec<Narrows> {
    let unloaded = |(&capacity, &(_, efficiency))| Narrows { capacity, efficiency, loads: Vec::new() };
    let mut links = Vec::from_iter(loads.capacities.iter().zip(&loads.links).map(unloaded));
    for ((traffic, classes), kind) in loads.traffic.iter().zip(&classes.of_groups).zip(0..) {
        let mut by_class = Vec::from_iter(classes.iter().zip(&traffic.groups));
        by_class.sort_by_key(|(class, _)| **class);
        for (&class, group) in by_class {
            for &(link, load) in &group.loads {
                let loads = &mut links[link as usize].loads;
                let before = loads.pop_if(|last| last.0 == (kind, class)).map_or(0.0, |last| last.1);
                loads.push(((kind, class), before + load));
            }
        }
    }
    let mut by_users = FxHashMap::<(Vec<User>, Option<u32>), Vec<Narrows>>::default();
    for link in links {
        let kept = by_users.entry((link.loads.iter().map(|it| it.0).collect(), link.efficiency)).or_default();
        if !kept.iter().take(MOST_RIVALS).any(|rival| rival.covers(&link)) {
            if kept.len() <= MOST_RIVALS {
                kept.retain(|rival| !link.covers(rival));
            }
            kept.push(link);
        }
    }
    by_users.into_values().flatten().collect()
}
