use std::collections::BTreeMap;

use collsim_units::{Bandwidth, Time};

use super::Geometry;
use crate::paths::Paths;
use crate::{Invalid, Level};

/// The links that a list names, each with its own bandwidth and latency.
#[derive(Debug)]
pub struct Graph {
    members: u32,
    switches: u32,
    /// Both directions, by their ends.
    pub links: BTreeMap<(u32, u32), (Bandwidth, Time)>,
}

impl Graph {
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
            let values = (link.bandwidth.unwrap_or(level.bandwidth), link.latency.unwrap_or(level.latency));
            if links.insert((a, b), values).or(links.insert((b, a), values)).is_some() {
                let hint = "a link works both ways; add up parallel ones";
                return invalid(format!("link [{a}, {b}] is listed twice"), hint);
            }
        }
        Ok(Self { members, switches: level.switches, links })
    }

    /// The least latency, then the fewest links.
    pub fn paths(&self) -> Paths<u32, (u32, u32)> {
        let cost = |latency: Time| (u128::from(latency.ps()) << 32) + 1;
        Paths::new(self.links.iter().map(|(&(from, to), &(_, latency))| ([from, to], cost(latency), (from, to))))
    }

    /// The bandwidths of the links that leave members.
    pub fn exit_rates(&self) -> impl Iterator<Item = Bandwidth> {
        self.links.range(..(self.members, 0)).map(|(_, &(rate, _))| rate)
    }

    /// The latency to the member that is farthest from `from`.
    pub fn reach(&self, from: u32) -> Time {
        let mut paths = self.paths();
        let latency = |path: Vec<(u32, u32)>| path.iter().map(|link| self.links[link].1).sum::<Time>();
        (0..self.members).filter_map(|to| paths.between(&from, &to)).map(latency).max().unwrap_or_default()
    }
}

impl Geometry for Graph {
    fn neighbours(&self, end: u32) -> Vec<u32> {
        self.links.range((end, 0)..(end + 1, 0)).map(|(&(_, to), _)| to).collect()
    }

    /// Only so that any two members count as one link apart.
    fn walk(&self, from: u32, to: u32, hop: &mut dyn FnMut(u32, u32)) {
        hop(from, to);
    }

    fn exits(&self) -> u64 {
        self.exit_rates().count() as u64
    }

    fn switches(&self) -> u32 {
        self.switches
    }

    fn as_graph(&self) -> Option<&Graph> {
        Some(self)
    }
}
