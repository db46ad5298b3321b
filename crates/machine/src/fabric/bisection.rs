//! What can cross between the two halves of a level's members.

use std::collections::BTreeMap;

use petgraph::algo::maximum_flow::dinics;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::fabric::Tier;

impl Tier {
    /// In bytes a second, one way, in all planes of one group.
    ///
    /// Without a rule it is the narrowest of the halves that are tried: by each digit of the members' numbers, and by
    /// their distance from the first. A narrower one may exist.
    pub fn bisection(&self) -> f64 {
        let in_plane = self.geometry.rule().map_or_else(|| self.narrowest_half(), |rule| rule.bisection(&self.level));
        f64::from(self.planes()) * in_plane
    }

    fn narrowest_half(&self) -> f64 {
        let (members, links) =
            (self.members, Vec::from_iter(self.links().map(|(ends, it)| (ends, it.bytes_per_second()))));
        let periods =
            (2..=members).filter(|period| members.is_multiple_of(*period) && (period % 2 == 0 || *period == members));
        let by_digits = periods.map(|period| Vec::from_iter((0..members).map(|it| it % period < period / 2)));
        let mut is_near = vec![false; members as usize];
        let breadth_first = self.adjacency().breadth_first(0).into_iter().filter(|&(end, _)| end < members);
        breadth_first.take(members as usize / 2).for_each(|(member, _)| is_near[member as usize] = true);
        by_digits.chain([is_near]).map(|is_inside| self.flow_out_of(&is_inside, &links)).min().unwrap_or(0) as f64
    }

    /// Switches count to whichever side makes the cut narrowest.
    fn flow_out_of(&self, is_inside: &[bool], links: &[([u32; 2], u64)]) -> u128 {
        let node =
            |end: u32| is_inside.get(end as usize).map_or_else(|| 2 + end - self.members, |&inside| (!inside).into());
        let mut capacities = BTreeMap::from([([0, 1], 0)]);
        for &(ends, rate) in links.iter().filter(|([from, to], _)| node(*from) != 1 && node(*to) != 0) {
            *capacities.entry(ends.map(node)).or_default() += u128::from(rate);
        }
        let graph = DiGraph::<(), u128>::from_edges(capacities.into_iter().map(|([from, to], rate)| (from, to, rate)));
        dinics(&graph, NodeIndex::new(0), NodeIndex::new(1)).0
    }
}
