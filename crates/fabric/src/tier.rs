//! A checked level.

use std::sync::Arc;

use collsim_terms::{MAX_RANKS, Rank};
use collsim_units::{Bandwidth, Time};

use crate::ports::Ports;
use crate::topology::{self, Geometry};
use crate::{Invalid, Level, Topology};

const MAX_DIMENSIONS: usize = 24;
const MAX_BRIDGES: usize = 8;

/// A level in its place. Its topology joins `members` members into a group, once for each port (a plane).
#[derive(Clone, Debug)]
pub struct Tier {
    pub level: Level,
    pub members: u32,
    pub member_ranks: Rank,
    /// The shape of a mesh or torus; otherwise one dimension.
    pub dimensions: Vec<u32>,
    pub(crate) ports: Ports,
    pub(crate) geometry: Arc<dyn Geometry>,
}

impl Tier {
    pub(crate) fn new(level: &Level, inner: &[Tier]) -> Result<Self, Invalid> {
        if inner.iter().any(|tier| tier.level.name == level.name) {
            let message = format!("two levels are called `{}`", level.name);
            return Err(Invalid::new("name", message, "give each level its own name"));
        }
        let member_ranks = inner.last().map_or(1, Tier::group_ranks);
        let members = level.shape.iter().fold(1u32, |all, &side| all.saturating_mul(side));
        if members == 0 || !(1..=MAX_DIMENSIONS).contains(&level.shape.len()) {
            let message = format!("a shape is 1 to {MAX_DIMENSIONS} numbers, each at least 1");
            return Err(Invalid::new("shape", message, "write it like shape = [4, 4]"));
        }
        if members.saturating_mul(member_ranks) > MAX_RANKS {
            let message = format!("the system has more than the limit of {MAX_RANKS} ranks");
            return Err(Invalid::new("shape", message, "reduce the shape or the node count"));
        }
        check_keys(level, inner.is_empty())?;
        let dimensions = if level.topology.is_grid() { level.shape.clone() } else { vec![members] };
        let (ports, geometry) = (Ports::new(level, inner)?, topology::of(level, members)?);
        Ok(Self { level: level.clone(), members, member_ranks, dimensions, ports, geometry })
    }

    pub fn group_ranks(&self) -> Rank {
        self.members * self.member_ranks
    }

    /// The group that holds `rank`, and which member of it does.
    pub fn locate(&self, rank: Rank) -> (u32, u32) {
        let member = rank / self.member_ranks;
        (member / self.members, member % self.members)
    }

    pub fn switches(&self) -> u32 {
        self.geometry.switches()
    }

    /// Both directions of a graph's links, with their nominal bandwidths.
    pub fn graph_links(&self) -> impl Iterator<Item = ([u32; 2], Bandwidth)> {
        let links = self.geometry.as_graph().into_iter().flat_map(|graph| &graph.links);
        links.map(|(&(from, to), &(bandwidth, _))| ([from, to], bandwidth))
    }

    /// The nominal bandwidth and the latency of the link between two ends.
    pub(crate) fn link(&self, from: u32, to: u32) -> (Bandwidth, Time) {
        if from == to {
            let bridge = self.bridge_at(from).map(|(kind, ..)| self.level.bridges[kind].bandwidth);
            return (bridge.or(self.level.shared_bandwidth).unwrap_or(self.level.bandwidth), Time::ZERO);
        }
        let listed = self.geometry.as_graph().and_then(|graph| graph.links.get(&(from, to)));
        listed.copied().unwrap_or((self.level.bandwidth, self.level.latency))
    }

    /// The ends that stand for the bridges between two members: one out of the sender's run, and one into the
    /// receiver's. They are numbered after the switch.
    pub(crate) fn bridges_between(&self, from: u32, to: u32) -> impl Iterator<Item = u32> {
        self.level.bridges.iter().zip(0..).flat_map(move |(bridge, kind): (_, u32)| {
            let runs = [from / bridge.members, to / bridge.members];
            let end = |way: usize| self.members + 1 + (runs[way] * MAX_BRIDGES as u32 + kind) * 2 + way as u32;
            (runs[0] != runs[1]).then(|| [end(0), end(1)]).into_iter().flatten()
        })
    }

    /// Which of the level's `bridges` such an end stands for, of which run, and whether it leads out of that.
    pub fn bridge_at(&self, end: u32) -> Option<(usize, u32, bool)> {
        let number = end.checked_sub(self.members + 1).filter(|_| !self.level.bridges.is_empty())?;
        Some((number as usize / 2 % MAX_BRIDGES, number / 2 / MAX_BRIDGES as u32, number % 2 == 0))
    }

    pub(crate) fn axes(&self) -> impl Iterator<Item = (u32, u32)> {
        topology::axes(&self.dimensions)
    }

    /// The ends that `end` has a link to.
    pub fn neighbours(&self, end: u32) -> Vec<u32> {
        if self.members == 1 { Vec::new() } else { self.geometry.neighbours(end) }
    }

    /// The links between two members.
    pub(crate) fn distance(&self, from: u32, to: u32) -> u32 {
        if from == to { 0 } else { self.geometry.distance(from, to) }
    }
}

/// Refuses values out of range, and keys that would have no effect.
fn check_keys(level: &Level, is_innermost: bool) -> Result<(), Invalid> {
    let only_for = |key: &str, topology: Topology| {
        let message = format!("`{key}` is for a {topology} level, and `{}` is a {}", level.name, level.topology);
        Err(Invalid::new(key, message, format!(r#"remove it, or write topology = "{topology}""#)))
    };
    if !(level.efficiency > 0.0 && level.efficiency <= 1.0) {
        let message = format!("efficiency {} is not above 0 and at most 1", level.efficiency);
        return Err(Invalid::new("efficiency", message, "write 0.9 for 90%"));
    }
    if level.flit.map_or(!level.flit_time.is_zero(), |flit| flit.is_zero()) {
        return Err(Invalid::new("flit_time", "`flit_time` needs a flit size above 0", r#"add flit = "256 B""#));
    }
    if level.reduces && is_innermost {
        let hint = "put it on the network; whether a node's own switch sums (NVLS) follows from nccl.gpu";
        return Err(Invalid::new("reduces", "`reduces` is for a level between nodes", hint));
    }
    if level.bridges.len() > MAX_BRIDGES {
        let message = format!("a level has at most {MAX_BRIDGES} kinds of bridge");
        return Err(Invalid::new("bridges", message, "describe it as a graph"));
    }
    match level.topology {
        topology if topology != Topology::Switch && level.reduces => only_for("reduces", Topology::Switch),
        topology if topology != Topology::Switch && !level.bridges.is_empty() => only_for("bridges", Topology::Switch),
        topology if topology != Topology::Switch && level.shared_bandwidth.is_some() => {
            only_for("shared_bandwidth", Topology::Switch)
        }
        Topology::Graph => Ok(()),
        _ if !level.links.is_empty() => only_for("links", Topology::Graph),
        _ if level.switches > 0 => only_for("switches", Topology::Graph),
        _ => Ok(()),
    }
}
