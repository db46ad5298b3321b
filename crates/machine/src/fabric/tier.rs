//! A checked level.

use std::sync::{Arc, OnceLock};

use collsim_base::{Bandwidth, Error, MAX_RANKS, OptionName, Rank, Time};

use crate::fabric::level::MAX_BRIDGES;
use crate::fabric::search::{Adjacency, PathSearch};
use crate::fabric::sides::Sides;
use crate::fabric::topology::{Geometry, Way};
use crate::fabric::{Level, Topology, squarest, topology};

#[derive(Clone, Debug)]
pub(crate) enum Ports {
    EveryRank,
    /// Counted within the member.
    AtRanks(Vec<Rank>),
    OnSides(Sides),
    /// So many, dealt round so many switches of the level before. Without rails, all its planes count as one.
    Uplinks {
        count: u32,
        switches: u32,
    },
}

/// A level in its place. Its topology joins `members` members into a group, once for each port (a plane).
#[derive(Clone, Debug)]
pub struct Tier {
    pub level: Level,
    pub members: u32,
    pub member_ranks: Rank,
    /// The shape of a mesh or torus; otherwise one dimension.
    pub dimensions: Vec<u32>,
    pub(crate) ports: Ports,
    pub(crate) geometry: Arc<dyn Geometry>,
    pub(super) adjacency: Arc<OnceLock<Adjacency>>,
}

impl Tier {
    /// The members by which it can grow: for a dragonfly, a whole group.
    pub fn step(&self) -> u32 {
        if self.level.topology == Topology::Dragonfly { self.level.shape[0] * self.level.shape[1] } else { 1 }
    }

    /// Its shape with so many `members`: on a mesh or torus, the most nearly square one.
    pub fn shape_for(&self, members: u32) -> Result<Vec<u32>, Error> {
        let (Level { name, shape, topology, .. }, step) = (&self.level, self.step());
        let refused = |what: &str| Error::new(format!("`{name}` is {what}, so it cannot be resized to {members}"));
        match topology {
            _ if !(1..=MAX_RANKS).contains(&members) => {
                Err(Error::new(format!("`{name}` can have 1 to {MAX_RANKS} members, not {members}")))
            }
            Topology::Graph if members != self.members => Err(refused("a graph")),
            _ if self.is_twisted() && members == self.members => Ok(shape.clone()),
            _ if self.is_twisted() => {
                Err(refused("twisted").with_hint(format!("set {name}.shape and {name}.twist together")))
            }
            Topology::Dragonfly if members.is_multiple_of(step) => Ok(vec![shape[0], shape[1], members / step]),
            Topology::Dragonfly => {
                let hint = format!("take {}, and fewer {}", members.next_multiple_of(step), OptionName::Ranks);
                Err(refused(&format!("made of groups of {step}")).with_hint(hint))
            }
            _ => Ok(squarest(members, if topology.is_grid() { shape.len().max(2) } else { 1 })),
        }
    }

    pub fn group_ranks(&self) -> Rank {
        self.members * self.member_ranks
    }

    /// The group that holds `rank`, and which member of it does.
    pub fn locate(&self, rank: Rank) -> (u32, u32) {
        let member = rank / self.member_ranks;
        (member / self.members, member % self.members)
    }

    pub fn switches(&self) -> u32 {
        self.geometry.switches()
    }

    /// Both directions of the links in one plane of one group, with their nominal bandwidths.
    pub fn links(&self) -> impl Iterator<Item = ([u32; 2], Bandwidth)> {
        let from = move |from| self.neighbours(from).into_iter().map(move |to| ([from, to], self.link(from, to).0));
        (0..self.members + self.switches()).flat_map(from)
    }

    /// Its paths are those of the least latency, then of the fewest links.
    pub(crate) fn adjacency(&self) -> &Adjacency {
        let edge = |(ends @ [from, to], _): ([u32; 2], _)| (ends, (u128::from(self.link(from, to).1.ps()) << 32) + 1);
        self.adjacency.get_or_init(|| Adjacency::new(self.members + self.switches(), self.links().map(edge)))
    }

    /// The links of all paths that routes between two ends choose from.
    pub(crate) fn ways(&self, search: &mut PathSearch, from: u32, to: u32) -> Vec<Way> {
        let searched =
            || search.edges(self.adjacency(), from, to).into_iter().map(|([a, b], _)| Way::new(a, b)).collect();
        self.geometry.ways(&self.level, from, to).unwrap_or_else(searched)
    }

    /// Of the quickest path between two members.
    pub(crate) fn latency_between(&self, search: &mut PathSearch, from: u32, to: u32) -> Time {
        let mut latency = Time::ZERO;
        match self.geometry.rule() {
            _ if from == to => {}
            Some(rule) => rule.walk(from, to, &mut |from, to| latency += self.link(from, to).1),
            None => latency = Time::from_ps((search.cost(self.adjacency(), from, to).unwrap_or(0) >> 32) as u64),
        }
        latency
    }

    /// The nominal bandwidth and the latency of the link between two ends.
    pub(crate) fn link(&self, from: u32, to: u32) -> (Bandwidth, Time) {
        if from == to {
            let bridge = self.bridge_at(from).map(|(kind, ..)| self.level.bridges[kind].bandwidth);
            return (bridge.or(self.level.shared_bandwidth).unwrap_or(self.level.bandwidth.least()), Time::ZERO);
        }
        self.geometry.link(&self.level, from, to)
    }

    /// The ends that stand for the bridges between two members: one out of the sender's run, and one into the
    /// receiver's. They are numbered after the switch.
    pub(crate) fn bridges_between(&self, from: u32, to: u32) -> impl Iterator<Item = u32> {
        self.level.bridges.iter().zip(0..).flat_map(move |(bridge, kind): (_, u32)| {
            let runs = [from / bridge.members, to / bridge.members];
            let end = |way: usize| self.members + 1 + (runs[way] * MAX_BRIDGES as u32 + kind) * 2 + way as u32;
            (runs[0] != runs[1]).then(|| [end(0), end(1)]).into_iter().flatten()
        })
    }

    /// Which of the level's `bridges` such an end stands for, of which run, and whether it leads out of that.
    pub fn bridge_at(&self, end: u32) -> Option<(usize, u32, bool)> {
        let number = end.checked_sub(self.members + 1).filter(|_| !self.level.bridges.is_empty())?;
        Some((number as usize / 2 % MAX_BRIDGES, number / 2 / MAX_BRIDGES as u32, number % 2 == 0))
    }

    pub(crate) fn has_inner_links(&self) -> bool {
        self.level.shared_bandwidth.is_some() || !self.level.bridges.is_empty()
    }

    /// Whether its routes, diameter and bisection follow from a rule, and are not searched for.
    pub fn has_closed_form(&self) -> bool {
        self.geometry.rule().is_some()
    }

    pub fn is_twisted(&self) -> bool {
        self.level.topology.is_grid() && self.geometry.rule().is_none()
    }

    /// Such as `mesh` or `twisted torus`.
    pub fn kind(&self) -> String {
        format!("{}{}", if self.is_twisted() { "twisted " } else { "" }, self.level.topology)
    }

    /// Such as `3x2`.
    pub fn sides_in_words(&self) -> String {
        Vec::from_iter(self.dimensions.iter().map(u32::to_string)).join("x")
    }

    /// How its members are joined, such as `joined by switches` or `in a torus of 3x2`.
    pub fn wiring_in_words(&self) -> String {
        match self.level.topology {
            Topology::Switch => "joined by switches".into(),
            Topology::Full => "with a link between each pair".into(),
            Topology::Graph => "on the links that are listed".into(),
            Topology::Ring => "in a ring".into(),
            _ if self.dimensions.len() == 1 => format!("in a {} of one dimension", self.kind()),
            _ => format!("in a {} of {}", self.kind(), self.sides_in_words()),
        }
    }

    /// On a regularly twisted torus: for each dimension, the next member after each. Otherwise empty.
    pub fn successors(&self) -> Vec<Vec<u32>> {
        self.geometry.successors()
    }

    /// For each dimension: its width, and the difference in number between neighbours along it.
    pub fn axes(&self) -> impl Iterator<Item = (u32, u32)> {
        topology::axes(&self.dimensions)
    }

    /// The ends that `end` has a link to.
    pub fn neighbours(&self, end: u32) -> Vec<u32> {
        if self.is_wired() { self.geometry.neighbours(end) } else { Vec::new() }
    }

    /// A lone member has nobody to be linked to, but a spine above one leaf is built, and may join its rails.
    pub(crate) fn is_wired(&self) -> bool {
        self.members > 1 || (self.switches_below().is_some() && self.switches() > 0)
    }

    /// The links between two members. Without a rule, any two count as one link apart.
    pub(crate) fn distance(&self, from: u32, to: u32) -> u32 {
        if from == to { 0 } else { self.geometry.rule().map_or(1, |rule| rule.distance(from, to)) }
    }
}
