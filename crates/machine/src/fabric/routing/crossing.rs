//! From a port of one member to a port of another: across one level or, over uplinks, up several and down again.

use collsim_base::{Balancer, PacketRules, Rank};

use super::ways::CopiedLink;
use super::{RailChange, Steering};
use crate::fabric::search::PathSearch;
use crate::fabric::{Fabric, Link, Routing, Vertex};

/// More entropies than this fall on the paths about evenly.
pub(super) const MOST_UNEVEN_ENTROPIES: u32 = 256;

#[derive(Clone, Copy)]
pub(super) struct LevelCrossing {
    /// The level whose ports are on ranks, and the highest that it climbs to.
    pub base: usize,
    pub top: usize,
    /// The sender and the receiver, and the plane of the port that each uses.
    pub ranks: [Rank; 2],
    pub planes: [u32; 2],
    pub steering: Steering,
}

/// The part of a crossing on which there is a choice. Crossings that share one have the same paths there.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Leg {
    pub ends: [Vertex; 2],
    /// The top level and, if only one is used, the plane; `None` for a way round dead links.
    pub within: Option<(usize, Option<u32>)>,
}

impl Fabric {
    /// The outermost level on which two ranks differ.
    #[inline]
    pub(super) fn outermost_between(&self, [a, b]: [Rank; 2]) -> Option<usize> {
        self.tiers.iter().rposition(|tier| a / tier.member_ranks != b / tier.member_ranks)
    }

    #[inline]
    pub(super) fn crossing(&self, ranks: [Rank; 2], steering: Steering) -> Option<LevelCrossing> {
        let top = self.outermost_between(ranks)?;
        let (base, nearest) = (self.base_of(top), |level, rank| self.nearest_port(level, rank, steering.choice));
        let (plane, change) = (self.steered_plane(base, ranks[1], steering), self.rail_change(base));
        let planes = match (change, steering.rail, steering.exit) {
            (RailChange::AtLeaf | RailChange::AtSpine, _, Some(exit)) => [nearest(base, exit), plane],
            (RailChange::AtSpine, None, _) => ranks.map(|rank| nearest(base, rank)),
            _ => [plane; 2],
        };
        let climbs = change == RailChange::AtSpine && planes[0] != planes[1];
        Some(LevelCrossing { base, top: top.max(base + usize::from(climbs)), ranks, planes, steering })
    }

    pub(super) fn base_of(&self, level: usize) -> usize {
        self.tiers[..=level].iter().rposition(|tier| tier.switches_below().is_none()).unwrap_or(0)
    }

    #[inline]
    pub(super) fn steered_plane(&self, level: usize, to: Rank, steering: Steering) -> u32 {
        // The rail says where within a node; uplinks are still spread by the receiving node.
        let node = self.tiers[0].members;
        let near = steering.rail.map_or(to, |rail| to - to % node + rail % node);
        self.nearest_port(level, near, steering.choice)
    }

    /// The rank that has port `plane` of the member of `level` that holds `rank`.
    #[inline]
    pub(super) fn port_of(&self, level: usize, rank: Rank, plane: u32) -> Rank {
        let tier = &self.tiers[level];
        if tier.member_ranks == 1 { rank } else { rank - rank % tier.member_ranks + tier.port_rank(plane).unwrap_or(0) }
    }

    /// From the member that holds `rank` to the switch of a `switch` level.
    pub(super) fn upwards(&self, level: usize, rank: Rank, plane: u32) -> Link {
        let (group, from) = self.tiers[level].locate(rank);
        Link { level: level as u32, group, plane, from, to: self.tiers[level].members }
    }

    /// Of a message that climbs to `top`: that of the outermost level on its way that states one, and its queue pairs.
    /// A load balancer for packets overrules it.
    #[inline]
    pub fn routing_up_to(&self, top: usize) -> (Routing, u32) {
        let mut levels = self.tiers[self.base_of(top)..=top].iter().rev().map(|tier| &tier.level);
        let stated =
            levels.find_map(|it| Some((it.routing?, it.paths.map_or(1, Into::into)))).unwrap_or((Routing::Fixed, 1));
        match (self.rules_up_to(top).and_then(|rules| rules.balancer), stated.0) {
            (None, _) | (Some(Balancer::Single), Routing::Fixed) => stated,
            (Some(Balancer::Single), _) => (Routing::Ecmp, 1),
            (_, Routing::Valiant) => stated,
            (Some(Balancer::Oblivious), _) => (Routing::Spray, 1),
            _ => (Routing::Adaptive, 1),
        }
    }

    #[inline]
    pub(super) fn rules_up_to(&self, top: usize) -> Option<&PacketRules> {
        self.packets.rules.as_ref().filter(|_| top >= self.packets.first_level)
    }

    /// That which the rules name, or else that which suits the routing. Connections with one path need none.
    pub fn balancer(&self) -> Balancer {
        let has = |wanted: fn((Routing, u32)) -> bool| (0..self.tiers.len()).any(|top| wanted(self.routing_up_to(top)));
        match self.packets.rules.and_then(|rules| rules.balancer) {
            Some(balancer) => balancer,
            None if has(|it| it.0 == Routing::Adaptive) => Balancer::Mixed,
            None if has(|it| !matches!(it, (Routing::Fixed, _) | (Routing::Ecmp, 1))) => Balancer::Oblivious,
            None => Balancer::Single,
        }
    }

    #[must_use]
    pub fn with_fixed_routes(&self) -> Self {
        let mut fixed = self.clone().with_packets(Default::default());
        fixed.tiers.iter_mut().for_each(|tier| tier.level.routing = Some(Routing::Fixed));
        fixed
    }

    /// Whether any connection hashes, so that the seed matters.
    pub fn hashes(&self) -> bool {
        (0..self.tiers.len()).any(|top| match self.routing_up_to(top).0 {
            Routing::Spray => self.rules_up_to(top).is_some_and(|rules| rules.entropies <= MOST_UNEVEN_ENTROPIES),
            routing => routing == Routing::Ecmp,
        })
    }

    /// The routing keys that a level states to no effect, in words.
    pub fn idle_routing(&self) -> impl Iterator<Item = String> {
        self.tiers.iter().enumerate().filter_map(|(number, tier)| {
            let (name, routing) = (&tier.level.name, tier.level.routing.unwrap_or_default());
            let has_uplinks = tier.switches_below().is_some() || self.uplinks_of(number).is_some();
            let has_choices = || tier.geometry.rule().is_none_or(|rule| rule.has_choices());
            let has_twin_ports = || (0..tier.planes()).any(|plane| tier.planes_beside(plane).len() > 1);
            match routing {
                _ if routing != Routing::Ecmp && tier.level.paths.is_some_and(|paths| paths.get() > 1) => {
                    Some(format!("`{name}.paths` has no effect unless `{name}.routing` is ecmp"))
                }
                Routing::Fixed => None,
                _ if has_uplinks || has_choices() || has_twin_ports() || self.faults.has_dead_links => None,
                _ => Some(format!("`{name}.routing` has no effect: two members have only one shortest path there")),
            }
        })
    }
}

impl LevelCrossing {
    /// Adds the links of the fixed route, if a rule gives that.
    #[inline]
    pub fn walk(&self, fabric: &Fabric, links: &mut Vec<Link>) -> bool {
        let (tier, [from, to]) = (&fabric.tiers[self.top], self.ranks);
        let is_direct = self.planes[0] == self.planes[1] || fabric.rail_change(self.base) == RailChange::AtLeaf;
        let Some(rule) = tier.geometry.rule().filter(|_| is_direct) else { return false };
        let planes =
            |level| if level == self.base { self.planes } else { [fabric.steered_plane(level, to, self.steering); 2] };
        links.extend((self.base..self.top).map(|level| fabric.upwards(level, from, planes(level)[0])));
        let ((group, first), (_, last), top_planes) = (tier.locate(from), tier.locate(to), planes(self.top));
        rule.walk(first, last, &mut |from, to| {
            links.push(Link { level: self.top as u32, group, plane: top_planes[usize::from(to == last)], from, to })
        });
        links.extend((self.base..self.top).rev().map(|level| fabric.upwards(level, to, planes(level)[1]).reversed()));
        true
    }

    /// Whether its routing also chooses among the ports of one rank.
    fn chooses_ports(&self, fabric: &Fabric) -> bool {
        let tier = &fabric.tiers[self.base];
        let changes_at_leaf = self.base == self.top && self.planes[0] != self.planes[1];
        tier.level.routing.is_some_and(|it| it != Routing::Fixed)
            && !changes_at_leaf
            && tier.planes_beside(self.planes[0]).len() > 1
    }

    /// Its leg, and the only link to that and from it, where there is one.
    pub fn leg(&self, fabric: &Fabric) -> (Leg, [Option<Link>; 2]) {
        let (tier, chooses_ports) = (&fabric.tiers[self.base], self.chooses_ports(fabric));
        let outer = [0, 1].map(|side| {
            let link = fabric.upwards(self.base, self.ranks[side], self.planes[side]);
            tier.geometry.home(link.from).filter(|_| !chooses_ports).map(|to| Link { to, ..link })
        });
        let port = |side: usize| Vertex::Rank(fabric.port_of(self.base, self.ranks[side], self.planes[side]));
        let mut ends = [0, 1].map(|side| outer[side].map_or_else(|| port(side), |link| fabric.ends(link)[1]));
        if self.base == self.top && self.planes[0] != self.planes[1] {
            // The planes of a leaf are one switch.
            ends[1] = ends[0];
        }
        let plane = (self.base == self.top && !chooses_ports).then_some(self.planes[0]);
        (Leg { ends, within: Some((self.top, plane)) }, [outer[0], outer[1].map(Link::reversed)])
    }

    /// All that paths on its leg may cross, and more.
    pub fn links(&self, fabric: &Fabric, search: &mut PathSearch) -> Vec<CopiedLink> {
        let ((_, [first, last]), tier) = (self.leg(fabric), &fabric.tiers[self.top]);
        let planes = |level: usize, side: usize| match level == self.base {
            true if self.chooses_ports(fabric) => fabric.tiers[level].planes_beside(self.planes[side]),
            true => vec![self.planes[side]],
            false => Vec::from_iter(0..fabric.tiers[level].planes()),
        };
        let climb = |side: usize| {
            let on_level =
                move |level| planes(level, side).into_iter().map(move |it| fabric.upwards(level, self.ranks[side], it));
            (self.base + usize::from(first.is_some())..self.top).flat_map(on_level)
        };
        let [(group, from), (_, to)] = self.ranks.map(|rank| tier.locate(rank));
        let inner =
            [first.map(|link| link.to), last.map(|link| link.from)].map(|end| end.filter(|_| self.base == self.top));
        let (ways, top_planes) =
            (tier.ways(search, inner[0].unwrap_or(from), inner[1].unwrap_or(to)), planes(self.top, 0));
        let across = ways.iter().flat_map(|way| {
            let [from, to] = way.ends;
            top_planes.iter().map(move |&plane| (Link { level: self.top as u32, group, plane, from, to }, way.copies))
        });
        let plain = |link| (link, [0, 0]);
        climb(0).map(plain).chain(across).chain(climb(1).rev().map(Link::reversed).map(plain)).collect()
    }
}
