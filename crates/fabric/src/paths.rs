//! Shortest paths, for `graph` levels and for ways round dead links.

use std::hash::Hash;

use petgraph::Direction::Incoming;
use petgraph::algo::dijkstra;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;
use rustc_hash::FxHashMap;

/// Distances kept at once. Routes are asked for source by source, so few sources need to be remembered.
const REMEMBERED: usize = 1 << 20;

pub(crate) struct Paths<V, E> {
    /// Each edge has a cost above zero.
    graph: DiGraph<(), (u128, E)>,
    nodes: FxHashMap<V, NodeIndex>,
    distances: FxHashMap<NodeIndex, Vec<Option<u128>>>,
}

impl<V: Hash + Eq, E: Copy> Paths<V, E> {
    pub fn new(edges: impl Iterator<Item = ([V; 2], u128, E)>) -> Self {
        let (mut graph, mut nodes) = (DiGraph::new(), FxHashMap::default());
        for (ends, cost, label) in edges {
            let [from, to] = ends.map(|end| *nodes.entry(end).or_insert_with(|| graph.add_node(())));
            graph.add_edge(from, to, (cost, label));
        }
        Self { graph, nodes, distances: FxHashMap::default() }
    }

    /// The edges of a cheapest path; `None` if there is none.
    pub fn between(&mut self, from: &V, to: &V) -> Option<Vec<E>> {
        let (from, mut here, graph) = (*self.nodes.get(from)?, *self.nodes.get(to)?, &self.graph);
        if self.distances.len() * graph.node_count() > REMEMBERED && !self.distances.contains_key(&from) {
            self.distances.clear();
        }
        let distances = self.distances.entry(from).or_insert_with(|| {
            let found = dijkstra(graph, from, None, |edge| edge.weight().0);
            graph.node_indices().map(|node| found.get(&node).copied()).collect()
        });
        let mut path = Vec::new();
        while here != from {
            let distance = distances[here.index()]?;
            let mut arriving = graph.edges_directed(here, Incoming);
            let on_path = |before: u128, cost: u128| before + cost == distance;
            let edge = arriving.find(|it| distances[it.source().index()].is_some_and(|d| on_path(d, it.weight().0)))?;
            path.push(edge.weight().1);
            here = edge.source();
        }
        path.reverse();
        Some(path)
    }
}
