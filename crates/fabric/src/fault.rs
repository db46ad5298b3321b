//! Slow and dead links, and slow and late ranks.

use collsim_terms::{Rank, unknown_name};
use collsim_units::Time;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Fabric, Invalid, Link, Vertex};

/// A fault as a system file describes it: one target, and what is wrong with it.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    pub rank: Option<Rank>,
    pub link: Option<[Rank; 2]>,
    pub level: Option<String>,
    pub member: Option<u32>,
    pub port: Option<u32>,
    pub bandwidth_factor: Option<f64>,
    pub down: Option<bool>,
    pub delay: Option<Time>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Target {
    Rank(Rank),
    Between(Rank, Rank),
    /// `member` counts through the whole system.
    Member {
        level: u32,
        member: u32,
        port: Option<u32>,
    },
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Checked {
    pub target: Target,
    /// `None` if down.
    pub factor: Option<f64>,
    pub delay: Time,
}

const TARGETS: &str = r#"write rank = 0, or link = [3, 4], or level = "network" with member = 3 and perhaps port = 1"#;

impl Fault {
    pub(crate) fn check(&self, fabric: &Fabric) -> Result<Checked, Invalid> {
        let target = self.target(fabric)?;
        if self.delay.is_some() && !matches!(target, Target::Rank(_)) {
            return Err(Invalid::new("delay", "only a rank can start late", "write `delay` with `rank`"));
        }
        let factor = match (self.bandwidth_factor, self.down) {
            (None, None | Some(false)) if self.delay.is_none() => {
                return Err(Invalid::new("", "this fault has no effect", "add bandwidth_factor, down or delay"));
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
        Ok(Checked { target, factor, delay: self.delay.unwrap_or_default() })
    }

    fn target(&self, fabric: &Fabric) -> Result<Target, Invalid> {
        let among = |key: &str, what: &str, number: u32, count: u32| match number < count {
            true => Ok(number),
            false => Err(Invalid::new(key, format!("there is no {what} {number}"), format!("use 0 to {}", count - 1))),
        };
        match (self.rank, self.link, &self.level, self.member, self.port) {
            (Some(rank), None, None, None, None) => Ok(Target::Rank(among("rank", "rank", rank, fabric.ranks())?)),
            (None, Some([a, b]), None, None, None) => {
                among("link", "rank", a.max(b), fabric.ranks())?;
                if !fabric.links_of(a).any(|link| fabric.ends(link)[1] == Vertex::Rank(b)) {
                    let hint = "name two neighbours; for a link to a switch, name the rank or the level and member";
                    return Err(Invalid::new("link", format!("no link joins ranks {a} and {b}"), hint));
                }
                Ok(Target::Between(a, b))
            }
            (None, None, Some(name), Some(member), port) => {
                let names = fabric.tiers.iter().map(|tier| &tier.level.name);
                let unknown = || Invalid { key: "level".into(), error: unknown_name("level", name, names.clone()) };
                let level = names.clone().position(|known| known == name).ok_or_else(unknown)?;
                let tier = &fabric.tiers[level];
                let member = among("member", "member", member, fabric.ranks() / tier.member_ranks)?;
                let port = port.map(|port| among("port", "port", port, tier.planes())).transpose()?;
                Ok(Target::Member { level: level as u32, member, port })
            }
            _ => Err(Invalid::new("", "a fault names exactly one target", TARGETS)),
        }
    }
}

impl Fabric {
    /// What faults leave of a link's bandwidth; `None` if it is down.
    pub(crate) fn fault_factor(&self, link: Link) -> Option<f64> {
        self.faults.iter().filter(|fault| self.hits(fault.target, link)).map(|fault| fault.factor).product()
    }

    fn hits(&self, target: Target, link: Link) -> bool {
        match target {
            Target::Rank(rank) => self.ends(link).contains(&Vertex::Rank(rank)),
            Target::Between(a, b) => [a, b].iter().all(|&rank| self.ends(link).contains(&Vertex::Rank(rank))),
            Target::Member { level, member, port } => {
                let members = self.tiers[level as usize].members;
                (link.level, link.group) == (level, member / members)
                    && [link.from, link.to].contains(&(member % members))
                    && port.is_none_or(|port| port == link.plane)
            }
        }
    }

    /// How late `rank` starts.
    pub fn delay(&self, rank: Rank) -> Time {
        let own = self.faults.iter().filter(|fault| matches!(fault.target, Target::Rank(late) if late == rank));
        own.map(|fault| fault.delay).sum()
    }
}
