//! Finding rings in a node whose GPUs are wired irregularly.

use std::collections::BTreeMap;

use collsim_base::{Bandwidth, Rank};

use crate::nccl::Wiring;

/// The search gives up after trying this many links, and keeps the most rings that it has found.
const PATIENCE: u32 = 200_000;
const MAX_RINGS: usize = 16;
const MAX_GPUS: u32 = 64;

impl Wiring {
    /// The wiring of directed `links` between `gpus` GPUs (and switches, numbered after them), and the bandwidth of
    /// each of its rings. A link twice as fast as the slowest carries two rings.
    pub fn of_links(gpus: u32, links: &[([u32; 2], Bandwidth)]) -> (Self, Bandwidth) {
        let direct = || links.iter().filter(|([from, to], _)| *from.max(to) < gpus);
        let unit = direct().map(|&(_, rate)| rate).min().filter(|_| gpus <= MAX_GPUS);
        let mut search =
            Search { gpus: gpus as usize, room: BTreeMap::new(), walk: vec![0], best: Vec::new(), patience: PATIENCE };
        if let Some(unit) = unit {
            search.room.extend(direct().map(|&(ends, rate)| (ends, rate.bytes_per_second() / unit.bytes_per_second())));
            search.extend();
        }
        match unit.filter(|_| !search.best.is_empty()) {
            Some(unit) => (Self::Rings(search.best.chunks(search.gpus).map(<[Rank]>::to_vec).collect()), unit),
            None => (Self::Switch, links.iter().map(|&(_, rate)| rate).min().unwrap_or(Bandwidth::UNLIMITED)),
        }
    }
}

struct Search {
    gpus: usize,
    /// How many more rings each link can carry.
    room: BTreeMap<[Rank; 2], u64>,
    /// The rings so far and the start of the next, end to end. Each starts at GPU 0.
    walk: Vec<Rank>,
    best: Vec<Rank>,
    patience: u32,
}

impl Search {
    fn extend(&mut self) {
        let (done, here) = ((self.walk.len() - 1) / self.gpus * self.gpus, self.walk[self.walk.len() - 1]);
        if done > self.best.len() {
            self.best = self.walk[..done].to_vec();
        }
        let closes = self.walk.len() == done + self.gpus;
        let open = self.room.range([here, 0]..[here + 1, 0]).filter(|(_, room)| **room > 0).map(|(link, _)| *link);
        let links: Vec<_> =
            open.filter(|[_, to]| if closes { *to == 0 } else { !self.walk[done..].contains(to) }).collect();
        for link in links {
            if self.patience == 0 || self.best.len() == MAX_RINGS * self.gpus {
                return;
            }
            self.patience -= 1;
            self.room.entry(link).and_modify(|room| *room -= 1);
            self.walk.push(link[1]);
            self.extend();
            self.walk.pop();
            self.room.entry(link).and_modify(|room| *room += 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hybrid_cube_mesh_has_six_rings() {
        let single = [[0, 1], [0, 2], [1, 3], [2, 6], [3, 7], [4, 5], [4, 6], [5, 7]].map(|pair| (pair, 25.0));
        let double = [[0, 3], [0, 4], [1, 2], [1, 5], [2, 3], [4, 7], [5, 6], [6, 7]].map(|pair| (pair, 50.0));
        let both_ways =
            |([a, b], rate): ([u32; 2], f64)| [[a, b], [b, a]].map(|ends| (ends, Bandwidth::from_gb_s(rate)));
        let links: Vec<_> = single.into_iter().chain(double).flat_map(both_ways).collect();
        let (Wiring::Rings(rings), unit) = Wiring::of_links(8, &links) else { panic!("no rings") };
        assert_eq!((rings.len(), unit.gb_s()), (6, 25.0));
    }
}
