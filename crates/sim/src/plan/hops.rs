//! The ways between a job's ranks, for the algorithms that search the machine.

use std::collections::BTreeSet;

use collsim_base::{Rank, Result};
use collsim_collectives::schedule::Hop;
use collsim_machine::{Fabric, Link, Router, Steering, Tier, Vertex};
use rustc_hash::FxHashMap;

/// Of the ranks that one has links to, and of the groups of a dragonfly.
const MOST_NEIGHBOURS: usize = 128;

struct HopSearch<'a> {
    router: Router<'a>,
    devices: Vec<Rank>,
    ranks: FxHashMap<Rank, Rank>,
    links: FxHashMap<Link, usize>,
}

/// Among the devices of `group`, or all, by sender and receiver. A pair has hops both ways if one of those is direct, or if
/// its ranks follow each other. A job of more than `complete_up_to` ranks gets only a sample of the pairs that switches join.
pub(super) fn hops(fabric: &Fabric, group: Option<&[Rank]>, complete_up_to: Rank) -> Result<Vec<Hop>> {
    let devices = group.map_or_else(|| (0..fabric.ranks()).collect(), <[Rank]>::to_vec);
    let ranks = devices.iter().copied().zip(0..).collect();
    let mut search = HopSearch { router: Router::new(fabric), devices, ranks, links: FxHashMap::default() };
    let mut hops = Vec::new();
    for (low, high) in search.pairs(complete_up_to) {
        let both = [[low, high], [high, low]].map(|ends| search.between(ends));
        let both = both.into_iter().collect::<Result<Vec<_>>>()?.concat();
        if high == low + 1 || both.iter().any(|hop| hop.is_direct) {
            hops.extend(both);
        }
    }
    hops.sort_by_key(|hop| (hop.from, hop.to));
    Ok(hops)
}

impl HopSearch<'_> {
    /// Those that may have a direct hop, the lower rank first.
    fn pairs(&self, complete_up_to: Rank) -> BTreeSet<(Rank, Rank)> {
        let (fabric, ranks) = (self.router.fabric(), self.devices.len() as Rank);
        // The devices of other jobs pass messages on as switches do.
        let is_switched = |tier: &&Tier| tier.switches() > 0 || ranks < fabric.ranks();
        let switched = Vec::from_iter(fabric.tiers().iter().filter(is_switched));
        if ranks <= complete_up_to
            && (!switched.is_empty() || fabric.link_count() > u64::from(ranks) * MOST_NEIGHBOURS as u64)
        {
            return (0..ranks).flat_map(|high| (0..high).map(move |low| (low, high))).collect();
        }
        let mut pairs = BTreeSet::new();
        for (&device, rank) in self.devices.iter().zip(0..) {
            let linked = fabric.links_of(device).filter_map(|link| match fabric.ends(link)[1] {
                Vertex::Rank(other) => self.ranks.get(&other).copied(),
                Vertex::Switch { .. } => None,
            });
            let mut peers = Vec::from_iter(linked);
            peers.sort_by_key(|peer| (peer + ranks - rank) % ranks);
            peers.truncate(MOST_NEIGHBOURS);
            for tier in &switched {
                let doublings = std::iter::successors(Some(1), |it| Some(2 * it)).take_while(|&it| it < tier.members);
                let groups = (1..tier.members / tier.step()).map(|it| it * tier.step()).filter(|_| tier.step() > 1);
                let (span, first) = (tier.group_ranks(), rank - rank % tier.group_ranks());
                let ahead = |members: u32| (first + (rank + members * tier.member_ranks) % span) % ranks;
                peers.extend(doublings.chain(groups.take(MOST_NEIGHBOURS)).map(ahead));
            }
            peers.extend((rank + 1 < ranks).then_some(rank + 1));
            pairs.extend(peers.into_iter().filter(|&peer| peer != rank).map(|peer| (rank.min(peer), rank.max(peer))));
        }
        pairs
    }

    /// One for each of a rank's parallel ports, over which its channels take turns.
    fn between(&mut self, ends @ [from, to]: [Rank; 2]) -> Result<Vec<Hop>> {
        let (fabric, [source, target]) = (self.router.fabric(), ends.map(|rank| self.devices[rank as usize]));
        let is_third =
            |end| matches!(end, Vertex::Rank(it) if it != source && it != target && self.ranks.contains_key(&it));
        let (mut hops, mut known) = (Vec::new(), Vec::<Vec<Link>>::new());
        for channel in 0.. {
            let route = self.router.route(source, target, Steering { choice: channel, ..Steering::default() })?;
            let (path, is_direct) =
                (Vec::from_iter(route.timed()), !route.shares().any(|(link, _)| is_third(fabric.ends(link)[1])));
            if known.contains(&path) || (channel > 0 && !is_direct) {
                break;
            }
            let links = route.shares().filter_map(|(link, share)| {
                let next = self.links.len();
                Some((*self.links.entry(link).or_insert(next), fabric.bandwidth(link)?.scaled(1.0 / share)))
            });
            let latency = path.iter().map(|&link| fabric.latency(link)).sum();
            hops.push(Hop { from, to, channel, latency, links: links.collect(), is_direct });
            known.push(path);
            if !is_direct {
                break;
            }
        }
        Ok(hops)
    }
}
