//! A checked level, and the geometry of its topology.

use std::collections::BTreeMap;

use collsim_terms::{Rank, Topology};
use collsim_units::{Bandwidth, Time};

use crate::ports::Ports;
use crate::{Invalid, Level, MAX_RANKS};

const MAX_DIMENSIONS: usize = 24;

/// By their ends.
type GraphLinks = BTreeMap<(u32, u32), (Bandwidth, Time)>;

/// A level in its place. Its topology joins `members` members into a group, once for each port (a plane).
/// Within a group, ends of links are numbered members first, then switches.
#[derive(Clone, Debug)]
pub struct Tier {
    pub level: Level,
    pub members: u32,
    pub member_ranks: Rank,
    /// The shape of a mesh or torus; otherwise one dimension.
    pub dimensions: Vec<u32>,
    pub(crate) ports: Ports,
    /// Both directions of a graph's links.
    pub(crate) graph: GraphLinks,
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
        check_keys(level)?;
        let dimensions = if level.topology.is_grid() { level.shape.clone() } else { vec![members] };
        let (ports, graph) = (Ports::new(level, inner)?, graph(level, members)?);
        Ok(Self { level: level.clone(), members, member_ranks, dimensions, ports, graph })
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
        if self.level.topology == Topology::Switch { 1 } else { self.level.switches }
    }

    /// Both directions of a graph's links, with their nominal bandwidths.
    pub fn graph_links(&self) -> impl Iterator<Item = ([u32; 2], Bandwidth)> {
        self.graph.iter().map(|(&(from, to), &(bandwidth, _))| ([from, to], bandwidth))
    }

    pub(crate) fn wraps(&self) -> bool {
        matches!(self.level.topology, Topology::Ring | Topology::Torus)
    }

    /// For each dimension: its width, and the difference in number between neighbours along it.
    pub(crate) fn axes(&self) -> impl Iterator<Item = (u32, u32)> {
        self.dimensions.iter().scan(1, |stride, &width| Some((width, std::mem::replace(stride, *stride * width))))
    }

    /// The ends that `end` has a link to.
    pub fn neighbours(&self, end: u32) -> Vec<u32> {
        match self.level.topology {
            _ if self.members == 1 => Vec::new(),
            Topology::Switch if end < self.members => vec![self.members],
            Topology::Switch | Topology::Full => (0..self.members).filter(|&other| other != end).collect(),
            Topology::Graph => self.graph.range((end, 0)..(end + 1, 0)).map(|(&(_, to), _)| to).collect(),
            _ => {
                let along = |(width, stride): (u32, u32)| {
                    let (at, wraps) = (end / stride % width, self.wraps() && width > 2);
                    let ahead = (at + 1 < width || wraps).then_some((at + 1) % width);
                    let behind = (at > 0 || wraps).then_some((at + width - 1) % width);
                    ahead.into_iter().chain(behind).map(move |next| end - at * stride + next * stride)
                };
                self.axes().flat_map(along).collect()
            }
        }
    }

    /// Calls `hop` for each link from member `from` to member `to`. A graph is routed elsewhere.
    pub(crate) fn walk(&self, from: u32, to: u32, mut hop: impl FnMut(u32, u32)) {
        match self.level.topology {
            _ if from == to => {}
            Topology::Switch => {
                hop(from, self.members);
                hop(self.members, to);
            }
            Topology::Full | Topology::Graph => hop(from, to),
            _ => {
                let mut here = from;
                for (width, stride) in self.axes() {
                    let (mut at, goal) = (from / stride % width, to / stride % width);
                    let forward = if self.wraps() { 2 * ((goal + width - at) % width) <= width } else { goal > at };
                    while at != goal {
                        let next = (at + if forward { 1 } else { width - 1 }) % width;
                        let there = here - at * stride + next * stride;
                        hop(here, there);
                        (here, at) = (there, next);
                    }
                }
            }
        }
    }

    /// The links between two members, counting one for any two of a graph.
    pub(crate) fn distance(&self, from: u32, to: u32) -> u32 {
        match self.level.topology {
            Topology::Switch => 2 * u32::from(from != to),
            Topology::Full | Topology::Graph => u32::from(from != to),
            _ => {
                let apart =
                    self.axes().map(|(width, stride)| (width, (from / stride % width).abs_diff(to / stride % width)));
                apart.map(|(width, apart)| if self.wraps() { apart.min(width - apart) } else { apart }).sum()
            }
        }
    }
}

/// Refuses values out of range, and keys that would have no effect.
fn check_keys(level: &Level) -> Result<(), Invalid> {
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
    match level.topology {
        topology if topology != Topology::Switch && level.shared_bandwidth.is_some() => {
            only_for("shared_bandwidth", Topology::Switch)
        }
        Topology::Graph => Ok(()),
        _ if !level.links.is_empty() => only_for("links", Topology::Graph),
        _ if level.switches > 0 => only_for("switches", Topology::Graph),
        _ => Ok(()),
    }
}

fn graph(level: &Level, members: u32) -> Result<GraphLinks, Invalid> {
    let ends = members.saturating_add(level.switches);
    if level.topology == Topology::Graph && level.links.len() < ends as usize - 1 {
        let message = format!("{} links cannot join {ends} members and switches", level.links.len());
        return Err(Invalid::new("links", message, "write links = [{ between = [0, 1] }, …]; a graph keeps its size"));
    }
    let mut graph = BTreeMap::new();
    for (index, link) in level.links.iter().enumerate() {
        let [a, b] = link.between;
        let invalid = |message: String, hint: &str| Err(Invalid::new(format!("links.{index}"), message, hint));
        if a == b || a.max(b) >= ends {
            let message = format!("link [{a}, {b}] does not join two of the ends 0 to {}", ends - 1);
            return invalid(message, "members count from 0, and `switches` after them");
        }
        let values = (link.bandwidth.unwrap_or(level.bandwidth), link.latency.unwrap_or(level.latency));
        if graph.insert((a, b), values).or(graph.insert((b, a), values)).is_some() {
            return invalid(format!("link [{a}, {b}] is listed twice"), "a link works both ways; add up parallel ones");
        }
    }
    Ok(graph)
}
