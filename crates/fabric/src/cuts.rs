//! What the wiring allows at best: the facts that lower bounds are made from.

use collsim_terms::Rank;
use collsim_units::Time;

use crate::fault::Target;
use crate::{Fabric, Link, Tier};

/// A set of ranks, and the most that can cross its boundary one way.
#[derive(Clone, Copy, Debug)]
pub struct Cut {
    pub ranks: Rank,
    pub bytes_per_second: f64,
}

impl Fabric {
    /// Likely bottlenecks: the first and the faulty members of each level, and halves of the outermost one.
    pub fn cuts(&self) -> Vec<Cut> {
        let mut cuts = Vec::new();
        let faulty = self.faults.iter().map(|fault| match fault.target {
            Target::Rank(rank) | Target::Between(rank, _) => rank,
            Target::Member { level, member, .. } => member * self.tiers[level as usize].member_ranks,
        });
        for rank in faulty.chain([0]) {
            let levels = (0..self.tiers.len()).filter(|&level| self.tiers[level].member_ranks < self.ranks());
            cuts.extend(levels.map(|level| self.around_member(level, rank)));
        }
        if let Some(level) = self.tiers.iter().rposition(|tier| tier.members > 1) {
            cuts.extend(self.halves(level));
        }
        cuts
    }

    fn capacity(&self, links: impl Iterator<Item = Link>) -> f64 {
        links.filter_map(|link| self.bandwidth(link)).map(|rate| rate.bytes_per_second() as f64).sum()
    }

    fn around_member(&self, inner: usize, rank: Rank) -> Cut {
        let size = self.tiers[inner].member_ranks;
        let links = self.tiers.iter().zip(0..).skip(inner).flat_map(|(tier, level)| {
            let (group, member) = tier.locate(rank);
            let within = move |port: Rank| port / size == rank % tier.member_ranks / size;
            let planes =
                (0..tier.planes()).filter(move |&it| tier.port_rank(it).map_or(level as usize == inner, within));
            planes.flat_map(move |plane| self.links_from(level, group, plane, member))
        });
        Cut { ranks: size, bytes_per_second: self.capacity(links) }
    }

    fn halves(&self, level: usize) -> Vec<Cut> {
        let tier = &self.tiers[level];
        if !tier.geometry.has_narrow_halves() {
            return Vec::new();
        }
        let half = |(width, stride): (u32, u32)| {
            let inside = move |member: u32| member / stride % width < width / 2;
            let on_face = (0..tier.members).filter(|member| [0, width / 2 - 1].contains(&(member / stride % width)));
            let links = on_face
                .flat_map(|from| (0..tier.planes()).flat_map(move |p| self.links_from(level as u32, 0, p, from)));
            let bytes_per_second = self.capacity(links.filter(|link| !inside(link.to)));
            Cut { ranks: self.ranks() / width * (width / 2), bytes_per_second }
        };
        tier.axes().filter(|&(width, _)| width > 1).map(half).collect()
    }

    /// For each level: how many members the system has, and the most that all of them together can send.
    pub fn injection(&self) -> Vec<(u32, f64)> {
        let boost: f64 = self.faults.iter().filter_map(|fault| fault.factor).map(|factor| factor.max(1.0)).product();
        let mut outer = 0.0;
        let of_level = |tier: &Tier| {
            let copies = f64::from(self.ranks() / tier.group_ranks()) * f64::from(tier.planes());
            let own = boost * copies * tier.level.efficiency * tier.nominal_injection();
            let all = own + outer;
            // Uplinks leave a switch, so they add nothing to what the members below it can send.
            outer += if tier.port_rank(0).is_some() { own } else { 0.0 };
            (self.ranks() / tier.member_ranks, all)
        };
        self.tiers.iter().rev().map(of_level).collect()
    }

    /// A latency that no message from `from` to the rank farthest from it can beat.
    pub fn reach(&self, from: Rank) -> Time {
        let of_level = |(level, tier): (usize, &Tier)| {
            let across = tier.farthest(tier.locate(from).1);
            match (level, tier.port_rank(0)) {
                _ if tier.members == 1 => Time::ZERO,
                (_, None) => across + self.tiers[level - 1].level.latency * 2,
                (1, _) if self.tiers[0].geometry.as_graph().is_none() && tier.member_ranks <= 4096 => {
                    let port = |rank: Rank| tier.port_rank(self.nearest_port(1, rank, 0)).unwrap_or(0);
                    let to_port = |rank: Rank| u64::from(self.hops(1, rank, port(rank)));
                    let hops = to_port(from) + (0..tier.member_ranks).map(to_port).max().unwrap_or(0);
                    across + self.tiers[0].level.latency * hops
                }
                _ => across,
            }
        };
        self.tiers.iter().enumerate().map(of_level).max().unwrap_or_default()
    }
}

impl Tier {
    /// The bandwidth of all links that leave members, in one plane of one group.
    fn nominal_injection(&self) -> f64 {
        match self.geometry.as_graph() {
            Some(graph) => graph.exit_rates().map(|rate| rate.bytes_per_second() as f64).sum(),
            None => self.geometry.exits() as f64 * self.level.bandwidth.bytes_per_second() as f64,
        }
    }

    fn farthest(&self, from: u32) -> Time {
        match self.geometry.as_graph() {
            Some(graph) => graph.reach(from),
            None => self.level.latency * self.distance(from, self.geometry.opposite(from)).into(),
        }
    }
}
