//! What a connection costs: its route's links, and what its transport adds to them.

use std::rc::Rc;

use collsim_base::{Bandwidth, Bytes, Result, Time};
use collsim_engine::{Connection, ConnectionId, ProgramBuilder, ResourceId, SpreadId};
use collsim_machine::{Cost, Fabric, LevelCost, Link, Multipath, Route, Router};
use rustc_hash::FxHashMap;

use super::{Pipe, Transport};
use crate::plan::{Placed, Throttle};

/// The number of a split, and that of the throttle that it is under.
type SplitKey = (usize, Option<u32>);

pub(crate) struct Routes<'a> {
    pub fabric: &'a Fabric,
    router: Router<'a>,
    pub resources: Resources,
    /// With the bytes on each.
    splits: FxHashMap<SplitKey, (SpreadId, Rc<Multipath>, f64)>,
    /// Kept between connections, to spare allocations.
    whole: Vec<ResourceId>,
}

#[derive(Default)]
pub(crate) struct Resources {
    known: FxHashMap<Link, ResourceId>,
    /// By the number of a throttle.
    shares: FxHashMap<(u32, Link), ResourceId>,
    /// Each one's link, and the bytes of the connections that cross it whole.
    pub links: Vec<(Link, f64)>,
}

impl Resources {
    #[inline(always)]
    fn of(
        &mut self,
        link: Link,
        throttle: Option<Throttle>,
        fabric: &Fabric,
        builder: &mut ProgramBuilder,
    ) -> ResourceId {
        let new = || {
            self.links.push((link, 0.0));
            let rate = fabric.capacity(link);
            builder.resource(throttle.map_or(rate, |it| rate.scaled(it.share)))
        };
        match throttle {
            Some(throttle) => *self.shares.entry((throttle.number, link)).or_insert_with(new),
            None => *self.known.entry(link).or_insert_with(new),
        }
    }
}

/// The parts of a pipe's latency.
pub(crate) fn latencies(
    fabric: &Fabric,
    transport: &Transport,
    pipe: &Pipe,
    route: &Route,
) -> impl Iterator<Item = (Cost, Option<Link>, Time)> {
    let of_links = route.timed().flat_map(move |link| {
        let level = link.level as usize;
        let flit = fabric.tiers()[level].level.flit_delay(pipe.largest);
        [(LevelCost::Latency, fabric.latency(link)), (LevelCost::FlitTime, flit)]
            .map(|(cost, time)| (Cost::Level(level, cost), Some(link), time))
    });
    of_links.chain(transport.latencies.into_iter().flatten().map(|(time, cost)| (cost, None, time)))
}

impl<'a> Routes<'a> {
    pub fn new(fabric: &'a Fabric) -> Self {
        let (resources, splits, whole) = Default::default();
        Self { fabric, router: Router::new(fabric), resources, splits, whole }
    }

    /// Gives connection `id` the route and constants of `pipe`.
    pub fn lay(&mut self, builder: &mut ProgramBuilder, id: ConnectionId, job: &Placed, pipe: &Pipe) -> Result<()> {
        let (fabric, route) = (self.fabric, pipe.route(&mut self.router, job)?);
        self.whole.clear();
        for claim in Throttle::claims(job.throttle) {
            for &link in &route.links {
                let resource = self.resources.of(link, claim, fabric, builder);
                self.resources.links[resource as usize].1 += pipe.wire_bytes;
                self.whole.push(resource);
            }
        }
        let transport = Transport::of(fabric, job, pipe);
        let connection = Connection {
            latency: latencies(fabric, &transport, pipe, route).map(|(.., time)| time).sum(),
            limit: transport
                .limit
                .map_or(Bandwidth::UNLIMITED, |(rate, _)| job.throttle.map_or(rate, |it| rate.scaled(it.share))),
            slots: job.plan.schedule.slots,
            delivery: transport.delivery,
        };
        builder.route(id, connection, &self.whole);
        for ((after, split), claim) in
            route.splits.iter().flat_map(|it| Throttle::claims(job.throttle).map(move |claim| (it, claim)))
        {
            let (spread, _, bytes) =
                self.splits.entry((split.number, claim.map(|it| it.number))).or_insert_with(|| {
                    let shares = split
                        .shares
                        .iter()
                        .map(|&(link, share)| (self.resources.of(link, claim, fabric, builder), share));
                    let shares = Vec::from_iter(shares);
                    (builder.spread(shares.into_iter()), Rc::clone(split), 0.0)
                });
            *bytes += pipe.wire_bytes;
            builder.route_over(id, *spread, *after);
        }
        Ok(())
    }

    /// Of a run without throttles.
    pub fn loads(&self) -> Vec<(Link, Bytes)> {
        let Resources { known, links, .. } = &self.resources;
        let mut loads = links.clone();
        for (_, split, bytes) in self.splits.values() {
            split.shares.iter().for_each(|(link, share)| loads[known[link] as usize].1 += share * bytes);
        }
        loads.into_iter().map(|(link, bytes)| (link, Bytes(bytes.round() as u64))).collect()
    }
}
