//! Routes, as a pure function of the fabric, its seed, the two ends and their steering.
//!
//! A route goes to a port, crosses the outermost level on which its ends differ, and goes on from the port there. The
//! first and the last part are such routes again. If some crossing has no live path, the whole route is searched for.

mod crossing;
mod detour;
mod rails;
mod route;
mod ways;

use std::rc::Rc;

use collsim_base::{Error, Rank, Result, WhenFull, splitmix64};
use crossing::{Leg, LevelCrossing, MOST_UNEVEN_ENTROPIES};
use detour::LiveFabric;
pub use rails::{RailChange, Steering};
pub use route::{Multipath, PathEdge, Route};
use rustc_hash::FxHashMap;
use ways::{CopiedLink, Turns, Ways};

use crate::fabric::search::PathSearch;
use crate::fabric::{Fabric, Link, Routing, Vertex};

/// Edges of paths kept at once. Routes are asked for source by source, so few need to be remembered.
const REMEMBERED: usize = 1 << 20;

pub struct Router<'a> {
    fabric: &'a Fabric,
    /// For each level.
    searches: Vec<PathSearch>,
    survivors: Option<LiveFabric>,
    ways: FxHashMap<Leg, Rc<Ways>>,
    edges_remembered: usize,
    splits: FxHashMap<Leg, Rc<Multipath>>,
    splits_made: usize,
    /// Whether routes are for packets, which pick their own way through a split.
    is_for_packets: bool,
    route: Route,
}

/// The connection that is being routed.
#[derive(Clone, Copy)]
struct Flow {
    ranks: [Rank; 2],
    steering: Steering,
}

impl<'a> Router<'a> {
    pub fn new(fabric: &'a Fabric) -> Self {
        let searches = fabric.tiers.iter().map(|_| PathSearch::default()).collect();
        let (ways, splits, route) = Default::default();
        Self {
            fabric,
            searches,
            survivors: None,
            ways,
            edges_remembered: 0,
            splits,
            splits_made: 0,
            is_for_packets: false,
            route,
        }
    }

    /// Its splits have their [`Multipath::edges`].
    pub fn for_packets(fabric: &'a Fabric) -> Self {
        Self { is_for_packets: true, ..Self::new(fabric) }
    }

    pub fn fabric(&self) -> &'a Fabric {
        self.fabric
    }

    /// Empty from a rank to itself.
    pub fn route(&mut self, from: Rank, to: Rank, steering: Steering) -> Result<&Route> {
        self.clear();
        self.add(Flow { ranks: [from, to], steering })?;
        self.route.add_insides_of_switches(self.fabric);
        if steering.lost != [None; 2] {
            let links = self.fabric.lost_links(steering);
            self.route.add_split(Rc::new(Multipath::untimed(self.splits_made, links)));
            self.splits_made += 1;
        }
        Ok(&self.route)
    }

    /// Past several `stops`, each with its choice among parallel ports.
    pub fn route_by(&mut self, mut from: Rank, stops: impl Iterator<Item = (Rank, u32)>) -> Result<&Route> {
        self.clear();
        for (to, choice) in stops {
            self.add(Flow { ranks: [from, to], steering: Steering { choice, ..Steering::default() } })?;
            from = to;
        }
        self.route.add_insides_of_switches(self.fabric);
        Ok(&self.route)
    }

    #[inline]
    fn add(&mut self, flow: Flow) -> Result<()> {
        let (links, splits) = (self.route.links.len(), self.route.splits.len());
        if self.extend(flow.ranks, flow)? {
            return Ok(());
        }
        self.route.links.truncate(links);
        self.route.splits.truncate(splits);
        self.detour(flow)
    }

    /// The links from `rank` to its switch on `level`, or back. With `from_level`, only those beyond its switch there.
    /// A tree of switches that sum is fixed, whatever the routing.
    pub fn switch_route(
        &mut self,
        rank: Rank,
        (from_level, level): (Option<usize>, usize),
        steering: Steering,
        towards_switch: bool,
    ) -> Result<&Route> {
        let (fabric, base) = (self.fabric, self.fabric.base_of(level));
        let plane = |level| fabric.steered_plane(level, rank, steering);
        let mut inner = [rank, fabric.port_of(base, rank, plane(base))];
        let mut climb = Vec::from_iter((base..=level).map(|level| fabric.upwards(level, rank, plane(level))));
        climb.retain(|link| from_level.is_none_or(|below| link.level as usize > below));
        if !towards_switch {
            inner.reverse();
            climb = climb.into_iter().rev().map(Link::reversed).collect();
        }
        self.clear();
        let is_found = from_level.is_some() || self.extend(inner, Flow { ranks: inner, steering })?;
        if !is_found || self.has_dead(&climb) {
            let name = &fabric.tiers[level].level.name;
            return Err(Error::new(format!("rank {rank} is cut off from its switch on `{name}`")));
        }
        let at = if towards_switch { self.route.links.len() } else { 0 };
        self.route.links.splice(at..at, climb);
        self.route.add_insides_of_switches(fabric);
        Ok(&self.route)
    }

    fn clear(&mut self) {
        self.route.links.clear();
        self.route.splits.clear();
    }

    #[inline]
    fn has_dead(&self, links: &[Link]) -> bool {
        self.fabric.faults.has_dead_links && links.iter().any(|&link| self.fabric.fault_factor(link).is_none())
    }

    /// False if some crossing has no live path.
    fn extend(&mut self, ranks @ [from, to]: [Rank; 2], flow: Flow) -> Result<bool> {
        let Some(crossing) = self.fabric.crossing(ranks, flow.steering) else { return Ok(true) };
        if self.fabric.tiers[crossing.top].sides().is_some() {
            return self.along_edges(crossing.top, ranks, flow);
        }
        let [exit, entry] = [0, 1].map(|side| self.fabric.port_of(crossing.base, ranks[side], crossing.planes[side]));
        Ok((from == exit || self.extend([from, exit], flow)?)
            && self.cross(&crossing, flow)?
            && (entry == to || self.extend([entry, to], flow)?))
    }

    /// Across a `level` whose links leave by the members' sides, so that a message crosses each member on its way.
    fn along_edges(&mut self, level: usize, [mut at, to]: [Rank; 2], flow: Flow) -> Result<bool> {
        let (fabric, tier, mut steps) = (self.fabric, &self.fabric.tiers[level], Vec::new());
        let ((group, first), (_, last)) = (tier.locate(at), tier.locate(to));
        let Some((rule, sides)) = tier.geometry.rule().zip(tier.sides()) else { return Ok(false) };
        rule.walk(first, last, &mut |from, to| steps.push([from, to]));
        for ends in steps {
            let plane = sides.port_between(tier.side_facing(ends), [at, to].map(|rank| rank % tier.member_ranks));
            let link = Link { level: level as u32, group, plane, from: ends[0], to: ends[1] };
            let [Vertex::Rank(exit), Vertex::Rank(entry)] = fabric.ends(link) else { return Ok(false) };
            if self.has_dead(&[link]) || !self.extend([at, exit], flow)? {
                return Ok(false);
            }
            self.route.links.push(link);
            at = entry;
        }
        self.extend([at, to], flow)
    }

    #[inline]
    fn cross(&mut self, crossing: &LevelCrossing, flow: Flow) -> Result<bool> {
        let (fabric, start) = (self.fabric, self.route.links.len());
        let is_walked =
            fabric.routing_up_to(crossing.top).0 == Routing::Fixed && crossing.walk(fabric, &mut self.route.links);
        if is_walked && !self.has_dead(&self.route.links[start..]) {
            return Ok(true);
        }
        self.route.links.truncate(start);
        let (leg, [first, last]) = crossing.leg(fabric);
        if self.has_dead(first.as_slice()) || self.has_dead(last.as_slice()) {
            return Ok(false);
        }
        self.route.links.extend(first);
        let links = |router: &mut Self| Ok(crossing.links(fabric, &mut router.searches[crossing.top]));
        let is_found = leg.ends[0] == leg.ends[1] || self.choose(leg, links, crossing, flow, is_walked)?;
        self.route.links.extend(last);
        Ok(is_found)
    }

    fn detour(&mut self, flow: Flow) -> Result<()> {
        let links = |router: &mut Self| {
            let survivors = router.survivors.take().map_or_else(|| LiveFabric::of(router.fabric), Ok)?;
            Ok(router.survivors.insert(survivors).links(flow.ranks).into_iter().map(|link| (link, [0, 0])).collect())
        };
        let leg = Leg { ends: flow.ranks.map(Vertex::Rank), within: None };
        match self.fabric.crossing(flow.ranks, flow.steering) {
            Some(crossing) if self.choose(leg, links, &crossing, flow, true)? => Ok(()),
            _ => Err(detour::cut_off(self.fabric, flow.ranks)),
        }
    }

    /// Adds `leg`, whose paths lie on `links`, to the route. False if none is live.
    fn choose(
        &mut self,
        leg: Leg,
        links: impl FnOnce(&mut Self) -> Result<Vec<CopiedLink>>,
        crossing: &LevelCrossing,
        Flow { ranks: [from, to], steering }: Flow,
        is_diverted: bool,
    ) -> Result<bool> {
        if let Some(split) = self.splits.get(&leg) {
            self.route.add_split(Rc::clone(split));
            return Ok(true);
        }
        let ways = self.ways_on(leg, links)?;
        let pair = splitmix64(0, u64::from(from) << 32 | u64::from(to));
        let seeded = splitmix64(0, pair ^ splitmix64(0, self.fabric.seed));
        let connection = splitmix64(0, seeded ^ u64::from(steering.choice) << 32 ^ crossing.top as u64);
        let (routing, queue_pairs) = self.fabric.routing_up_to(crossing.top);
        let rules = self.fabric.rules_up_to(crossing.top).filter(|_| routing == Routing::Spray && !self.is_for_packets);
        let entropies = rules.map(|rules| rules.entropies).filter(|&count| count <= MOST_UNEVEN_ENTROPIES);
        let shares = match routing {
            _ if ways.paths() == 0.0 => return Ok(false),
            _ if let Some(rules) = rules.filter(|_| ways.paths() > 1.0) => {
                // What a slow link has no room for is sent again on another path, which meets it halfway.
                let even =
                    if rules.when_full == WhenFull::Trim { ways.by_narrowest(f64::sqrt) } else { ways.sprayed() };
                entropies.map(|count| ways.sampled(&even, count, connection)).unwrap_or(even)
            }
            Routing::Spray | Routing::Valiant if ways.paths() > 1.0 => ways.sprayed(),
            Routing::Adaptive if ways.paths() > 1.0 => ways.by_narrowest(|rate| rate),
            Routing::Ecmp if queue_pairs > 1 && ways.paths() > 1.0 => {
                let mut shares = vec![0.0; ways.len()];
                let edges = (0..queue_pairs).flat_map(|number| ways.hashed(connection ^ u64::from(number)));
                edges.for_each(|edge| shares[edge] += 1.0 / f64::from(queue_pairs));
                shares
            }
            Routing::Fixed => {
                let size = self.fabric.tiers[crossing.base].member_ranks;
                let ([sender, receiver], members) =
                    (crossing.ranks.map(|rank| rank / size), self.fabric.ranks() / size);
                // Pairs equally far apart turn alike, which evens out the loads of a regular network.
                let hash = ((receiver + members - sender) % members).into();
                let spare = (from + to).wrapping_add(steering.choice);
                let turns = Turns { receiver: (receiver, if is_diverted { 0 } else { members }), spare, hash };
                self.route.links.extend(ways.fixed(turns).map(|edge| ways.link(edge)));
                return Ok(true);
            }
            _ => {
                self.route.links.extend(ways.hashed(connection).map(|edge| ways.link(edge)));
                return Ok(true);
            }
        };
        let split = Rc::new(Multipath::new(self.fabric, self.splits_made, (&ways, &shares), self.is_for_packets));
        self.splits_made += 1;
        self.splits.extend((routing != Routing::Ecmp && entropies.is_none()).then(|| (leg, Rc::clone(&split))));
        self.route.add_split(split);
        Ok(true)
    }

    fn ways_on(&mut self, leg: Leg, links: impl FnOnce(&mut Self) -> Result<Vec<CopiedLink>>) -> Result<Rc<Ways>> {
        if let Some(ways) = self.ways.get(&leg) {
            return Ok(Rc::clone(ways));
        }
        let ways = Rc::new(Ways::new(self.fabric, leg.ends, links(self)?));
        if !ways.paths().is_finite() {
            let message = "two ranks have too many shortest paths between them to count";
            return Err(Error::too_large(message).with_hint("reduce the system"));
        }
        if self.edges_remembered > REMEMBERED {
            (self.ways, self.edges_remembered) = Default::default();
        }
        self.edges_remembered += ways.len() + 1;
        self.ways.insert(leg, Rc::clone(&ways));
        Ok(ways)
    }
}
