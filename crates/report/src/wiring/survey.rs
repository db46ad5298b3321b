//! What is known of each link, and which links a picture must not leave out.

use std::collections::BTreeSet;
use std::ops::Range;

use collsim_base::Rank;
use collsim_machine::{Fabric, Link, Tier};
use indexmap::IndexSet;

use crate::PlotLink;

pub struct LinkSurvey<'a> {
    pub fabric: &'a Fabric,
    /// What colours a link.
    value: &'a dyn Fn(Link) -> f64,
    cut: BTreeSet<Link>,
    /// The busiest of each level, and one of the cut.
    notable: Vec<Link>,
}

impl<'a> LinkSurvey<'a> {
    pub fn new(fabric: &'a Fabric, value: &'a dyn Fn(Link) -> f64, busiest: &[Link], cut: &[Link]) -> Self {
        let notable = busiest.iter().chain(cut.first()).copied().collect();
        Self { fabric, value, cut: cut.iter().copied().collect(), notable }
    }

    /// Those that should show in a `group` of the last of these `levels`: at the worst fault, at the notable links, and
    /// at the other faults.
    pub fn notable_ranks(&self, levels: Range<usize>, group: u32) -> Vec<Rank> {
        let is_in_group = |&rank: &Rank| self.fabric.tiers()[levels.end - 1].locate(rank).0 == group;
        let mut faulty = self.fabric.faulty_members().into_iter().map(|(_, rank)| rank).filter(is_in_group);
        let links = self.notable.iter().filter(|link| levels.contains(&(link.level as usize)));
        let at_links = links.map(|&link| rank_at(self.fabric, link)).filter(is_in_group);
        faulty.next().into_iter().chain(at_links).chain(faulty).collect()
    }

    fn is_faulty(&self, link: Link) -> bool {
        self.fabric.has_faults() && self.fabric.bandwidth(link) != Some(self.fabric.sound_bandwidth(link))
    }

    pub fn is_cut(&self, link: Link) -> bool {
        self.cut.contains(&link) || self.cut.contains(&link.reversed())
    }

    /// Of both its directions.
    fn load(&self, link: Link) -> f64 {
        (self.value)(link).max((self.value)(link.reversed()))
    }

    /// The first that is faulty, or else the first of the busiest.
    pub fn most_telling(&self, links: impl Iterator<Item = Link>) -> Option<Link> {
        let weighed = links.map(|link| ((self.is_faulty(link), self.load(link)), link));
        weighed.reduce(|best, next| if next.0 > best.0 { next } else { best }).map(|(_, link)| link)
    }

    /// One line for `links` that lie on top of each other. It goes by the most telling of them.
    pub fn line(&self, ends: [usize; 2], links: &[Link]) -> Option<PlotLink> {
        let named = self.most_telling(links.iter().copied())?;
        Some(PlotLink {
            ends,
            load: links.iter().map(|&link| self.load(link)).fold(0.0, f64::max),
            dead: links.iter().any(|&link| self.fabric.bandwidth(link).is_none()),
            is_faulty: self.is_faulty(named),
            is_cut: links.iter().any(|&link| self.is_cut(link)),
            name: self.fabric.describe(named).replace("->", "to"),
            key: fault_at(&self.fabric.tiers()[named.level as usize], named),
            ..PlotLink::default()
        })
    }

    /// The members of `level` from which links of the next level leave, unless all do.
    pub fn members_with_ports(&self, level: usize) -> BTreeSet<u32> {
        let tiers = self.fabric.tiers();
        let ports = tiers.get(level + 1).map(Tier::port_ranks).unwrap_or_default();
        ports.into_iter().map(|port| port / tiers[level].member_ranks).collect()
    }
}

/// The first of the member at an end of `link`.
pub fn rank_at(fabric: &Fabric, link: Link) -> Rank {
    let tier = &fabric.tiers()[link.level as usize];
    link.group * tier.group_ranks() + link.from.min(link.to) % tier.members * tier.member_ranks
}

/// The keys of a `[[fault]]` that name `link`.
fn fault_at(tier: &Tier, Link { group, plane, from, to, .. }: Link) -> String {
    let group = if group > 0 { format!(", group={group}") } else { String::new() };
    let port = if tier.planes() > 1 { format!(", port={plane}") } else { String::new() };
    format!("level={:?}{group}, link=[{from}, {to}]{port}", tier.level.name)
}

/// At most `room` of the numbers below `count`, in order: those that are `wanted`, then the first, the last, and those
/// after the first.
pub fn sample(count: u32, room: u32, wanted: impl IntoIterator<Item = u32>) -> Vec<u32> {
    let mut chosen = IndexSet::new();
    for number in wanted.into_iter().chain([0, count.saturating_sub(1)]).chain(1..count) {
        if chosen.len() as u32 == room.min(count) {
            break;
        }
        chosen.insert(number);
    }
    chosen.sort_unstable();
    chosen.into_iter().collect()
}
