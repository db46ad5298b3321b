//! Ways round dead links, through the whole fabric.

use collsim_base::{Error, Rank, Result};
use rustc_hash::FxHashMap;

use crate::fabric::search::{Adjacency, PathSearch};
use crate::fabric::{Fabric, Link, Vertex};

const MAX_SEARCHED_LINKS: u64 = 20_000_000;

/// The fabric without its dead links.
pub(super) struct LiveFabric {
    nodes: FxHashMap<Vertex, u32>,
    /// With their nodes, in the order of the graph's edges.
    links: Vec<([u32; 2], Link)>,
    adjacency: Adjacency,
    search: PathSearch,
}

impl LiveFabric {
    pub fn of(fabric: &Fabric) -> Result<Self> {
        if fabric.link_count() > MAX_SEARCHED_LINKS {
            let message = format!("routes go round dead links only in systems of up to {MAX_SEARCHED_LINKS} links");
            return Err(Error::too_large(message).with_hint("reduce the system, or use bandwidth_factor"));
        }
        let mut nodes = FxHashMap::default();
        let mut node = |vertex| {
            let next = nodes.len() as u32;
            *nodes.entry(vertex).or_insert(next)
        };
        let alive = fabric.links().filter(|&link| fabric.fault_factor(link).is_some());
        let mut links = Vec::from_iter(alive.map(|link| (fabric.ends(link).map(&mut node), link)));
        links.sort_unstable();
        let adjacency =
            Adjacency::new(nodes.len() as u32, links.iter().map(|&(ends, link)| (ends, 1 << (6 * link.level))));
        Ok(Self { nodes, links, adjacency, search: PathSearch::default() })
    }

    /// The links of the paths with the fewest links of outer levels, then of inner ones.
    pub fn links(&mut self, ranks: [Rank; 2]) -> Vec<Link> {
        let [Some(&from), Some(&to)] = ranks.map(|rank| self.nodes.get(&Vertex::Rank(rank))) else { return Vec::new() };
        let link = |(ends, place): ([u32; 2], u32)| match self.links[place as usize] {
            (own, link) if own == ends => link,
            (_, opposite) => opposite.reversed(),
        };
        self.search.edges(&self.adjacency, from, to).into_iter().map(link).collect()
    }
}

pub(super) fn cut_off(fabric: &Fabric, [from, to]: [Rank; 2]) -> Error {
    let isolated = |rank: Rank| fabric.links_of(rank).all(|link| fabric.fault_factor(link).is_none());
    let (lost, other) = if isolated(from) { (from, to) } else { (to, from) };
    Error::new(format!("rank {lost} is cut off: no working links join it to rank {other}"))
        .with_hint("check the faults with down = true, and the links of any graph level")
}
