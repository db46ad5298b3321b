//! Shortest paths where no rule gives them: on graphs and twisted tori, and round dead links.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

const NONE: u32 = u32::MAX;
const UNREACHED: u128 = u128::MAX;

/// Numbered nodes, and edges that have a cost above zero, the same both ways.
#[derive(Debug)]
pub(crate) struct Adjacency {
    /// The edges of each node start here.
    starts: Vec<u32>,
    edges: Vec<(u32, u128)>,
    least_cost: u128,
}

/// An edge on a path: its two nodes, and its place in the list that the graph was made from.
pub(crate) type Edge = ([u32; 2], u32);

impl Adjacency {
    /// From both directions of every edge, in the order of their first nodes.
    pub fn new(nodes: u32, sorted: impl Iterator<Item = ([u32; 2], u128)>) -> Self {
        let (mut starts, mut edges) = (Vec::new(), Vec::new());
        for ([from, to], cost) in sorted {
            starts.resize(from as usize + 1, edges.len() as u32);
            edges.push((to, cost));
        }
        starts.resize(nodes as usize + 1, edges.len() as u32);
        Self { least_cost: edges.iter().map(|edge| edge.1).min().unwrap_or(1), starts, edges }
    }

    pub fn nodes(&self) -> u32 {
        self.starts.len() as u32 - 1
    }

    pub fn edges(&self) -> usize {
        self.edges.len()
    }

    fn edges_of(&self, node: u32) -> Range<u32> {
        self.starts[node as usize]..self.starts[node as usize + 1]
    }

    pub fn neighbours(&self, node: u32) -> impl Iterator<Item = u32> {
        self.edges_of(node).map(|edge| self.edges[edge as usize].0)
    }

    /// The nodes that `from` reaches, nearest first, each with the fewest edges to it.
    pub fn breadth_first(&self, from: u32) -> Vec<(u32, u32)> {
        let (mut found, mut is_found, mut next) = (vec![(from, 0)], vec![false; self.nodes() as usize], 0);
        is_found[from as usize] = true;
        while let Some(&(node, hops)) = found.get(next) {
            let new = self.neighbours(node).filter(|&it| !std::mem::replace(&mut is_found[it as usize], true));
            found.extend(new.map(|it| (it, hops + 1)));
            next += 1;
        }
        found
    }

    /// The same for each node in turn; `u32::MAX` where there is no path.
    pub fn hops_from(&self, from: u32) -> Vec<u32> {
        let mut all = vec![u32::MAX; self.nodes() as usize];
        self.breadth_first(from).into_iter().for_each(|(node, hops)| all[node as usize] = hops);
        all
    }
}

/// Dijkstra's search, which goes only as far as it is asked to and carries on while the source stays the same.
#[derive(Default)]
pub(crate) struct PathSearch {
    source: Option<u32>,
    /// Each node's cost so far, and the last of the arrivals that have it.
    nodes: Vec<(u128, u32)>,
    /// An edge, and the arrival before it at the same node.
    arrivals: Vec<(Edge, u32)>,
    frontier: BinaryHeap<Reverse<(u128, u32)>>,
}

impl PathSearch {
    /// Of the cheapest path, if there is one.
    pub fn cost(&mut self, adjacency: &Adjacency, from: u32, to: u32) -> Option<u128> {
        if self.source != Some(from) {
            self.restart(adjacency, from);
        }
        loop {
            // Looking one edge ahead spares expanding the last layer, which on a fat tree is nearly all of it.
            let over = |edge: u32| {
                let (before, cost) = adjacency.edges[edge as usize];
                self.nodes[before as usize].0.saturating_add(cost)
            };
            let best = if from == to { 0 } else { adjacency.edges_of(to).map(over).min()? };
            match self.frontier.peek() {
                Some(&Reverse((cost, _))) if best >= cost + 2 * adjacency.least_cost => self.expand(adjacency, cost),
                _ => return (best != UNREACHED).then_some(best),
            }
        }
    }

    /// The edges of all cheapest paths, none before one that leads to it. The last ones have the places of their
    /// opposites.
    pub fn edges(&mut self, adjacency: &Adjacency, from: u32, to: u32) -> Vec<Edge> {
        let Some(best) = self.cost(adjacency, from, to) else { return Vec::new() };
        let last = adjacency.edges_of(to).filter_map(|edge| {
            let (before, cost) = adjacency.edges[edge as usize];
            (self.nodes[before as usize].0.checked_add(cost) == Some(best)).then_some(([before, to], edge))
        });
        let (mut edges, mut seen, mut next) = (Vec::from_iter(last), rustc_hash::FxHashSet::default(), 0);
        while let Some(&([node, _], _)) = edges.get(next) {
            let mut arrival = if seen.insert(node) { self.nodes[node as usize].1 } else { NONE };
            while let Some(&(edge, earlier)) = self.arrivals.get(arrival as usize) {
                edges.push(edge);
                arrival = earlier;
            }
            next += 1;
        }
        edges.sort_unstable_by_key(|&edge @ ([tail, _], _)| (self.nodes[tail as usize].0, edge));
        edges
    }

    fn restart(&mut self, adjacency: &Adjacency, source: u32) {
        self.nodes.resize(adjacency.nodes() as usize, (UNREACHED, NONE));
        let touched = self.arrivals.drain(..).map(|(([_, head], _), _)| head).chain(self.source.replace(source));
        touched.for_each(|node| self.nodes[node as usize] = (UNREACHED, NONE));
        self.nodes[source as usize].0 = 0;
        self.frontier = [Reverse((0, source))].into();
    }

    /// All nodes of the frontier that have `cost`.
    fn expand(&mut self, adjacency: &Adjacency, cost: u128) {
        while let Some(&Reverse((_, node))) = self.frontier.peek().filter(|it| it.0.0 == cost) {
            self.frontier.pop();
            if self.nodes[node as usize].0 < cost {
                continue;
            }
            for edge in adjacency.edges_of(node) {
                let (next, step) = adjacency.edges[edge as usize];
                let (known, arrival) = &mut self.nodes[next as usize];
                // No path leads on through a node with one edge.
                if cost + step > *known || adjacency.edges_of(next).len() == 1 {
                    continue;
                }
                if cost + step < *known {
                    (*known, *arrival) = (cost + step, NONE);
                    self.frontier.push(Reverse((cost + step, next)));
                }
                self.arrivals.push((([node, next], edge), *arrival));
                *arrival = self.arrivals.len() as u32 - 1;
            }
        }
    }
}
