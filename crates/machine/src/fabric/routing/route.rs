//! The links that a connection's bytes cross.

use std::rc::Rc;

use indexmap::IndexMap;

use super::ways::Ways;
use crate::fabric::{Fabric, Link, Tier};

#[derive(Default)]
pub struct Route {
    /// Those that carry all of it, in order.
    pub links: Vec<Link>,
    /// Each after so many of the links.
    pub splits: Vec<(usize, Rc<Multipath>)>,
}

/// A part of a route that goes over several paths at once. Routes that have it in common share one.
pub struct Multipath {
    /// Counted from 0 by the router that made it.
    pub number: usize,
    /// Those nearer to the sender come first.
    pub shares: Vec<(Link, f64)>,
    /// A message has arrived when its part on this path has.
    slowest: Vec<Link>,
    /// Its paths as a graph from node 0 to node 1, if its router is for packets. None comes before one that leads to it.
    pub edges: Vec<PathEdge>,
}

#[derive(Clone, Copy)]
pub struct PathEdge {
    pub nodes: [usize; 2],
    pub link: Link,
}

/// Adds `links` one after another between two nodes. The nodes between them are numbered from `unused` on.
fn chain(links: &[Link], [first, last]: [usize; 2], unused: &mut usize, edges: &mut Vec<PathEdge>) {
    let node = |place: usize| {
        if place == 0 {
            first
        } else if place == links.len() {
            last
        } else {
            *unused + place - 1
        }
    };
    edges.extend(
        links.iter().enumerate().map(|(place, &link)| PathEdge { nodes: [node(place), node(place + 1)], link }),
    );
    *unused += links.len().saturating_sub(1);
}

impl Route {
    /// Each link, with its share of the bytes.
    pub fn shares(&self) -> impl Iterator<Item = (Link, f64)> {
        let whole = self.links.iter().map(|&link| (link, 1.0));
        whole.chain(self.splits.iter().flat_map(|(_, split)| split.shares.iter().copied()))
    }

    /// The links whose latencies a message pays.
    pub fn timed(&self) -> impl Iterator<Item = Link> {
        let whole = self.links.iter().filter(|link| link.from != link.to);
        whole.chain(self.splits.iter().flat_map(|(_, split)| &split.slowest)).copied()
    }

    pub(super) fn add_split(&mut self, split: Rc<Multipath>) {
        self.splits.push((self.links.len(), split));
    }

    #[inline]
    pub(super) fn add_insides_of_switches(&mut self, fabric: &Fabric) {
        if !fabric.tiers.iter().any(Tier::has_inner_links) {
            return;
        }
        for index in (0..self.links.len()).rev() {
            let next = self.links[index + 1..].iter().find(|link| link.from != link.to).copied();
            let (inside, count) = (fabric.inside_switch(self.links[index], next), self.links.len());
            self.links.splice(index + 1..index + 1, inside.into_iter().flatten());
            self.splits.iter_mut().filter(|it| it.0 > index).for_each(|it| it.0 += self.links.len() - count);
        }
    }
}

impl Multipath {
    /// Links that limit a message's rate, though it does not cross them.
    pub(super) fn untimed(number: usize, links: impl Iterator<Item = Link>) -> Self {
        let (links, mut edges) = (Vec::from_iter(links), Vec::new());
        chain(&links, [0, 1], &mut 2, &mut edges);
        Self { number, shares: links.into_iter().map(|link| (link, 1.0)).collect(), slowest: Vec::new(), edges }
    }

    /// From the share of each edge of `ways`.
    pub(super) fn new(fabric: &Fabric, number: usize, (ways, shares): (&Ways, &[f64]), has_edges: bool) -> Self {
        let (mut links, mut edges, mut unused) = (Vec::new(), Vec::new(), ways.node_count());
        let (used, mut merged) = ((0..ways.len()).filter(|&edge| shares[edge] > 0.0), IndexMap::<Link, f64>::new());
        for edge in used.clone() {
            let link = ways.link(edge);
            let has_bridges = !fabric.tiers[link.level as usize].level.bridges.is_empty();
            let is_next = |it: &Link| Link { from: link.to, to: it.to, ..link } == *it;
            let next = if has_bridges { used.clone().map(|edge| ways.link(edge)).find(is_next) } else { None };
            links.clear();
            links.extend([link].into_iter().chain(fabric.inside_switch(link, next).into_iter().flatten()));
            links.iter().for_each(|&link| *merged.entry(link).or_default() += shares[edge]);
            if has_edges {
                chain(&links, ways.nodes(edge), &mut unused, &mut edges);
            }
        }
        Self { number, shares: Vec::from_iter(merged), slowest: ways.slowest(fabric, shares), edges }
    }
}

impl Fabric {
    /// What a message crosses between `link` and the `next`: a switch's shared bandwidth and its bridges.
    #[inline]
    fn inside_switch(&self, link: Link, next: Option<Link>) -> Option<impl Iterator<Item = Link>> {
        let tier = &self.tiers[link.level as usize];
        if link.to != tier.members || !tier.has_inner_links() {
            return None;
        }
        let onward = next.filter(|next| next.level == link.level && next.to < next.from);
        let bridges = onward.map(|next| tier.bridges_between(link.from, next.to)).into_iter().flatten();
        let ends = tier.level.shared_bandwidth.map(|_| link.to).into_iter().chain(bridges);
        Some(ends.map(move |end| Link { from: end, to: end, ..link }))
    }
}
