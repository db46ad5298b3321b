//! The links that a message crosses.

use collsim_terms::{Error, Rank, Result};

use crate::paths::Paths;
use crate::{Fabric, Link, Vertex};

/// The largest fabric that is searched for a way round a dead link.
const MAX_SEARCHED_LINKS: u64 = 20_000_000;

/// Which of the parallel ways between two members a message takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Steering {
    /// Take the plane of the port nearest this rank. By default, the receiver's.
    pub rail: Option<Rank>,
    /// Picks among several ports on one rank.
    pub choice: u32,
}

pub struct Router<'a> {
    fabric: &'a Fabric,
    /// For each `graph` level.
    graphs: Vec<Option<Paths<u32, (u32, u32)>>>,
    /// The whole fabric without its dead links, once one has been met.
    survivors: Option<Paths<Vertex, Link>>,
    route: Vec<Link>,
}

impl<'a> Router<'a> {
    pub fn new(fabric: &'a Fabric) -> Self {
        let graphs = fabric.tiers.iter().map(|tier| tier.geometry.as_graph().map(|graph| graph.paths()));
        Self { fabric, graphs: graphs.collect(), survivors: None, route: Vec::new() }
    }

    /// Empty from a rank to itself.
    pub fn route(&mut self, from: Rank, to: Rank, steering: Steering) -> Result<&[Link]> {
        self.route.clear();
        let found = self.extend(from, to, steering);
        if found.is_none() || (self.fabric.has_faults() && self.crosses_dead_link()) {
            self.route = self.detour(from, to)?;
        }
        Ok(self.with_shared_bandwidth())
    }

    /// The links from `rank` to its switch on `level`, or back. With `from_level`, only those beyond its switch there.
    pub fn switch_route(
        &mut self,
        rank: Rank,
        (from_level, level): (Option<usize>, usize),
        steering: Steering,
        towards_switch: bool,
    ) -> Result<&[Link]> {
        let (tier, plane) = (&self.fabric.tiers[level], self.plane(level, rank, steering));
        let (group, from) = tier.locate(rank);
        self.route.clear();
        let found = self.reach_port(level, plane, rank, rank, steering, true);
        self.route.push(Link { level: level as u32, group, plane, from, to: tier.members });
        self.route.retain(|link| from_level.is_none_or(|below| link.level as usize > below));
        if !towards_switch {
            self.route.reverse();
            self.route.iter_mut().for_each(|link| *link = link.reversed());
        }
        if found.is_none() || self.crosses_dead_link() {
            return Err(Error::new(format!("rank {rank} is cut off from its switch on `{}`", tier.level.name)));
        }
        Ok(self.with_shared_bandwidth())
    }

    fn crosses_dead_link(&self) -> bool {
        self.route.iter().any(|&link| self.fabric.fault_factor(link).is_none())
    }

    fn with_shared_bandwidth(&mut self) -> &[Link] {
        for index in 0..self.route.len() {
            let link = self.route[index];
            let tier = &self.fabric.tiers[link.level as usize];
            if link.to == tier.members && tier.level.shared_bandwidth.is_some() {
                self.route.push(Link { from: link.to, ..link });
            }
            if !tier.level.bridges.is_empty() && link.to == tier.members {
                let onward = self.route.get(index + 1).filter(|next| next.level == link.level && next.to < next.from);
                let bridges = onward.map(|next| tier.bridges_between(link.from, next.to)).into_iter().flatten();
                self.route.extend(bridges.map(|end| Link { from: end, to: end, ..link }));
            }
        }
        &self.route
    }

    /// To a port, across the outermost level on which the ranks differ, and from the port.
    fn extend(&mut self, from: Rank, to: Rank, steering: Steering) -> Option<()> {
        let tiers = &self.fabric.tiers;
        let Some(level) = tiers.iter().rposition(|tier| from / tier.member_ranks != to / tier.member_ranks) else {
            return Some(());
        };
        let ((group, first), (_, last)) = (tiers[level].locate(from), tiers[level].locate(to));
        let plane = self.plane(level, to, steering);
        self.reach_port(level, plane, from, to, steering, true)?;
        let link = |(from, to)| Link { level: level as u32, group, plane, from, to };
        match &mut self.graphs[level] {
            Some(paths) => self.route.extend(paths.between(&first, &last)?.into_iter().map(link)),
            None => tiers[level].geometry.walk(first, last, &mut |from, to| self.route.push(link((from, to)))),
        }
        self.reach_port(level, plane, to, to, steering, false)
    }

    fn plane(&self, level: usize, to: Rank, steering: Steering) -> u32 {
        // The rail says where within a node; uplinks are still spread by the receiving node.
        let node = self.fabric.tiers[0].members;
        let near = steering.rail.map_or(to, |rail| to - to % node + rail % node);
        self.fabric.nearest_port(level, near, steering.choice)
    }

    /// Between `rank` and port `plane` of its member at `level`, for a message to `to`.
    #[inline]
    fn reach_port(
        &mut self,
        level: usize,
        plane: u32,
        rank: Rank,
        to: Rank,
        steering: Steering,
        leaving: bool,
    ) -> Option<()> {
        let tiers = &self.fabric.tiers;
        if let Some(port) = tiers[level].port_rank(plane) {
            if tiers[level].member_ranks == 1 {
                return Some(());
            }
            let port = rank - rank % tiers[level].member_ranks + port;
            return if leaving { self.extend(rank, port, steering) } else { self.extend(port, rank, steering) };
        }
        let (below, plane) = (level - 1, self.plane(level - 1, to, steering));
        let (group, from) = tiers[below].locate(rank);
        let up = Link { level: below as u32, group, plane, from, to: tiers[below].members };
        self.route.extend((!leaving).then_some(up.reversed()));
        self.reach_port(below, plane, rank, to, steering, leaving)?;
        self.route.extend(leaving.then_some(up));
        Some(())
    }

    /// The way with the fewest links of outer levels, then of inner ones.
    fn detour(&mut self, from: Rank, to: Rank) -> Result<Vec<Link>> {
        let fabric = self.fabric;
        if fabric.link_count() > MAX_SEARCHED_LINKS {
            let message = format!("routes go round dead links only in systems of up to {MAX_SEARCHED_LINKS} links");
            return Err(Error::new(message).with_hint("reduce the system, or use bandwidth_factor"));
        }
        let survivors = self.survivors.get_or_insert_with(|| {
            let alive = fabric.links().filter(|&link| fabric.fault_factor(link).is_some());
            Paths::new(alive.map(|link| (fabric.ends(link), 1 << (6 * link.level), link)))
        });
        survivors.between(&Vertex::Rank(from), &Vertex::Rank(to)).ok_or_else(|| {
            let isolated = |rank: Rank| fabric.links_of(rank).all(|link| fabric.fault_factor(link).is_none());
            let (lost, other) = if isolated(from) { (from, to) } else { (to, from) };
            Error::new(format!("rank {lost} is cut off: no working links join it to rank {other}"))
                .with_hint("check the faults with down = true, and the links of any graph level")
        })
    }
}
