//! Minimum cuts, by Dinic's method. petgraph's starts its search anew for each path, and here there is one for each rank.

use std::collections::VecDeque;

/// An arc with less room than this, in bytes a second, is full.
const NEGLIGIBLE: f64 = 1e-3;

pub(super) struct FlowNetwork {
    /// Each one's head and the room that it has left. Arcs come in pairs, the second of which undoes the first.
    arcs: Vec<(usize, f64)>,
    exits: Vec<Vec<usize>>,
}

impl FlowNetwork {
    pub fn new(vertices: usize, arcs: impl Iterator<Item = ([usize; 2], f64)>) -> Self {
        let mut network = Self { arcs: Vec::new(), exits: vec![Vec::new(); vertices] };
        for (tail, head, room) in arcs.flat_map(|([tail, head], room)| [(tail, head, room), (head, tail, 0.0)]) {
            network.exits[tail].push(network.arcs.len());
            network.arcs.push((head, room));
        }
        network
    }

    /// For each vertex, whether it is on the side of the `source`.
    pub fn minimum_cut(mut self, source: usize, sink: usize) -> Vec<bool> {
        loop {
            let depths = self.depths(source);
            if depths[sink].is_none() {
                return depths.iter().map(Option::is_some).collect();
            }
            let (mut tried, mut path) = (vec![0; self.exits.len()], Vec::<usize>::new());
            loop {
                let vertex = path.last().map_or(source, |&arc| self.arcs[arc].0);
                let leads_on = |(head, room): (usize, f64)| room > NEGLIGIBLE && depths[head] > depths[vertex];
                match self.exits[vertex].get(tried[vertex]) {
                    _ if vertex == sink => self.fill(&std::mem::take(&mut path)),
                    Some(&arc) if leads_on(self.arcs[arc]) => path.push(arc),
                    Some(_) => tried[vertex] += 1,
                    None => match path.pop() {
                        Some(arc) => tried[self.arcs[arc ^ 1].0] += 1,
                        None => break,
                    },
                }
            }
        }
    }

    fn fill(&mut self, path: &[usize]) {
        let flow = path.iter().map(|&arc| self.arcs[arc].1).fold(f64::INFINITY, f64::min);
        for &arc in path {
            self.arcs[arc].1 -= flow;
            self.arcs[arc ^ 1].1 += flow;
        }
    }

    /// Over the arcs that have room.
    fn depths(&self, source: usize) -> Vec<Option<u32>> {
        let (mut depths, mut queue) = (vec![None; self.exits.len()], VecDeque::from([(source, 0)]));
        while let Some((vertex, depth)) = queue.pop_front() {
            if depths[vertex].is_none() {
                depths[vertex] = Some(depth);
                let onward = self.exits[vertex].iter().map(|&arc| self.arcs[arc]).filter(|arc| arc.1 > NEGLIGIBLE);
                queue.extend(onward.map(|arc| (arc.0, depth + 1)));
            }
        }
        depths
    }
}
