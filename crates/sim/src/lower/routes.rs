//! What a connection costs: its route's links, and what its transport adds to them.

use collsim_base::{Bandwidth, Fidelity, Result, Time};
use collsim_engine::{Connection, ConnectionId, Program, ProgramBuilder, ResourceId, SpreadId};
use collsim_machine::{Cost, Fabric, LevelCost, Link, Route, Router};
use rustc_hash::FxHashMap;

use super::packets::PacketRoutes;
use super::resources::Resources;
use super::{Pipe, Transport};
use crate::LevelBytes;
use crate::plan::{Placed, Throttle};

/// The number of a split, and that of the throttle that it is under.
type SplitKey = (usize, Option<u32>);

pub(crate) struct Routes<'a> {
    pub fabric: &'a Fabric,
    router: Router<'a>,
    pub resources: Resources,
    /// With the bytes on each, and where one of them goes.
    splits: FxHashMap<SplitKey, (SpreadId, f64, LevelBytes)>,
    pub level_bytes: LevelBytes,
    /// Of a run packet by packet.
    pub packets: Option<PacketRoutes>,
    /// Kept between connections, to spare allocations.
    whole: Vec<ResourceId>,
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
    pub fn new(fabric: &'a Fabric, fidelity: Fidelity) -> Self {
        let ((resources, splits, level_bytes, whole), packets) =
            (Default::default(), (fidelity == Fidelity::Packets).then(|| PacketRoutes::new(fabric)));
        let router = if packets.is_some() { Router::for_packets(fabric) } else { Router::new(fabric) };
        Self { fabric, router, resources, splits, level_bytes, packets, whole }
    }

    /// Gives connection `id` the route and constants of `pipe`, whose call runs so many `times`.
    pub fn lay(
        &mut self,
        builder: &mut ProgramBuilder,
        (id, pipe): (ConnectionId, &Pipe),
        job: &Placed,
        times: u32,
    ) -> Result<()> {
        let (fabric, route, all_bytes) =
            (self.fabric, pipe.route(&mut self.router, job)?, pipe.wire_bytes * f64::from(times));
        self.whole.clear();
        route.links.iter().for_each(|&link| self.level_bytes.add(link, all_bytes));
        for claim in Throttle::claims(job.throttle) {
            for &link in &route.links {
                let resource = self.resources.of(link, claim, fabric, builder);
                self.resources.links[resource as usize].1 += all_bytes;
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
            let (spread, bytes, by_level) =
                self.splits.entry((split.number, claim.map(|it| it.number))).or_insert_with(|| {
                    let shares = split
                        .shares
                        .iter()
                        .map(|&(link, share)| (self.resources.of(link, claim, fabric, builder), share));
                    let shares = Vec::from_iter(shares);
                    (builder.spread(shares.into_iter()), 0.0, split.shares.iter().copied().collect())
                });
            *bytes += all_bytes;
            if claim.is_some() == job.throttle.is_some() {
                self.level_bytes.add_scaled(by_level, all_bytes);
            }
            builder.route_over(id, *spread, *after);
        }
        if let Some(packets) = &mut self.packets {
            let mut resource = |link, claim| self.resources.of(link, claim, fabric, builder);
            packets.lay(fabric, &mut resource, (id, connection.limit, all_bytes), route, job.throttle);
        }
        Ok(())
    }

    /// The bytes on each resource's link in a whole run of `program`.
    pub fn loads(&self, program: &Program) -> Vec<(Link, f64)> {
        let mut loads = self.resources.links.clone();
        for &(spread, bytes, _) in self.splits.values() {
            program.spread(spread).iter().for_each(|&(resource, share)| loads[resource as usize].1 += share * bytes);
        }
        loads
    }
}
