//! Where in a fabric its faults lie, and what they do to it.

use std::sync::Arc;

use collsim_base::{Rank, Time};

use crate::fabric::fault::{CheckedFault, Target};
use crate::fabric::{Fabric, Link, Vertex};

impl Fabric {
    /// What faults leave of a link's bandwidth; `None` if it is down.
    pub(crate) fn fault_factor(&self, link: Link) -> Option<f64> {
        if !self.has_faults() {
            return Some(1.0);
        }
        let (Link { level, group, plane, .. }, members) = (link, self.tiers[link.level as usize].members);
        let (ends, ports) = ([link.from.min(link.to), link.from.max(link.to)], [None, Some(plane)]);
        let [a, b] = self.ends(link).map(|end| if let Vertex::Rank(rank) = end { Some(rank) } else { None });
        let of_ranks =
            [a.map(Target::Rank), b.map(Target::Rank), a.zip(b).map(|(a, b)| Target::Between(a.min(b), a.max(b)))];
        let of_member = |end: u32| ports.map(|port| Target::Member { level, member: group * members + end, port });
        let of_members = ends.into_iter().filter(|&end| end < members).flat_map(of_member);
        let targets = of_members.chain(ports.map(|port| Target::Link { level, group, ends, port }));
        let effects = targets.chain(of_ranks.into_iter().flatten()).filter_map(|it| self.faults.effects.get(&it));
        effects.map(|it| it.0).product()
    }

    /// How late `rank` starts.
    pub fn delay(&self, rank: Rank) -> Time {
        self.faults.effects.get(&Target::Rank(rank)).map_or(Time::ZERO, |effect| effect.1)
    }

    /// The share of their rate at which the kernels of `rank` run.
    pub fn compute_factor(&self, rank: Rank) -> f64 {
        self.faults.compute_factors.get(&Target::Rank(rank)).copied().unwrap_or(1.0)
    }

    pub fn has_dead_links(&self) -> bool {
        self.faults.has_dead_links
    }

    /// The ranks that are down as a whole, in order.
    pub fn dead_ranks(&self) -> Vec<Rank> {
        let dead = self.faults.effects.iter().filter(|(_, effect)| effect.0.is_none());
        let mut ranks = Vec::from_iter(dead.filter_map(|(target, _)| target.rank()));
        ranks.sort_unstable();
        ranks
    }

    /// For each fault of links, the worst first: its level, and a rank of a member there that it hits.
    pub fn faulty_members(&self) -> Vec<(usize, Rank)> {
        let mut faults = Vec::from_iter(self.faults.listed.iter().filter(|fault| fault.factor != Some(1.0)));
        faults.sort_by(|a, b| a.factor.unwrap_or(0.0).total_cmp(&b.factor.unwrap_or(0.0)));
        let member = |fault: &&CheckedFault| match fault.target {
            Target::Rank(rank) | Target::Between(rank, _) => (0, rank),
            Target::Member { level, member, .. } => (level as usize, member * self.tiers[level as usize].member_ranks),
            Target::Link { level, group, ends: [end, _], .. } => {
                let tier = &self.tiers[level as usize];
                (level as usize, group * tier.group_ranks() + end % tier.members * tier.member_ranks)
            }
        };
        faults.iter().map(member).collect()
    }

    /// The ranks that start late, and by how much.
    pub fn delays(&self) -> impl Iterator<Item = (Rank, Time)> {
        let ranks = self.faults.listed.iter().filter_map(|fault| fault.target.rank());
        ranks.map(|rank| (rank, self.delay(rank))).filter(|it| !it.1.is_zero())
    }

    /// A copy whose only faults are factors on some links, both ways, and `late` ranks.
    pub fn bent(&self, factors: &[(Link, f64)], late: &[(Rank, Time)]) -> Self {
        let of_link = |&(Link { level, group, plane, from, to }, factor): &(Link, f64)| {
            let target = Target::Link { level, group, ends: [from.min(to), from.max(to)], port: Some(plane) };
            CheckedFault { target, factor: Some(factor), delay: Time::ZERO, compute_factor: 1.0 }
        };
        let late = late.iter().map(|&(rank, delay)| CheckedFault {
            target: Target::Rank(rank),
            factor: Some(1.0),
            delay,
            compute_factor: 1.0,
        });
        let faults = factors.iter().map(of_link).chain(late).collect();
        Self { faults, fault_plan: Arc::default(), bottlenecks_of_all: Default::default(), ..self.clone() }
    }
}
