//! What a connection costs: its route's links, and what its transport adds to them.

use collsim_engine::{Connection, ConnectionId, ProgramBuilder, ResourceId};
use collsim_fabric::{Fabric, Link, Router};
use collsim_terms::Result;
use collsim_units::{Bandwidth, Bytes, Time};
use rustc_hash::FxHashMap;

use super::{Pipe, Transport};
use crate::plan::Job;
use crate::{Cost, LevelCost};

pub(crate) struct Network<'a> {
    pub fabric: &'a Fabric,
    router: Router<'a>,
    known: FxHashMap<Link, ResourceId>,
    /// Each resource's link, and the bytes on it.
    pub links: Vec<(Link, f64)>,
    /// Kept between connections, to spare allocations.
    route: Vec<Link>,
    resources: Vec<ResourceId>,
}

impl<'a> Network<'a> {
    pub fn new(fabric: &'a Fabric) -> Self {
        Self {
            fabric,
            router: Router::new(fabric),
            known: FxHashMap::default(),
            links: Vec::new(),
            route: Vec::new(),
            resources: Vec::new(),
        }
    }

    /// The parts of a pipe's latency.
    pub fn latencies(
        &self,
        transport: &Transport,
        pipe: &Pipe,
        route: &[Link],
    ) -> impl Iterator<Item = (Cost, Option<Link>, Time)> {
        let (fabric, largest) = (self.fabric, pipe.largest);
        let of_links = route.iter().filter(|link| link.from != link.to).flat_map(move |&link| {
            let level = link.level as usize;
            let flit = fabric.tiers()[level].level.flit_delay(largest);
            [(LevelCost::Latency, fabric.latency(link)), (LevelCost::FlitTime, flit)]
                .map(|(cost, time)| (Cost::Level(level, cost), Some(link), time))
        });
        of_links.chain(transport.latency.map(|(time, cost)| (cost, None, time)))
    }

    /// Gives connection `id` the route and constants of `pipe`.
    pub fn lay(&mut self, builder: &mut ProgramBuilder, id: ConnectionId, job: &Job, pipe: &Pipe) -> Result<()> {
        let mut route = std::mem::take(&mut self.route);
        route.clear();
        route.extend(pipe.route(&mut self.router, job)?);
        self.resources.clear();
        for &link in &route {
            let resource = *self.known.entry(link).or_insert_with(|| {
                self.links.push((link, 0.0));
                // The router has gone round links that are down.
                builder.resource(self.fabric.bandwidth(link).unwrap_or(Bandwidth::from_bytes_per_second(0)))
            });
            self.links[resource as usize].1 += pipe.wire_bytes;
            self.resources.push(resource);
        }
        let transport = Transport::of(self.fabric, job, pipe);
        let connection = Connection {
            latency: self.latencies(&transport, pipe, &route).map(|(.., time)| time).sum(),
            limit: transport.limit.map_or(Bandwidth::UNLIMITED, |(rate, _)| rate),
            slots: job.plan.schedule.slots,
            delivery: transport.delivery,
        };
        builder.route(id, connection, &self.resources);
        self.route = route;
        Ok(())
    }

    pub fn loads(&self) -> Vec<(Link, Bytes)> {
        self.links.iter().map(|&(link, bytes)| (link, Bytes(bytes.round() as u64))).collect()
    }
}
