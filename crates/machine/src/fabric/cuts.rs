//! What the wiring allows at best: the facts that lower bounds are made from.
//!
//! They are for a job on some devices, given in order, or else on all.

use collsim_base::{Rank, Time};
use rustc_hash::FxHashSet;

use crate::fabric::search::PathSearch;
use crate::fabric::{Cut, Fabric, Link, Tier, Topology};

/// The farthest of more devices than this is looked for among a sample.
const MOST_SAMPLED: usize = 4096;

impl Fabric {
    /// Likely bottlenecks: the first, the last and the faulty members of each level, and halves of the outermost one.
    pub fn cuts(&self, job: Option<&[Rank]>) -> Vec<Cut> {
        let (mut cuts, ends) = (Vec::new(), job.map_or([0, 0], |job| [job[0], job[job.len() - 1]]));
        let mut seen = FxHashSet::default();
        for rank in self.faulty_members().into_iter().map(|(_, rank)| rank).chain(ends) {
            let levels = self.tiers.iter().map(|tier| tier.member_ranks).enumerate();
            for (level, size) in levels.filter(|&(level, size)| seen.insert((level, rank / size))) {
                let below = |job: &[Rank], member: u32| job.partition_point(|&device| device / size < member) as Rank;
                let ranks = job.map_or(size, |job| below(job, rank / size + 1) - below(job, rank / size));
                cuts.push(self.cut(ranks, self.exits_of_member(level, rank)));
            }
        }
        if let Some(level) = self.tiers.iter().rposition(|tier| tier.members > 1) {
            cuts.extend(self.halves(level, job));
        }
        cuts
    }

    fn cut(&self, ranks: Rank, links: impl Iterator<Item = Link>) -> Cut {
        let links = Vec::from_iter(links);
        Cut { ranks, bytes_per_second: self.live_rate(links.iter().copied()), links }
    }

    fn live_rate(&self, links: impl Iterator<Item = Link>) -> f64 {
        links.filter_map(|link| self.bandwidth(link)).map(|rate| rate.bytes_per_second() as f64).sum()
    }

    /// What can leave the member of the level `inner` that holds `rank`.
    pub fn out_of_member(&self, inner: usize, rank: Rank) -> f64 {
        self.live_rate(self.exits_of_member(inner, rank))
    }

    fn exits_of_member(&self, inner: usize, rank: Rank) -> impl Iterator<Item = Link> {
        let size = self.tiers[inner].member_ranks;
        self.tiers.iter().zip(0..).skip(inner).flat_map(move |(tier, level)| {
            let (group, member) = tier.locate(rank);
            let within = move |port: Option<Rank>| {
                port.map_or(level as usize == inner, |port| port / size == rank % tier.member_ranks / size)
            };
            let links = tier.planes_at(within).flat_map(move |plane| self.links_from(level, group, plane, member));
            links.filter(move |link| within(tier.link_rank(link.plane, [link.from, link.to])))
        })
    }

    fn halves(&self, level: usize, job: Option<&[Rank]>) -> Vec<Cut> {
        let tier = &self.tiers[level];
        let is_grid = tier.level.topology.is_grid() || tier.level.topology == Topology::Ring;
        let half = |(width, stride): (u32, u32)| {
            let inside = move |member: u32| member / stride % width < width / 2;
            // A twist leads links out from the middle too.
            let may_leave = |member: &u32| match tier.geometry.rule() {
                Some(_) => [0, width / 2 - 1].contains(&(member / stride % width)),
                None => inside(*member),
            };
            let links = (0..tier.members).filter(may_leave);
            let links =
                links.flat_map(|from| (0..tier.planes()).flat_map(move |p| self.links_from(level as u32, 0, p, from)));
            let count = |job: &[Rank]| job.iter().filter(|&&device| inside(tier.locate(device).1)).count() as Rank;
            let ranks = job.map_or(self.ranks() / width * (width / 2), count);
            self.cut(ranks, links.filter(|link| !inside(link.to)))
        };
        tier.axes().filter(|&(width, _)| is_grid && width > 1).map(half).collect()
    }

    /// For each level, outermost first: on how many members the job is, and the most that all of those can send.
    pub fn injection(&self, job: Option<&[Rank]>) -> Vec<(u32, f64)> {
        if let Some(job) = job {
            let of_level = |(level, tier): (usize, &Tier)| {
                let members = job.chunk_by(|a, b| a / tier.member_ranks == b / tier.member_ranks);
                (members.clone().count() as u32, members.map(|member| self.out_of_member(level, member[0])).sum())
            };
            return self.tiers.iter().enumerate().rev().map(of_level).collect();
        }
        let factors = self.faults.listed.iter().filter_map(|fault| fault.factor);
        let (boost, mut outer) = (factors.map(|factor| factor.max(1.0)).product::<f64>(), 0.0);
        let of_level = |tier: &Tier| {
            let copies = f64::from(self.ranks() / tier.group_ranks()) * f64::from(tier.planes());
            let exits = tier.geometry.cables(&tier.level).into_iter();
            let exits =
                exits.map(|it| it.count as f64 * f64::from(it.member_ends) * it.bandwidth.bytes_per_second() as f64);
            let own = boost * copies * tier.level.efficiency * exits.sum::<f64>();
            let all = own + outer;
            // Uplinks leave a switch, so they add nothing to what the members below it can send.
            outer += if tier.port_rank(0).is_some() { own } else { 0.0 };
            (self.ranks() / tier.member_ranks, all)
        };
        self.tiers.iter().rev().map(of_level).collect()
    }

    /// A latency that no message from `from` to the job's rank farthest from it can beat.
    pub fn reach(&self, from: Rank, job: Option<&[Rank]>) -> Time {
        let of_level = |(level, tier): (usize, &Tier)| {
            let ((group, own), mut search) = (tier.locate(from), PathSearch::default());
            let others = match (job, tier.geometry.rule()) {
                (Some(job), _) => {
                    let sample =
                        job.iter().step_by(job.len().div_ceil(MOST_SAMPLED)).map(|&device| tier.locate(device));
                    sample.filter(|it| it.0 == group).map(|it| it.1).collect()
                }
                (None, Some(rule)) => vec![rule.opposite(own) % tier.members],
                (None, None) => Vec::from_iter(0..tier.members),
            };
            let others = others.into_iter().filter(|&other| other != own);
            let across = others.map(|other| tier.latency_between(&mut search, own, other)).max()?;
            let inner = &self.tiers[0];
            Some(match (level, tier.port_rank(0)) {
                (_, None) => across + self.tiers[level - 1].level.latency.least() * 2,
                (1, _)
                    if job.is_none()
                        && tier.sides().is_none()
                        && inner.geometry.rule().is_some()
                        && tier.member_ranks <= 4096 =>
                {
                    let port = |rank: Rank| tier.port_rank(self.nearest_port(1, rank, 0)).unwrap_or(0);
                    let to_port = |rank: Rank| u64::from(self.hops(1, rank, port(rank)));
                    let hops = to_port(from) + (0..tier.member_ranks).map(to_port).max().unwrap_or(0);
                    across + inner.level.latency.least() * hops
                }
                _ => across,
            })
        };
        self.tiers.iter().enumerate().filter_map(of_level).max().unwrap_or_default()
    }
}
