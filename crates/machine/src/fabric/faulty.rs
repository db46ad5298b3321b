//! Where in a fabric its faults lie, and what they do to it.

use std::sync::Arc;

use collsim_base::{Rank, Time, unknown_name};

use crate::fabric::fault::{CheckedFault, Fault, Target};
use crate::fabric::{Fabric, Invalid, Link, Vertex};

const TARGETS: &str = r#"write rank = 0, or link = [3, 4], or level = "network" with member = 3 or link = [3, 4], and perhaps port = 1; or random = "ranks" or "links""#;

impl Fault {
    pub(crate) fn check(&self, fabric: &Fabric) -> Result<CheckedFault, Invalid> {
        self.effect_on(self.target(fabric)?)
    }

    pub(super) fn effect_on(&self, target: Target) -> Result<CheckedFault, Invalid> {
        if self.delay.is_some() && target.rank().is_none() {
            return Err(Invalid::new("delay", "only a rank can start late", "write `delay` with `rank`"));
        }
        match self.compute_factor {
            Some(_) if target.rank().is_none() => {
                return Err(Invalid::new(
                    "compute_factor",
                    "only a rank computes",
                    "write `compute_factor` with `rank`",
                ));
            }
            Some(factor) if !(0.001..=1000.0).contains(&factor) => {
                let message = format!("compute_factor {factor} is not between 0.001 and 1000");
                return Err(Invalid::new("compute_factor", message, "for a dead rank write down = true"));
            }
            _ => {}
        }
        let factor = match (self.bandwidth_factor, self.down) {
            (None, None | Some(false)) if self.delay.is_none() && self.compute_factor.is_none() => {
                return Err(Invalid::new(
                    "",
                    "this fault has no effect",
                    "add bandwidth_factor, down, delay or compute_factor",
                ));
            }
            (Some(_), Some(true)) => {
                return Err(Invalid::new("down", "a link that is down has no bandwidth_factor", "keep one of them"));
            }
            (Some(factor), _) if !(factor > 0.0 && factor <= 1000.0) => {
                let message = format!("bandwidth_factor {factor} is not above 0 and at most 1000");
                return Err(Invalid::new("bandwidth_factor", message, "for a dead link write down = true"));
            }
            (_, Some(true)) => None,
            (factor, _) => Some(factor.unwrap_or(1.0)),
        };
        Ok(CheckedFault {
            target,
            factor,
            delay: self.delay.unwrap_or_default(),
            compute_factor: self.compute_factor.unwrap_or(1.0),
        })
    }

    fn target(&self, fabric: &Fabric) -> Result<Target, Invalid> {
        let among = |key: &str, what: &str, number: u32, count: u32| match number < count {
            true => Ok(number),
            false => Err(Invalid::new(key, format!("there is no {what} {number}"), format!("use 0 to {}", count - 1))),
        };
        let level = |name: &String| {
            let level = fabric.level_called(name)?;
            let tier = &fabric.tiers[level as usize];
            Ok((level, tier, self.port.map(|port| among("port", "port", port, tier.planes())).transpose()?))
        };
        match (self.rank, self.link, &self.level, self.member, self.port.or(self.group)) {
            (Some(rank), None, None, None, None) => Ok(Target::Rank(among("rank", "rank", rank, fabric.ranks())?)),
            (None, Some([a, b]), None, None, None) => {
                among("link", "rank", a.max(b), fabric.ranks())?;
                if !fabric.links_of(a).any(|link| fabric.ends(link)[1] == Vertex::Rank(b)) {
                    let hint =
                        "name two neighbours; for a link to a switch, name the rank, or the level and its two ends";
                    return Err(Invalid::new("link", format!("no link joins ranks {a} and {b}"), hint));
                }
                Ok(Target::Between(a.min(b), a.max(b)))
            }
            (None, None, Some(name), Some(member), _) if self.group.is_none() => {
                let (level, tier, port) = level(name)?;
                let member = among("member", "member", member, fabric.ranks() / tier.member_ranks)?;
                Ok(Target::Member { level, member, port })
            }
            (None, Some([a, b]), Some(name), None, _) => {
                let (level, tier, port) = level(name)?;
                let group = among("group", "group", self.group.unwrap_or(0), fabric.ranks() / tier.group_ranks())?;
                among("link", "end", a.max(b), tier.members + tier.switches())?;
                let others = Vec::from_iter(fabric.links_from(level, group, 0, a).map(|link| link.to));
                if !others.contains(&b) {
                    let hint = format!("end {a} has links to {:?}", &others[..others.len().min(64)]);
                    return Err(Invalid::new("link", format!("no link of `{name}` joins the ends {a} and {b}"), hint));
                }
                Ok(Target::Link { level, group, ends: [a.min(b), a.max(b)], port })
            }
            _ => Err(Invalid::new("", "a fault names exactly one target", TARGETS)),
        }
    }
}

impl Fabric {
    pub(super) fn level_called(&self, name: &String) -> Result<u32, Invalid> {
        let names = self.tiers.iter().map(|tier| &tier.level.name);
        let unknown = || Invalid { key: "level".into(), error: unknown_name("level", name, names.clone()) };
        names.clone().position(|known| known == name).map(|level| level as u32).ok_or_else(unknown)
    }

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
