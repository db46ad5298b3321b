//! All the paths that a route chooses from, and how each kind of routing chooses.

use collsim_base::{Bandwidth, Time, splitmix64, uniform};
use rustc_hash::FxHashMap;

use crate::fabric::{Fabric, Link, Vertex};

const START: usize = 0;
const END: usize = 1;

/// With the copies of its ends.
pub(super) type CopiedLink = (Link, [u32; 2]);

#[derive(Clone, Copy)]
struct Edge {
    tail: usize,
    head: usize,
    link: Link,
    /// `None` if it is down.
    rate: Option<Bandwidth>,
}

/// A graph without cycles, from one vertex to another. No edge comes before one that leads to it.
pub(super) struct Ways {
    edges: Vec<Edge>,
    /// For each node: its edges, whether it is a switch, and how many live paths lead on from it.
    exits: Vec<Vec<usize>>,
    is_switch: Vec<bool>,
    onward: Vec<f64>,
}

/// What a fixed route chooses by, such that the routes of a job spread evenly.
#[derive(Clone, Copy)]
pub(super) struct Turns {
    /// The receiver's number, among so many. Each switch takes one digit of it, so that a fat tree does not block.
    pub receiver: (u32, u32),
    /// For where that leads into a dead link.
    pub spare: u32,
    /// For where the digits have run out, and at ranks.
    pub hash: u64,
}

impl Ways {
    /// From links in the order of [`Ways`]. Those that lead nowhere are left out.
    pub fn new(fabric: &Fabric, ends: [Vertex; 2], links: impl IntoIterator<Item = CopiedLink>) -> Self {
        let mut nodes = FxHashMap::from_iter([((ends[0], 0), START), ((ends[1], 0), END)]);
        let mut edges = Vec::new();
        for (link, copies) in links {
            let ([from, to], next) = (fabric.ends(link), nodes.len());
            if let Some(&tail) = nodes.get(&(from, copies[0])).filter(|&&tail| tail != END && to != ends[0]) {
                edges.push(Edge { tail, head: *nodes.entry((to, copies[1])).or_insert(next), link, rate: None });
            }
        }
        let mut is_switch = vec![false; nodes.len()];
        nodes.iter().for_each(|((vertex, _), &node)| is_switch[node] = matches!(vertex, Vertex::Switch { .. }));
        let mut ways = Self { edges, exits: vec![Vec::new(); nodes.len()], is_switch, onward: Vec::new() };
        let onward = ways.paths_to_end(|_| true);
        ways.edges.retain(|edge| onward[edge.head] > 0.0);
        for (index, edge) in ways.edges.iter_mut().enumerate() {
            edge.rate = fabric.bandwidth(edge.link);
            ways.exits[edge.tail].push(index);
        }
        ways.onward = ways.paths_to_end(|edge| ways.edges[edge].rate.is_some());
        ways
    }

    pub fn len(&self) -> usize {
        self.edges.len()
    }

    /// How many are live.
    pub fn paths(&self) -> f64 {
        self.onward[START]
    }

    fn paths_to_end(&self, is_usable: impl Fn(usize) -> bool) -> Vec<f64> {
        let mut paths = vec![0.0; self.exits.len()];
        paths[END] = 1.0;
        let usable = self.edges.iter().enumerate().rev().filter(|&(index, _)| is_usable(index));
        usable.for_each(|(_, edge)| paths[edge.tail] += paths[edge.head]);
        paths
    }

    fn live_paths_over(&self, edge: usize) -> f64 {
        self.edges[edge].rate.map_or(0.0, |_| self.onward[self.edges[edge].head])
    }

    /// The edges of the path on which `choose` picks among the exits of each node that has several.
    fn path(&self, mut choose: impl FnMut(usize, &[usize]) -> usize) -> impl Iterator<Item = usize> {
        let mut node = START;
        std::iter::from_fn(move || {
            let edge = match &self.exits[node][..] {
                [] => return None,
                [only] => *only,
                exits => choose(node, exits),
            };
            node = self.edges[edge].head;
            Some(edge)
        })
    }

    pub fn link(&self, edge: usize) -> Link {
        self.edges[edge].link
    }

    pub fn nodes(&self, edge: usize) -> [usize; 2] {
        [self.edges[edge].tail, self.edges[edge].head]
    }

    pub fn node_count(&self) -> usize {
        self.exits.len()
    }

    pub fn fixed(
        &self,
        Turns { receiver: (mut number, mut span), spare, mut hash }: Turns,
    ) -> impl Iterator<Item = usize> {
        self.path(move |node, exits| {
            let count = exits.len() as u32;
            hash = splitmix64(0, hash);
            let usual = match self.is_switch[node] {
                true if span == 0 => None,
                true if span > 1 => {
                    let digit = number % count;
                    (number, span) = (number / count, span.div_ceil(count));
                    Some(exits[digit as usize])
                }
                _ => Some(self.drawn(node, exits, hash)),
            };
            let mut live = exits.iter().copied().filter(|&edge| self.live_paths_over(edge) > 0.0);
            let other = || live.nth(spare as usize % live.clone().count()).unwrap_or(exits[0]);
            usual.filter(|&edge| self.live_paths_over(edge) > 0.0).unwrap_or_else(other)
        })
    }

    /// Each live path is as likely as any other.
    pub fn hashed(&self, mut hash: u64) -> impl Iterator<Item = usize> {
        self.path(move |node, exits| {
            hash = splitmix64(0, hash);
            self.drawn(node, exits, hash)
        })
    }

    fn drawn(&self, node: usize, exits: &[usize], hash: u64) -> usize {
        let (mut left, mut drawn) = ((hash >> 11) as f64 / (1u64 << 53) as f64 * self.onward[node], exits[0]);
        for &edge in exits.iter().filter(|&&edge| self.live_paths_over(edge) > 0.0) {
            (left, drawn) = (left - self.live_paths_over(edge), edge);
            if left < 0.0 {
                break;
            }
        }
        drawn
    }

    /// For each edge, how many paths of usable edges cross it; and how many there are.
    fn crossings(&self, is_usable: impl Fn(usize) -> bool) -> (Vec<f64>, f64) {
        let (onward, mut arriving) = (self.paths_to_end(&is_usable), vec![0.0; self.exits.len()]);
        arriving[START] = 1.0;
        let over = |(index, edge): (usize, &Edge)| {
            let before = if is_usable(index) { arriving[edge.tail] } else { 0.0 };
            arriving[edge.head] += before;
            before * onward[edge.head]
        };
        (self.edges.iter().enumerate().map(over).collect(), onward[START])
    }

    /// Each edge's share of the bytes, where all live paths get the same.
    pub fn sprayed(&self) -> Vec<f64> {
        let (crossings, paths) = self.crossings(|edge| self.edges[edge].rate.is_some());
        crossings.into_iter().map(|count| count / paths).collect()
    }

    /// Each edge's share of so many paths, which a `hash` draws with the edges' `shares` as their chances.
    pub fn sampled(&self, shares: &[f64], count: u32, mut hash: u64) -> Vec<f64> {
        let mut sample = vec![0.0; shares.len()];
        let mut draw = |_, exits: &[usize]| {
            hash = splitmix64(0, hash);
            let mut left = uniform(0, hash) * exits.iter().map(|&edge| shares[edge]).sum::<f64>();
            let mut used = exits.iter().copied().filter(|&edge| shares[edge] > 0.0);
            let last = used.next_back().unwrap_or(exits[0]);
            let is_drawn = |&edge: &usize| {
                left -= shares[edge];
                left < 0.0
            };
            used.find(is_drawn).unwrap_or(last)
        };
        (0..count).for_each(|_| self.path(&mut draw).for_each(|edge| sample[edge] += 1.0 / f64::from(count)));
        sample
    }

    /// The shares where a path gets in proportion to the `weight` of its narrowest link's rate. Links that all paths share do
    /// not count.
    pub fn by_narrowest(&self, weight: fn(f64) -> f64) -> Vec<f64> {
        let even = self.sprayed();
        let is_shared = |edge: usize| even[edge] > 1.0 - 1e-9;
        let own = (0..even.len()).filter(|&edge| even[edge] > 0.0 && !is_shared(edge));
        let rates = std::collections::BTreeSet::from_iter(own.filter_map(|edge| self.edges[edge].rate));
        if rates.len() < 2 {
            return even;
        }
        // A path counts once for each step between rates that it reaches.
        let (mut weights, mut total, mut below) = (vec![0.0; even.len()], 0.0, 0.0);
        for rate in rates {
            let (crossings, paths) = self.crossings(|edge| is_shared(edge) || self.edges[edge].rate >= Some(rate));
            let step = weight(rate.gb_s()) - std::mem::replace(&mut below, weight(rate.gb_s()));
            weights.iter_mut().zip(crossings).for_each(|(weight, count)| *weight += step * count);
            total += step * paths;
        }
        weights.into_iter().map(|weight| weight / total).collect()
    }

    /// Of the paths whose edges have `shares`, the links of one with the most latency.
    pub fn slowest(&self, fabric: &Fabric, shares: &[f64]) -> Vec<Link> {
        let mut worst = vec![(Time::ZERO, None); self.exits.len()];
        for (index, edge) in self.edges.iter().enumerate().rev().filter(|&(index, _)| shares[index] > 0.0) {
            worst[edge.tail] = worst[edge.tail].max((fabric.latency(edge.link) + worst[edge.head].0, Some(index)));
        }
        let edges = std::iter::successors(worst[START].1, |&edge| worst[self.edges[edge].head].1);
        edges.map(|edge| self.link(edge)).collect()
    }
}
