//! What a level is built of, and what that costs in money, wire and energy.

use collsim_base::{Power, Time};

use crate::fabric::{Fabric, Invalid, Level, Tier};

/// Of a level in the whole system, as designed: without faults, and at nominal rates.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Census {
    /// Two-way.
    pub links: u64,
    pub switches: u64,
    /// Of all its links, one way, in bytes a second.
    pub wire: f64,
    pub cost: f64,
    /// Drawn all the time.
    pub watts: f64,
}

/// The most edges that a search for the diameter looks at.
const DIAMETER_WORK: usize = 1_000_000_000;

impl Fabric {
    pub fn census(&self, level: usize) -> Census {
        let (tier, uplinks) = (&self.tiers[level], self.uplinks_of(level));
        if !self.is_built(level) {
            return Census::default();
        }
        let (groups, cables) = (u64::from(self.ranks() / tier.group_ranks()), tier.geometry.cables(&tier.level));
        let (copies, apart) = (groups * u64::from(tier.planes()), u64::from(tier.planes() / tier.planes_per_switch()));
        let links = cables.iter().map(|it| it.count).sum::<u64>().saturating_mul(copies);
        let wire = copies as f64
            * cables.iter().map(|it| it.count as f64 * it.bandwidth.bytes_per_second() as f64).sum::<f64>();
        // Planes share a switch as far as its ports allow.
        let in_group = match tier.level.radix {
            Some(radix) => apart.div_ceil((u64::from(radix.get()) / self.switch_ports(level).max(1)).max(1)),
            None => uplinks.map_or(apart, |(_, switches)| switches.into()),
        };
        let switches = groups * in_group * u64::from(tier.switches());
        let used = copies as f64 * cables.iter().map(|it| it.count as f64 * f64::from(2 - it.member_ends)).sum::<f64>();
        let used = used + groups as f64 * uplinks.filter(|_| self.is_built(level + 1)).map_or(0.0, |it| it.0.into());
        let ports = tier.level.radix.map_or(used, |radix| switches as f64 * f64::from(radix.get()));
        let Level { port_cost, link_cost, bandwidth_cost, port_power, link_power, .. } = tier.level;
        let [port, link, gb_s] = [port_cost, link_cost, bandwidth_cost].map(|price| price.unwrap_or(0.0));
        let [port_watts, link_watts] = [port_power, link_power].map(|power| power.map_or(0.0, Power::watts));
        let cost = ports * port + links as f64 * link + wire / 1e9 * gb_s;
        Census { links, switches, wire, cost, watts: ports * port_watts + links as f64 * link_watts }
    }

    /// Whether a level has links: between its members, or to the level above.
    fn is_built(&self, level: usize) -> bool {
        self.tiers[level].is_wired() || self.uplinks_of(level).is_some()
    }

    /// Of all levels; `None` if none has a price.
    pub fn cost(&self) -> Option<f64> {
        self.total(Tier::is_priced, |census| census.cost)
    }

    /// What all levels draw all the time; `None` if none says.
    pub fn watts(&self) -> Option<f64> {
        self.total(|tier| tier.level.port_power.or(tier.level.link_power).is_some(), |census| census.watts)
    }

    /// The one-way rates of all links together.
    pub fn wire_gb_s(&self) -> f64 {
        self.total(|_| true, |census| census.wire / 1e9).unwrap_or(0.0)
    }

    /// Of the whole network in a `time` in which so many bytes cross the links of each level; `None` if no level says.
    pub fn joules(&self, level_bytes: &[f64], time: Time) -> Option<f64> {
        let of_bits = self.tiers.iter().enumerate().filter_map(|(level, tier)| {
            Some(tier.level.energy?.joules_for(level_bytes.get(level).copied().unwrap_or(0.0)))
        });
        of_bits.chain(self.watts().map(|watts| watts * time.seconds())).reduce(|a, b| a + b)
    }

    fn total(&self, counts: fn(&Tier) -> bool, amount: fn(Census) -> f64) -> Option<f64> {
        let levels = (0..self.tiers.len()).filter(|&level| counts(&self.tiers[level]));
        levels.map(|level| amount(self.census(level))).reduce(|a, b| a + b)
    }

    /// What one switch of a level needs, its share of the uplinks included.
    fn switch_ports(&self, level: usize) -> u64 {
        let tier = &self.tiers[level];
        let uplinks =
            self.uplinks_of(level).map_or(0, |(count, _)| count.div_ceil(tier.planes() / tier.planes_per_switch()));
        tier.geometry.switch_ports() * u64::from(tier.planes_per_switch()) + u64::from(uplinks)
    }

    pub(crate) fn check_radix(&self, level: usize) -> Result<(), Invalid> {
        let tier = &self.tiers[level];
        let Some(radix) = tier.level.radix.map(|radix| u64::from(radix.get())) else { return Ok(()) };
        let (needed, each) = (self.switch_ports(level), u64::from(tier.planes_per_switch()));
        if needed <= radix {
            return Ok(());
        }
        let uplinks = needed - tier.geometry.switch_ports() * each;
        let parts = if uplinks > 0 { format!(", {uplinks} of them uplinks") } else { String::new() };
        let message =
            format!("a switch of `{}` needs {needed} ports{parts}, and its radix is {radix}", tier.level.name);
        let fewer = match radix.saturating_sub(uplinks) / each {
            room @ 1.. if tier.geometry.rule().is_some() => format!("at most {room} members and a level above them"),
            _ => "fewer links at each".into(),
        };
        Err(Invalid::new("radix", message, format!("write radix = {needed} or more, or give it {fewer}")))
    }
}

impl Tier {
    pub fn is_priced(&self) -> bool {
        self.level.port_cost.or(self.level.link_cost).or(self.level.bandwidth_cost).is_some()
    }

    /// The most links on a shortest path between two members; `None` if some are not joined. Of a huge graph, only from
    /// a sample of its members.
    pub fn diameter(&self) -> Option<u32> {
        if let Some(rule) = self.geometry.rule().filter(|_| self.members > 1) {
            return Some(rule.distance(0, rule.opposite(0)));
        }
        let mut viewpoints = Vec::from_iter(0..self.members.min(self.geometry.viewpoints()));
        viewpoints.dedup_by_key(|member| self.geometry.home(*member).ok_or(*member));
        let farthest = |&member: &u32| {
            let found =
                Vec::from_iter(self.adjacency().breadth_first(member).into_iter().filter(|it| it.0 < self.members));
            found.last().filter(|_| found.len() == self.members as usize).map(|&(_, hops)| hops)
        };
        let step = (viewpoints.len() * self.adjacency().edges()).div_ceil(DIAMETER_WORK).max(1);
        viewpoints.iter().step_by(step).map(farthest).try_fold(0, |most, hops| Some(most.max(hops?)))
    }
}
