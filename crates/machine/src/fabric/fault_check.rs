//! Checks a fault as a file gives it, and finds its target in the fabric.

use collsim_base::unknown_name;

use crate::fabric::fault::{CheckedFault, Fault, Target};
use crate::fabric::{Fabric, Invalid, Vertex};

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
}
