//! A ring through all members of a level that has no rule for one.

use crate::fabric::Tier;

/// The most members that a search moves.
const EFFORT: usize = 20_000_000;

impl Tier {
    /// The members, from 0, in an order in which each has a link to the next; `None` if none is found.
    ///
    /// A path grows by the first neighbour that is not yet on it. Where there is none, it turns its tail round at a
    /// neighbour, which gives it another end (Pósa, 1976).
    pub fn cycle(&self) -> Option<Vec<u32>> {
        let (adjacency, members) = (self.adjacency(), self.members as usize);
        let beside = |member: u32| adjacency.neighbours(member).filter(|&end| end < self.members);
        if (0..self.members).any(|member| beside(member).nth(1).is_none()) {
            return None;
        }
        let (mut path, mut places, mut work) = (vec![0], vec![None; members], 0);
        places[0] = Some(0);
        while work < EFFORT.min(1000 * members * members) {
            let end = path[path.len() - 1];
            if let Some(next) = beside(end).find(|&it| places[it as usize].is_none()) {
                places[next as usize] = Some(path.len());
                path.push(next);
                continue;
            }
            if path.len() == members && beside(end).any(|it| it == 0) {
                return Some(path);
            }
            let pivot = beside(end).nth(collsim_base::splitmix64(0, work as u64) as usize % beside(end).count())?;
            let tail = places[pivot as usize]? + 1;
            path[tail..].reverse();
            path.iter().enumerate().skip(tail).for_each(|(place, &member)| places[member as usize] = Some(place));
            work += path.len() - tail + 1;
        }
        None
    }
}
