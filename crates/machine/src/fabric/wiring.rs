//! A checked fabric and its links: which there are, where they end, and how fast they are.

use std::sync::{Arc, OnceLock};

use collsim_base::{Bandwidth, Bytes, PacketRules, Rank, Time};

use crate::fabric::fault::{FaultPlan, Faults};
use crate::fabric::link::{Link, Vertex};
use crate::fabric::{Bottlenecks, Tier};

/// Levels and faults that have been checked against each other.
#[derive(Clone, Debug)]
pub struct Fabric {
    pub(super) tiers: Vec<Tier>,
    pub(super) faults: Faults,
    pub(super) fault_plan: Arc<FaultPlan>,
    /// Picks the hash of `ecmp`, the random faults, and the order of shuffled nodes.
    pub seed: u64,
    pub packets: PacketLevels,
    /// Searched for at the first need.
    pub(super) bottlenecks_of_all: Arc<OnceLock<Arc<Bottlenecks>>>,
}

/// Where packets go, and what the system says of them.
#[derive(Clone, Copy, Debug, Default)]
pub struct PacketLevels {
    pub rules: Option<PacketRules>,
    /// On the levels inside this one, messages stay flows.
    pub first_level: usize,
}

impl Fabric {
    pub(crate) fn with_packets(self, packets: PacketLevels) -> Self {
        Self { packets, ..self }
    }

    /// Innermost first.
    pub fn tiers(&self) -> &[Tier] {
        &self.tiers
    }

    pub fn ranks(&self) -> Rank {
        self.tiers.last().map_or(1, Tier::group_ranks)
    }

    /// The copies of the innermost level or, where there is no other, its members.
    pub fn nodes(&self) -> u32 {
        self.ranks() / self.tiers.get(1).map_or(1, |above| above.member_ranks)
    }

    pub fn has_faults(&self) -> bool {
        !self.faults.listed.is_empty()
    }

    /// What traffic achieves on a link, after efficiency and faults. `None` if it is down.
    pub fn bandwidth(&self, link: Link) -> Option<Bandwidth> {
        let tier = &self.tiers[link.level as usize];
        Some(tier.link(link.from, link.to).0.scaled(tier.level.efficiency * self.fault_factor(link)?))
    }

    /// What a route's share of `link` gets. Only the traffic of a dead NIC is held to a link that is down, and has half of
    /// the NIC that stands in, whether or not the other half is idle.
    pub fn capacity(&self, link: Link) -> Bandwidth {
        self.bandwidth(link).unwrap_or_else(|| self.sound_bandwidth(link).scaled(0.5))
    }

    /// The share of `time`, in percent, that `link` needs for `bytes`.
    pub fn busy_pct(&self, link: Link, bytes: Bytes, time: Time) -> f64 {
        if time.is_zero() { 0.0 } else { 100.0 * self.capacity(link).time_for(bytes).us() / time.us() }
    }

    /// The bandwidth without faults.
    pub fn sound_bandwidth(&self, link: Link) -> Bandwidth {
        let tier = &self.tiers[link.level as usize];
        tier.link(link.from, link.to).0.scaled(tier.level.efficiency)
    }

    pub fn latency(&self, link: Link) -> Time {
        self.tiers[link.level as usize].link(link.from, link.to).1
    }

    pub fn ends(&self, link: Link) -> [Vertex; 2] {
        [link, link.reversed()].map(|link| self.start_of(link))
    }

    fn start_of(&self, Link { level, group, plane, from: end, to }: Link) -> Vertex {
        let tier = &self.tiers[level as usize];
        if let Some(index) = end.checked_sub(tier.members) {
            let (plane, apart) = (plane / tier.planes_per_switch(), self.uplinks_of(level as usize).map(|it| it.1));
            return Vertex::Switch { level, group, plane: apart.map_or(plane, |switches| plane % switches), index };
        }
        let member = group * tier.members + end;
        match tier.switches_below() {
            Some(switches) => Vertex::Switch { level: level - 1, group: member, plane: plane % switches, index: 0 },
            None => Vertex::Rank(member * tier.member_ranks + tier.link_rank(plane, [end, to]).unwrap_or(0)),
        }
    }

    /// How many uplinks a group of `level` has, and on how many switches they hang.
    pub(crate) fn uplinks_of(&self, level: usize) -> Option<(u32, u32)> {
        self.tiers.get(level + 1).and_then(|above| Some((above.planes(), above.switches_below()?)))
    }

    /// The links that leave one end of a group, in one plane.
    pub(crate) fn links_from(&self, level: u32, group: u32, plane: u32, from: u32) -> impl Iterator<Item = Link> {
        let tier = &self.tiers[level as usize];
        let mut neighbours = tier.neighbours(from);
        // A lone member has no use for its switch, unless that leads further.
        if !tier.is_wired() && self.uplinks_of(level as usize).is_some() {
            neighbours.push(1 - from);
        }
        neighbours.into_iter().map(move |to| Link { level, group, plane, from, to })
    }

    /// The links that leave `rank`, on all levels.
    pub fn links_of(&self, rank: Rank) -> impl Iterator<Item = Link> {
        self.tiers.iter().zip(0..).flat_map(move |(tier, level)| {
            let (group, member) = tier.locate(rank);
            let own = Some(rank % tier.member_ranks);
            let links = tier
                .planes_at(move |port| port == own)
                .flat_map(move |plane| self.links_from(level, group, plane, member));
            links.filter(move |link| tier.link_rank(link.plane, [link.from, link.to]) == own)
        })
    }

    /// Both directions of every link. See [`Fabric::link_count`] first.
    pub fn links(&self) -> impl Iterator<Item = Link> {
        self.tiers.iter().zip(0..).flat_map(move |(tier, level)| {
            let copies = (0..self.ranks() / tier.group_ranks()).flat_map(|g| (0..tier.planes()).map(move |p| (g, p)));
            copies.flat_map(move |(group, plane)| {
                (0..tier.members + tier.switches()).flat_map(move |from| self.links_from(level, group, plane, from))
            })
        })
    }

    /// At least as many as [`Fabric::links`] gives, found without listing them.
    pub fn link_count(&self) -> u64 {
        let of_level = |tier: &Tier| {
            let in_plane: u64 = tier.geometry.cables(&tier.level).iter().map(|cables| 2 * cables.count).sum();
            in_plane.saturating_mul(u64::from(self.ranks() / tier.group_ranks()) * u64::from(tier.planes()))
        };
        self.tiers.iter().map(of_level).fold(0, u64::saturating_add)
    }

    /// Such as `network: rank 8 -> switch 0`.
    pub fn describe(&self, link: Link) -> String {
        let level_name = |level: u32| &self.tiers[level as usize].level.name;
        let [from, to] = self.ends(link).map(|vertex| match vertex {
            Vertex::Rank(rank) => format!("rank {rank}"),
            Vertex::Switch { level, group, plane, .. } if level != link.level => {
                let has_rails = self.tiers[link.level as usize].level.rails.is_some();
                let rail = if has_rails { format!(" of rail {plane}") } else { String::new() };
                format!("{} {group}{rail}", level_name(level))
            }
            Vertex::Switch { level, group, plane, index } => {
                let tier = &self.tiers[level as usize];
                let copy = u64::from(group) * u64::from(tier.planes()) + u64::from(plane);
                format!("switch {}", copy * u64::from(tier.switches()) + u64::from(index))
            }
        });
        let tier = &self.tiers[link.level as usize];
        if let Some((kind, run, leads_out)) = tier.bridge_at(link.from) {
            let members = tier.level.bridges[kind].members.get();
            let (way, first) = (if leads_out { "out of" } else { "into" }, link.group * tier.members + run * members);
            return format!("{}: the bridge {way} members {first} to {}", tier.level.name, first + members - 1);
        }
        if link.from == link.to {
            return format!("{}: through {from}", level_name(link.level));
        }
        format!("{}: {from} -> {to}", level_name(link.level))
    }
}
