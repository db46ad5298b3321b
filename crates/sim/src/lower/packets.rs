//! Routes as packets take them: from port to port, with a fork wherever a split offers a choice.

use collsim_base::{Bandwidth, PacketRules, Time};
use collsim_engine::{ConnectionId, Fork, PacketNet, PacketRoute, PortHop, PortNumber, PortSpec, ResourceId};
use collsim_machine::{Fabric, Link, Multipath, PathEdge, Route};
use rustc_hash::FxHashMap;

use crate::plan::Throttle;

pub(crate) struct PacketRoutes {
    pub net: PacketNet,
    /// All packets, times the links that each crosses.
    pub crossings: f64,
    ports: FxHashMap<ResourceId, PortNumber>,
    /// By the split's number, its direction, its throttle and what follows it.
    forks: FxHashMap<(usize, bool, Option<u32>, Fork), Fork>,
    split_rates: FxHashMap<usize, Bandwidth>,
}

#[derive(Clone, Copy)]
enum RoutePart<'a> {
    Link(Link),
    Split(&'a Multipath),
}

/// One direction of one route, while it is built from its end.
struct Direction<'a> {
    routes: &'a mut PacketRoutes,
    fabric: &'a Fabric,
    resource: &'a mut dyn FnMut(Link, Option<Throttle>) -> ResourceId,
    /// Of a job that has the links to itself, which are then simply slower.
    throttle: Option<Throttle>,
    is_back: bool,
}

/// Of bytes on the wire, without faults. An efficiency below 1 already allows for the headers, so they are added back.
fn wire_rate(fabric: &Fabric, link: Link, rules: &PacketRules) -> Bandwidth {
    let efficiency = fabric.tiers()[link.level as usize].level.efficiency;
    fabric.sound_bandwidth(link).scaled((rules.full().0 as f64 / rules.payload.0 as f64).min(1.0 / efficiency))
}

impl PacketRoutes {
    pub fn new(fabric: &Fabric) -> Self {
        let net = PacketNet::new(fabric.packets.rules.unwrap_or_default(), fabric.balancer(), fabric.seed);
        let (crossings, ports, forks, split_rates) = Default::default();
        Self { net, crossings, ports, forks, split_rates }
    }

    /// For a connection with the `limit` of its sender, and so many `bytes` in all. One that stays on the levels of flows gets none.
    pub fn lay(
        &mut self,
        fabric: &Fabric,
        resource: &mut dyn FnMut(Link, Option<Throttle>) -> ResourceId,
        (connection, limit, bytes): (ConnectionId, Bandwidth, f64),
        route: &Route,
        throttle: Option<Throttle>,
    ) {
        let (rules, has_packets) = (self.net.rules, |link: &Link| link.level as usize >= fabric.packets.first_level);
        let mut parts = Vec::from_iter(route.links.iter().copied().map(RoutePart::Link));
        route.splits.iter().rev().for_each(|(after, split)| parts.insert(*after, RoutePart::Split(split)));
        parts.retain(|part| match part {
            RoutePart::Link(link) => has_packets(link),
            RoutePart::Split(split) => split.edges.iter().any(|edge| has_packets(&edge.link)),
        });
        let rate_of = |&(link, share): &(Link, f64)| wire_rate(fabric, link, &rules).scaled(1.0 / share);
        let rate = parts.iter().map(|part| match *part {
            RoutePart::Link(link) => rate_of(&(link, 1.0)),
            RoutePart::Split(split) => {
                let narrowest = || split.shares.iter().map(rate_of).fold(Bandwidth::UNLIMITED, Ord::min);
                *self.split_rates.entry(split.number).or_insert_with(narrowest)
            }
        });
        let Some(rate) = rate.min() else { return };

        let shared = throttle.filter(|it| it.has_rivals);
        let mut way =
            Direction { routes: self, fabric, resource, throttle: throttle.filter(|it| !it.has_rivals), is_back: true };
        let back = parts.iter().fold(Fork::ARRIVED, |next, &part| way.before(part, next));
        way.is_back = false;
        let mut out = parts.iter().rev().fold(Fork::ARRIVED, |next, &part| way.before(part, next));
        // Beside other jobs, one is held to its share where its packets start.
        if let (Some(_), RoutePart::Link(first)) = (shared, parts[0]) {
            let port = way.port(first, shared);
            out = self.net.fork(&[PortHop { port, next: out }]);
        }

        let timed = || route.timed().filter(has_packets);
        let (links, propagation) = (timed().count() as u32, timed().map(|link| fabric.latency(link)).sum());
        let forwarding = timed().map(|link| wire_rate(fabric, link, &rules).time_for(rules.full())).sum();
        self.net.routes.push(PacketRoute { connection, out, back, rate, limit, links, propagation, forwarding });
        self.net.payload += bytes;
        self.crossings += (bytes / rules.payload.0 as f64).ceil() * f64::from(links);
    }
}

impl Direction<'_> {
    fn before(&mut self, part: RoutePart, next: Fork) -> Fork {
        let split = match part {
            RoutePart::Link(link) => {
                let hop = self.hop(link, next);
                return self.routes.net.fork(&[hop]);
            }
            RoutePart::Split(split) => split,
        };
        let key = (split.number, self.is_back, self.throttle.map(|it| it.number), next);
        self.routes.forks.get(&key).copied().unwrap_or_else(|| {
            let fork = self.through(&split.edges, next);
            *self.routes.forks.entry(key).or_insert(fork)
        })
    }

    /// Taken from their end, all edges that leave a node come before any that leads to it.
    fn through(&mut self, edges: &[PathEdge], next: Fork) -> Fork {
        let (start, mut exits) = (usize::from(self.is_back), FxHashMap::<usize, Vec<PortHop>>::default());
        let mut forks = FxHashMap::from_iter([(1 - start, next)]);
        for place in 0..edges.len() {
            let PathEdge { nodes, link } = edges[if self.is_back { place } else { edges.len() - 1 - place }];
            let (from, to) = (nodes[start], nodes[1 - start]);
            let onward =
                *forks.entry(to).or_insert_with(|| self.routes.net.fork(&exits.remove(&to).unwrap_or_default()));
            exits.entry(from).or_default().push(self.hop(link, onward));
        }
        self.routes.net.fork(&exits.remove(&start).unwrap_or_default())
    }

    fn hop(&mut self, link: Link, next: Fork) -> PortHop {
        PortHop { port: self.port(if self.is_back { link.reversed() } else { link }, self.throttle), next }
    }

    fn port(&mut self, link: Link, throttle: Option<Throttle>) -> PortNumber {
        let (fabric, resource, net) = (self.fabric, (self.resource)(link, throttle), &mut self.routes.net);
        *self.routes.ports.entry(resource).or_insert_with(|| {
            let health = fabric.capacity(link).gb_s() / fabric.sound_bandwidth(link).gb_s();
            let rate = wire_rate(fabric, link, &net.rules).scaled(health * throttle.map_or(1.0, |it| it.share));
            // A job's share beside others, and a dead NIC's of the one that stands in, only limit a rate.
            let is_crossed = throttle.is_none_or(|it| !it.has_rivals) && fabric.bandwidth(link).is_some();
            net.ports.push(PortSpec {
                resource,
                rate,
                health,
                latency: if is_crossed { fabric.latency(link) } else { Time::ZERO },
            });
            net.ports.len() as PortNumber - 1
        })
    }
}
