//! What a connection costs: its route's links, and what NCCL's protocols add to them.

use collsim_engine::{Connection, ConnectionId, Delivery, ProgramBuilder, ResourceId};
use collsim_fabric::{Fabric, Link, Router, Steering};
use collsim_nccl::wire_factor;
use collsim_schedule::Peer;
use collsim_terms::{Error, Protocol, Rank, Result};
use collsim_units::{Bandwidth, Bytes, Time};
use rustc_hash::FxHashMap;

use super::Job;
use crate::nccl::NcclPlan;
use crate::{Cost, KernelCost, LevelCost};

/// A schedule's connection, and the traffic on it in one call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pipe {
    pub job: u32,
    pub from: Rank,
    pub to: Peer,
    pub largest: Bytes,
    pub messages: f64,
    pub wire_bytes: f64,
}

impl Pipe {
    pub fn new(job: u32, from: Rank, to: Peer) -> Self {
        Self { job, from, to, largest: Bytes::ZERO, messages: 0.0, wire_bytes: 0.0 }
    }

    pub fn route<'r>(&self, router: &'r mut Router, job: &Job) -> Result<&'r [Link]> {
        let steering = Steering { rail: self.to.rail.and_then(|rail| job.device(rail)), choice: self.to.channel };
        match (job.device(self.from), job.device(self.to.rank)) {
            (Some(from), Some(to)) => router.route(from, to, steering),
            (Some(rank), None) => router.switch_route(rank, true),
            (None, Some(rank)) => router.switch_route(rank, false),
            (None, None) => Err(Error::new("a switch cannot send to a switch")),
        }
    }
}

impl NcclPlan {
    /// The payload rate of one channel.
    pub(crate) fn channel_rate(&self) -> (Bandwidth, Cost) {
        match self.costs.tree_bandwidth.filter(|_| self.is_tree) {
            Some(rate) => (rate, Cost::Kernel(self.kernel, KernelCost::TreeBandwidth)),
            None => (self.costs.bandwidth, Cost::Kernel(self.kernel, KernelCost::Bandwidth)),
        }
    }
}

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

    /// NCCL's plan, if it sends on this pipe through a NIC.
    pub fn through_nic<'j>(&self, job: &'j Job, pipe: &Pipe) -> Option<&'j NcclPlan> {
        let node = |actor: Rank| job.device(actor).map(|device| device / self.fabric.tiers()[0].members);
        job.plan.nccl.as_ref().filter(|_| node(pipe.from).zip(node(pipe.to.rank)).is_some_and(|(from, to)| from != to))
    }

    /// The bytes that a NIC could have sent in the gap that each message leaves.
    pub fn gap(&self, job: &Job, pipe: &Pipe) -> f64 {
        self.through_nic(job, pipe).zip(self.fabric.tiers().get(1)).map_or(0.0, |(nccl, network)| {
            nccl.costs.network_gap.seconds()
                * network.level.bandwidth.bytes_per_second() as f64
                * network.level.efficiency
        })
    }

    /// What a message of `payload` takes up on its links.
    pub fn on_wire(&self, job: &Job, pipe: &Pipe, payload: Bytes) -> Bytes {
        match job.plan.nccl {
            Some(nccl) => Bytes((payload.0 as f64 * wire_factor(nccl.protocol) + self.gap(job, pipe)).ceil() as u64),
            None => payload,
        }
    }

    /// The rate on the wire that the sender cannot exceed, and what sets it.
    pub fn sender_limit(&self, job: &Job, pipe: &Pipe) -> Option<(Bandwidth, Cost)> {
        let nccl = job.plan.nccl.filter(|_| self.through_nic(job, pipe).is_none() && pipe.from != pipe.to.rank)?;
        let (rate, cost) = nccl.channel_rate();
        Some((rate.scaled(wire_factor(nccl.protocol)), cost))
    }

    /// The parts of a pipe's latency.
    pub fn latencies(
        &self,
        job: &Job,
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
        let proxy = self
            .through_nic(job, pipe)
            .map(|nccl| (Cost::Kernel(nccl.kernel, KernelCost::NetworkLatency), None, nccl.costs.network_latency));
        of_links.chain(proxy)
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
        let delivery = match job.plan.nccl {
            Some(_) if self.through_nic(job, pipe).is_some() => Delivery::Offloaded,
            // Receivers poll the flags of each line, and pass it on at once.
            Some(nccl) if nccl.protocol != Protocol::Simple => Delivery::Streamed,
            _ => Delivery::Whole,
        };
        let connection = Connection {
            latency: self.latencies(job, pipe, &route).map(|(.., time)| time).sum(),
            limit: self.sender_limit(job, pipe).map_or(Bandwidth::UNLIMITED, |(rate, _)| rate),
            slots: job.plan.schedule.slots,
            delivery,
        };
        builder.route(id, connection, &self.resources);
        self.route = route;
        Ok(())
    }

    pub fn loads(&self) -> Vec<(Link, Bytes)> {
        self.links.iter().map(|&(link, bytes)| (link, Bytes(bytes.round() as u64))).collect()
    }
}
