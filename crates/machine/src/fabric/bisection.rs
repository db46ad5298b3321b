//! What can cross between the two halves of a level's members.

use std::collections::BTreeMap;

use crate::fabric::Tier;
use crate::fabric::max_flow::FlowNetwork;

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
        let members = self.members;
        let links = Vec::from_iter(self.links().map(|(ends, rate)| (ends, rate.bytes_per_second() as f64)));
        let periods =
            (2..=members).filter(|period| members.is_multiple_of(*period) && (period % 2 == 0 || *period == members));
        let by_digits = periods.map(|period| Vec::from_iter((0..members).map(|it| it % period < period / 2)));
        let mut is_near = vec![false; members as usize];
        let breadth_first = self.adjacency().breadth_first(0).into_iter().filter(|&(end, _)| end < members);
        breadth_first.take(members as usize / 2).for_each(|(member, _)| is_near[member as usize] = true);
        by_digits.chain([is_near]).map(|is_inside| self.flow_out_of(&is_inside, &links)).reduce(f64::min).unwrap_or(0.0)
    }

    /// Switches count to whichever side makes the cut narrowest.
    fn flow_out_of(&self, is_inside: &[bool], links: &[([u32; 2], f64)]) -> f64 {
        let (source, sink, members) = (0, 1, self.members as usize);
        let vertex = |end: u32| match is_inside.get(end as usize) {
            Some(true) => source,
            Some(false) => sink,
            None => 2 + end as usize - members,
        };
        let mut arcs = BTreeMap::<_, f64>::new();
        for &(ends, rate) in links.iter().filter(|([from, to], _)| vertex(*from) != sink && vertex(*to) != source) {
            *arcs.entry(ends.map(vertex)).or_default() += rate;
        }
        let network = FlowNetwork::new(2 + self.switches() as usize, arcs.iter().map(|(&ends, &rate)| (ends, rate)));
        let inside = network.minimum_cut(source, sink);
        arcs.into_iter().filter(|&([from, to], _)| inside[from] && !inside[to]).fold(0.0, |sum, (_, rate)| sum + rate)
    }
}
