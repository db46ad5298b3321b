use collsim_base::{Bandwidth, Time, counted};

use super::geometry::{Cables, Geometry, Way};
use crate::fabric::{Invalid, Level, Routing};

const MAX_GLOBAL_LINKS: u32 = 1024;

/// Groups of fully linked routers, with global links between every two groups (Kim et al., ISCA 2008).
///
/// A group's global ports lead to the groups 1, 2, … further on, round after round. The ports of a last, partial round
/// lead to the nearest groups on both sides. Parallel cables between two routers count as one wider link.
#[derive(Debug)]
pub struct Dragonfly {
    per_router: u32,
    routers: u32,
    groups: u32,
    global_links: u32,
}

impl Dragonfly {
    pub fn new(level: &Level) -> Result<Self, Invalid> {
        let [per_router, routers, groups] = level.shape[..] else {
            let hint = "write shape = [members a router, routers a group, groups], such as [4, 8, 33]";
            return Err(Invalid::new("shape", "a dragonfly's shape is three numbers", hint));
        };
        let needed = (groups - 1).div_ceil(routers);
        let global_links = level.global_links.unwrap_or(needed);
        if global_links < needed {
            let most = routers * global_links + 1;
            let message = format!(
                "{routers} with {global_links} global links each cannot reach {groups} groups",
                routers = counted(routers, "router")
            );
            let hint = format!("write global_links = {needed} or more, or at most {most} groups");
            return Err(Invalid::new("global_links", message, hint));
        }
        if global_links > MAX_GLOBAL_LINKS || routers > MAX_GLOBAL_LINKS {
            let message = format!("a router has at most {MAX_GLOBAL_LINKS} global links, and a group as many routers");
            return Err(Invalid::new("global_links", message, "reduce them, or the groups"));
        }
        if level.routing == Some(Routing::Valiant) && groups < 3 {
            let message = "`valiant` needs a third group to go through";
            return Err(Invalid::new("routing", message, "write 3 or more groups"));
        }
        Ok(Self { per_router, routers, groups, global_links: if groups > 1 { global_links } else { 0 } })
    }

    fn members(&self) -> u32 {
        self.per_router * self.routers * self.groups
    }

    /// Of a router's end.
    fn group_of(&self, router: u32) -> u32 {
        (router - self.members()) / self.routers
    }

    fn router_with(&self, group: u32, port: u32) -> u32 {
        self.members() + group * self.routers + port / self.global_links
    }

    /// A group's global ports that are in whole rounds, and all that it uses.
    fn ports(&self) -> (u32, u32) {
        let all = self.routers * self.global_links;
        (all - all.checked_rem(self.groups - 1).unwrap_or(0), all - all % 2 * (self.groups % 2))
    }

    /// How many groups further on a port leads, and to which port there.
    fn far_end(&self, port: u32) -> (u32, u32) {
        let (others, (in_rounds, used)) = (self.groups - 1, self.ports());
        match port.checked_sub(in_rounds) {
            None => (port % others + 1, port - port % others + others - 1 - port % others),
            Some(spare) if spare % 2 == 1 => (others - spare / 2, port - 1),
            Some(spare) if port + 1 < used => (spare / 2 + 1, port + 1),
            Some(_) => (self.groups / 2, port),
        }
    }

    /// The routers at both ends of a group's port.
    fn cable(&self, group: u32, port: u32) -> [u32; 2] {
        let (offset, far) = self.far_end(port);
        [self.router_with(group, port), self.router_with((group + offset) % self.groups, far)]
    }

    /// The far router of each global cable of a router.
    fn remote(&self, router: u32) -> impl Iterator<Item = u32> {
        let first = (router - self.members()) % self.routers * self.global_links;
        let ports = first..(first + self.global_links).min(self.ports().1);
        ports.map(move |port| self.cable(self.group_of(router), port)[1])
    }

    fn cables_between(&self, from: u32, to: u32) -> Vec<[u32; 2]> {
        let (offset, (in_rounds, used)) = ((to + self.groups - from) % self.groups, self.ports());
        let spare = (in_rounds..used).filter(|&port| self.far_end(port).0 == offset);
        (offset - 1..in_rounds).step_by(self.groups as usize - 1).chain(spare).map(|it| self.cable(from, it)).collect()
    }

    /// The routers at the ends of the global links of each path between two groups.
    fn crossings(&self, from: u32, to: u32, is_valiant: bool) -> Vec<Vec<u32>> {
        if !is_valiant {
            return self.cables_between(from, to).into_iter().map(Vec::from).collect();
        }
        let through = |third| self.cables_between(from, third).into_iter().zip(self.cables_between(third, to));
        let thirds = (0..self.groups).filter(|third| ![from, to].contains(third));
        thirds.flat_map(through).map(|(out, back)| [out, back].concat()).collect()
    }
}

impl Geometry for Dragonfly {
    fn neighbours(&self, end: u32) -> Vec<u32> {
        let Some(number) = end.checked_sub(self.members()) else { return Vec::from_iter(self.home(end)) };
        let (own, first) = (number * self.per_router..(number + 1) * self.per_router, end - number % self.routers);
        let local = (first..first + self.routers).filter(|&other| other != end);
        let mut found: Vec<_> = own.chain(local).chain(self.remote(end)).collect();
        found.sort_unstable();
        found.dedup();
        found
    }

    fn cables(&self, level: &Level) -> Vec<Cables> {
        let local = u64::from(self.switches()) * u64::from(self.routers - 1) / 2;
        let counts = [self.members().into(), local, u64::from(self.groups) * u64::from(self.ports().1) / 2];
        let kind =
            |(kind, count)| Cables { count, bandwidth: level.bandwidth.of(|| kind), member_ends: (kind == 0).into() };
        counts.into_iter().enumerate().map(kind).collect()
    }

    fn switches(&self) -> u32 {
        self.routers * self.groups
    }

    fn switch_ports(&self) -> u64 {
        (self.per_router + self.routers - 1 + self.global_links).into()
    }

    fn link(&self, level: &Level, from: u32, to: u32) -> (Bandwidth, Time) {
        let (kind, cables) = match from.min(to) < self.members() {
            true => (0, 1),
            false if self.group_of(from) == self.group_of(to) => (1, 1),
            false => (2, self.remote(from).filter(|&far| far == to).count()),
        };
        (level.bandwidth.of(|| kind).scaled(cables as f64), level.latency.of(|| kind))
    }

    fn home(&self, member: u32) -> Option<u32> {
        (member < self.members()).then(|| self.members() + member / self.per_router)
    }

    /// Local, global, local: a path for each cable between the two groups.
    fn ways(&self, level: &Level, from: u32, to: u32) -> Option<Vec<Way>> {
        let [first, last] = [from, to].map(|end| self.home(end).unwrap_or(end));
        let crossings = match [first, last].map(|router| self.group_of(router)) {
            [own, other] if own == other => vec![Vec::new()],
            [own, other] => self.crossings(own, other, level.routing == Some(Routing::Valiant)),
        };
        let mut ways = Vec::from_iter((from != first).then(|| Way::new(from, first)));
        for (crossing, number) in crossings.into_iter().zip(1..) {
            let mut path = [vec![first], crossing, vec![last]].concat();
            path.dedup();
            let copy = |router: u32| if router == first || router == last { 0 } else { number };
            ways.extend(path.array_windows().map(|&ends: &[u32; 2]| Way { ends, copies: ends.map(copy) }));
        }
        ways.extend((to != last).then(|| Way::new(last, to)));
        Some(ways)
    }

    fn viewpoints(&self) -> u32 {
        self.per_router * self.routers
    }
}
