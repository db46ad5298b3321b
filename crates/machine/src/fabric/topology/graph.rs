use std::collections::BTreeMap;

use collsim_base::{Bandwidth, Time};

use super::geometry::{Cables, Geometry};
use crate::fabric::{Invalid, Level};

/// The links that a list names, each with its own bandwidth and latency.
#[derive(Debug)]
pub struct ListedLinks {
    members: u32,
    switches: u32,
    /// Both directions, by their ends.
    links: BTreeMap<(u32, u32), (Bandwidth, Time)>,
}

impl ListedLinks {
    pub fn new(level: &Level, members: u32) -> Result<Self, Invalid> {
        let ends = members.saturating_add(level.switches);
        if level.links.len() < ends as usize - 1 {
            let message = format!("{} links cannot join {ends} members and switches", level.links.len());
            let hint = "write links = [{ between = [0, 1] }, …]; a graph keeps its size";
            return Err(Invalid::new("links", message, hint));
        }
        let mut links = BTreeMap::new();
        for (index, link) in level.links.iter().enumerate() {
            let [a, b] = link.between;
            let invalid = |message: String, hint: &str| Err(Invalid::new(format!("links.{index}"), message, hint));
            if a == b || a.max(b) >= ends {
                let message = format!("link [{a}, {b}] does not join two of the ends 0 to {}", ends - 1);
                return invalid(message, "members count from 0, and `switches` after them");
            }
            let values =
                (link.bandwidth.unwrap_or(level.bandwidth.least()), link.latency.unwrap_or(level.latency.least()));
            if links.insert((a, b), values).or(links.insert((b, a), values)).is_some() {
                let hint = "a link works both ways; add up parallel ones";
                return invalid(format!("link [{a}, {b}] is listed twice"), hint);
            }
        }
        Ok(Self { members, switches: level.switches, links })
    }

    fn beside(&self, end: u32) -> impl Iterator<Item = u32> {
        self.links.range((end, 0)..(end + 1, 0)).map(|(&(_, to), _)| to)
    }
}

impl Geometry for ListedLinks {
    fn neighbours(&self, end: u32) -> Vec<u32> {
        self.beside(end).collect()
    }

    fn cables(&self, _: &Level) -> Vec<Cables> {
        let cable = |(&(from, to), &(bandwidth, _)): (&(u32, u32), &(Bandwidth, Time))| {
            let member_ends = u8::from(from < self.members) + u8::from(to < self.members);
            (from < to).then_some(Cables { count: 1, bandwidth, member_ends })
        };
        self.links.iter().filter_map(cable).collect()
    }

    fn switches(&self) -> u32 {
        self.switches
    }

    fn switch_ports(&self) -> u64 {
        (self.members..self.members + self.switches).map(|end| self.beside(end).count() as u64).max().unwrap_or(0)
    }

    fn link(&self, level: &Level, from: u32, to: u32) -> (Bandwidth, Time) {
        self.links.get(&(from, to)).copied().unwrap_or((level.bandwidth.least(), level.latency.least()))
    }

    fn home(&self, member: u32) -> Option<u32> {
        let mut beside = self.beside(member);
        beside.next().filter(|&only| beside.next().is_none() && self.beside(only).nth(1).is_some())
    }
}
