//! Where a level's links attach to its members.

use collsim_base::{OptionName, Rank, counted};

use crate::fabric::sides::{Side, Sides, centre_of_cell};
use crate::fabric::tier::Ports;
use crate::fabric::{Attach, Fabric, Invalid, Level, Rails, Tier, Topology, squarest};

const MAX_SPARE_PORTS: u32 = 1024;

impl Ports {
    pub fn new(level: &Level, inner: &[Tier]) -> Result<Self, Invalid> {
        if level.attach == Some(Attach::Edge) {
            return Sides::new(level, &Vec::from_iter(inner.iter().map(|tier| &tier.level))).map(Self::OnSides);
        }
        let member_ranks = inner.last().map_or(1, Tier::group_ranks);
        let listed = level.port_ranks.as_ref().map(|ranks| ranks.len() as u32);
        let count = level.ports.or(listed).unwrap_or(member_ranks);
        let most = member_ranks.max(MAX_SPARE_PORTS);
        if !(1..=most).contains(&count) {
            return Err(Invalid::new("ports", format!("a member has 1 to {most} ports, not {count}"), "see `ports`"));
        }
        let on_switch = inner.last().is_some_and(|below| below.level.topology == Topology::Switch);
        if level.uplinks.unwrap_or(on_switch && inner.len() > 1 && listed.is_none()) {
            if !on_switch || listed.is_some() {
                let message = "uplinks need a `switch` level before this one, and no `port_ranks`";
                return Err(Invalid::new("uplinks", message, "remove `uplinks` to attach the ports to ranks"));
            }
            return Ok(Self::Uplinks { count, switches: rails(level, count, &inner[inner.len() - 1])? });
        }
        if level.rails.is_some() {
            let hint = "put it on the spine, the level with the uplinks; without one, each port is a rail of its own";
            return Err(Invalid::new("rails", format!("`rails` needs uplinks, and `{}` has none", level.name), hint));
        }
        match &level.port_ranks {
            Some(ranks) if listed != Some(count) => {
                let message =
                    format!("`port_ranks` lists {} ranks for {count}", ranks.len(), count = counted(count, "port"));
                let set = OptionName::Set;
                let hint = format!("list one rank for each port, or remove `port_ranks` (in {set}, give it no value)");
                Err(Invalid::new("port_ranks", message, hint))
            }
            Some(ranks) if ranks.iter().any(|&rank| rank >= member_ranks) => {
                let message = format!("a member of `{}` has only the ranks 0 to {}", level.name, member_ranks - 1);
                Err(Invalid::new("port_ranks", message, "count ranks within one member"))
            }
            Some(ranks) => Ok(Self::AtRanks(ranks.clone())),
            None if count == member_ranks => Ok(Self::EveryRank),
            None => Ok(Self::AtRanks(spread(count, inner.last()))),
        }
    }
}

/// How many switches of the level `below` share the `uplinks`.
fn rails(level: &Level, uplinks: u32, below: &Tier) -> Result<u32, Invalid> {
    let Some(kind) = level.rails else { return Ok(1) };
    let rails = below.planes() / below.planes_per_switch();
    if kind == Rails::Optimised && (level.topology != Topology::Switch || below.port_rank(0).is_none()) {
        let hint = r#"on a higher tier leave `rails` out, or write rails = "only""#;
        return Err(Invalid::new("rails", "rails are joined by the `switch` level right above the leaves", hint));
    }
    if !uplinks.is_multiple_of(rails) {
        let message = format!("{uplinks} uplinks cannot be shared among the {rails} rails of `{}`", below.level.name);
        let hint = format!("`ports` counts those of all rails: write ports = {}", uplinks.next_multiple_of(rails));
        return Err(Invalid::new("ports", message, hint));
    }
    Ok(rails)
}

/// On a grid, the centres of equal cells; otherwise, equal steps from rank 0.
fn spread(count: u32, below: Option<&Tier>) -> Vec<Rank> {
    let Some(below) = below else { return vec![0; count as usize] };
    let mut axes: Vec<_> = below.axes().collect();
    axes.sort_by_key(|&(width, _)| std::cmp::Reverse(width));
    let cells = squarest(count, axes.len());
    if !below.level.topology.is_grid() || cells.iter().zip(&axes).any(|(cells, (width, _))| cells > width) {
        let step = |port: u32| u64::from(port) * u64::from(below.group_ranks()) / u64::from(count);
        return (0..count).map(|port| step(port) as Rank).collect();
    }
    let centre = |mut port: u32| {
        let along = cells.iter().zip(&axes).map(|(&cells, &(width, stride))| {
            let cell = port % cells;
            port /= cells;
            centre_of_cell(cell, cells, width) * stride
        });
        along.sum::<u32>() * below.member_ranks + below.port_rank(0).unwrap_or(0)
    };
    (0..count).map(centre).collect()
}

impl Tier {
    /// How many ports each member has, and so how many copies of the topology there are.
    pub fn planes(&self) -> u32 {
        match &self.ports {
            Ports::EveryRank => self.member_ranks,
            Ports::AtRanks(ranks) => ranks.len() as u32,
            Ports::OnSides(sides) => sides.ports,
            Ports::Uplinks { count, .. } => *count,
        }
    }

    /// The rank, counted within its member, that has this port; of several sides, on the first. `None` for an uplink.
    pub fn port_rank(&self, plane: u32) -> Option<Rank> {
        match &self.ports {
            Ports::EveryRank => Some(plane),
            Ports::AtRanks(ranks) => ranks.get(plane as usize).copied(),
            Ports::OnSides(sides) => Some(sides.rank((0, false), plane)),
            Ports::Uplinks { .. } => None,
        }
    }

    /// Those, counted likewise, that have any of its links. Empty if all ranks have, or none.
    pub fn port_ranks(&self) -> Vec<Rank> {
        match &self.ports {
            Ports::AtRanks(ranks) => ranks.clone(),
            Ports::OnSides(sides) => {
                let all = (0..self.dimensions.len()).flat_map(|dimension| [(dimension, false), (dimension, true)]);
                all.flat_map(|side| (0..sides.ports).map(move |port| sides.rank(side, port))).collect()
            }
            Ports::EveryRank | Ports::Uplinks { .. } => Vec::new(),
        }
    }

    /// As [`Tier::port_rank`] for the link between two `ends`, at the first of them.
    #[inline]
    pub(crate) fn link_rank(&self, plane: u32, ends: [u32; 2]) -> Option<Rank> {
        self.sides().map_or_else(|| self.port_rank(plane), |sides| Some(sides.rank(self.side_facing(ends), plane)))
    }

    #[inline]
    pub(crate) fn sides(&self) -> Option<&Sides> {
        if let Ports::OnSides(sides) = &self.ports { Some(sides) } else { None }
    }

    /// That of one member which faces a neighbour.
    pub(crate) fn side_facing(&self, ends: [u32; 2]) -> Side {
        let along = |(dimension, (width, stride)): (usize, (u32, u32))| {
            let [from, to] = ends.map(|member| member / stride % width);
            // A link that wraps round leaves away from its neighbour.
            (from != to).then_some((dimension, (to > from) == (from.abs_diff(to) == 1)))
        };
        self.axes().enumerate().find_map(along).unwrap_or_default()
    }

    /// The planes that may have a link at the rank of a member for which `is_wanted`.
    pub(crate) fn planes_at(&self, is_wanted: impl Fn(Option<Rank>) -> bool) -> impl Iterator<Item = u32> {
        (0..self.planes()).filter(move |&plane| self.sides().is_some() || is_wanted(self.port_rank(plane)))
    }

    /// With uplinks, how many switches of each member they hang on.
    pub fn switches_below(&self) -> Option<u32> {
        if let Ports::Uplinks { switches, .. } = self.ports { Some(switches) } else { None }
    }

    /// A spine that joins rails takes one plane from each.
    pub(crate) fn planes_per_switch(&self) -> u32 {
        self.switches_below().filter(|_| self.level.rails == Some(Rails::Optimised)).unwrap_or(1)
    }

    /// The planes that hang on the same rank as `plane` does.
    pub(crate) fn planes_beside(&self, plane: u32) -> Vec<u32> {
        match &self.ports {
            Ports::AtRanks(ranks) => {
                (0..self.planes()).filter(|&it| ranks[it as usize] == ranks[plane as usize]).collect()
            }
            _ => vec![plane],
        }
    }
}

impl Fabric {
    /// The port of `rank`'s member at `level` that serves it. `choice` picks among several on one rank.
    pub fn nearest_port(&self, level: usize, rank: Rank, choice: u32) -> u32 {
        let tier = &self.tiers[level];
        let own = rank % tier.member_ranks;
        match &tier.ports {
            Ports::EveryRank => own,
            Ports::OnSides(sides) => sides.port_between((0, false), [own; 2]),
            &Ports::Uplinks { count, switches } => {
                let (below, plane) = (&self.tiers[level - 1], self.nearest_port(level - 1, rank, choice));
                let planes = below.planes() / switches;
                let downlink = u64::from(below.locate(rank).1) * u64::from(planes) + u64::from(plane % planes);
                (downlink % u64::from(count / switches)) as u32 * switches + plane / planes
            }
            Ports::AtRanks(ranks) => {
                let remoteness =
                    |&port: &Rank| (self.hops(level, own, port), (own + tier.member_ranks - port) % tier.member_ranks);
                let nearest = ranks.iter().copied().min_by_key(remoteness);
                let there = (0..).zip(ranks).filter(|&(_, &port)| Some(port) == nearest).map(|(plane, _)| plane);
                there.clone().nth(choice as usize % there.count()).unwrap_or(0)
            }
        }
    }

    /// The links between two ranks of one member of `level`, leaving out the ways to and from ports.
    pub(crate) fn hops(&self, level: usize, a: Rank, b: Rank) -> u32 {
        self.tiers[..level].iter().map(|tier| tier.distance(tier.locate(a).1, tier.locate(b).1)).sum()
    }
}
