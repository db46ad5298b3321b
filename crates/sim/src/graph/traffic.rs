//! The loads that a graph's calls put on the links of the real fabric, group by group.

use std::sync::Arc;

use collsim_base::refine::numbered;
use collsim_base::{Bandwidth, Bytes, Result};
use collsim_machine::{Link, Router, System};
use collsim_workload::graph::{CommunicatorId, Exchange, Graph};
use rustc_hash::FxHashMap;

use super::allocation::{Allocation, Demand, GroupShape, Pattern};
use crate::Options;
use crate::plan::{Placed, Throttle};

/// The calls of one kind on one communicator. They are taken to spread over the links as the largest does.
pub(super) struct Traffic {
    pub communicator: CommunicatorId,
    pub exchange: Exchange,
    pub groups: Vec<TrafficGroup>,
}

pub(super) struct TrafficGroup {
    pub shape: Arc<GroupShape>,
    pub pattern: Arc<Pattern>,
    /// The number of a link, and its bytes for each byte of a call.
    pub loads: Vec<(u32, f32)>,
}

#[derive(Default)]
pub(super) struct Loads {
    pub traffic: Vec<Traffic>,
    /// Of each call.
    pub traffic_of: Vec<u32>,
    /// These two are of each link, or of the share of one that a job is held to, by the number of its throttle.
    pub links: Vec<(Link, Option<u32>)>,
    pub capacities: Vec<Bandwidth>,
}

impl Loads {
    pub fn of(system: &System, graph: &Graph, allocation: &Allocation, options: &Options) -> Result<Self> {
        let kinds = graph.costs.calls.iter().map(|call| (call.communicator, call.exchange));
        let (traffic_of, mut largest) = (Vec::from_iter(numbered(kinds)), Vec::new());
        for (call, &kind) in graph.costs.calls.iter().zip(&traffic_of) {
            largest.resize(largest.len().max(kind as usize + 1), (call, Bytes::ZERO));
            largest[kind as usize].1 = largest[kind as usize].1.max(call.size);
        }

        let fabric = system.fabric();
        let (mut router, mut links) = (Router::new(fabric), Links::default());
        let (mut traffic, mut shapes) = (Vec::new(), FxHashMap::default());
        let (has_rivals, mut last_plan) = (graph.costs.mixes_efficiencies(), None);
        for (call, size) in largest {
            let (mut groups, mut demand) = (Vec::new(), Demand::of(&graph.costs, call));
            let claims = Throttle::claims(Throttle::of(&graph.costs, call, has_rivals));
            let claims = Vec::from_iter(claims.map(|it| Some(it?.number)));
            demand.size = size;
            for (ranks, number) in graph.communicators[call.communicator as usize].groups().zip(0..) {
                let devices = allocation.devices_of(ranks);
                let shape =
                    shapes.entry((call.communicator, number)).or_insert_with(|| allocation.shape(&devices)).clone()?;
                let pattern = allocation.pattern(&shape, &demand, options)?;
                let places = Vec::from_iter(pattern.members.iter().map(|&member| devices[member as usize]));
                // Threads share a pattern, so that copying its plan for each group would have them wait for each other.
                let plan = last_plan.take().filter(|(of, _)| Arc::ptr_eq(of, &pattern));
                let job = Placed::new(plan.map_or_else(|| pattern.plan.clone(), |(_, plan)| plan), Some(&places));
                for pipe in &pattern.pipes {
                    let route = pipe.route(&mut router, &job)?;
                    route.shares().for_each(|(link, share)| links.add(link, share * pipe.wire_bytes));
                }
                last_plan = Some((pattern.clone(), job.plan));
                groups.push(TrafficGroup { shape, pattern, loads: links.take(&claims) });
                options.proceed()?;
            }
            traffic.push(Traffic { communicator: call.communicator, exchange: call.exchange, groups });
        }
        let capacity = |&(link, _): &(Link, _)| fabric.capacity(link);
        Ok(Self { traffic, traffic_of, capacities: links.all.iter().map(capacity).collect(), links: links.all })
    }

    /// Over the whole `graph` of one job, for the links that it uses.
    pub fn totals(&self, graph: &Graph) -> Vec<(Link, f64)> {
        let mut sizes = FxHashMap::<(u32, u32), f64>::default();
        for (starts, role) in graph.starts().into_iter().zip(0..) {
            for (id, runs) in starts {
                let call = graph.costs.calls[id as usize];
                *sizes.entry((role, self.traffic_of[id as usize])).or_default() +=
                    call.size.0 as f64 * f64::from(call.times) * runs as f64;
            }
        }
        let mut totals = Vec::from_iter(self.links.iter().map(|&(link, _)| (link, 0.0)));
        for (traffic, kind) in self.traffic.iter().zip(0..) {
            for (group, ranks) in traffic.groups.iter().zip(graph.communicators[traffic.communicator as usize].groups())
            {
                let size = sizes.get(&(graph.role_of[ranks[0] as usize], kind)).copied().unwrap_or(0.0);
                group.loads.iter().for_each(|&(link, load)| totals[link as usize].1 += size * f64::from(load));
            }
        }
        // Beside rivals, a job's bytes are both on its share of a link and on the link.
        let (mut claims, has_rivals) = (self.links.iter().map(|it| it.1), graph.costs.mixes_efficiencies());
        totals.retain(|&(_, bytes)| (claims.next().flatten().is_none() || !has_rivals) && bytes > 0.0);
        totals
    }
}

impl Allocation {
    /// The bytes that `graph` puts on each link.
    pub fn loads(&self, system: &System, graph: &Graph, options: &Options) -> Result<Vec<(Link, f64)>> {
        Loads::of(system, graph, self, options).map(|loads| loads.totals(graph))
    }
}

/// Sums the loads of one group, and numbers the claims on links.
#[derive(Default)]
struct Links {
    places: FxHashMap<Link, u32>,
    /// By the place of a link.
    sums: Vec<(Link, f64)>,
    loaded: Vec<u32>,
    /// By a claim, and then by the place of a link. Hashing each pair would miss the cache.
    numbers: FxHashMap<Option<u32>, Vec<Option<u32>>>,
    all: Vec<(Link, Option<u32>)>,
}

impl Links {
    fn add(&mut self, link: Link, bytes: f64) {
        let place = *self.places.entry(link).or_insert_with(|| {
            self.sums.push((link, 0.0));
            self.sums.len() as u32 - 1
        });
        let (_, sum) = &mut self.sums[place as usize];
        if *sum == 0.0 {
            self.loaded.push(place);
        }
        *sum += bytes;
    }

    /// The sums, once for each of the `claims`. Their lower precision makes sums equal that differ only in their order.
    fn take(&mut self, claims: &[Option<u32>]) -> Vec<(u32, f32)> {
        let mut loads = Vec::with_capacity(claims.len() * self.loaded.len());
        for place in self.loaded.drain(..).map(|place| place as usize) {
            let (link, bytes) = (self.sums[place].0, std::mem::take(&mut self.sums[place].1));
            for &claim in claims {
                let numbers = self.numbers.entry(claim).or_default();
                numbers.resize(self.sums.len(), None);
                let number = numbers[place].get_or_insert_with(|| {
                    self.all.push((link, claim));
                    self.all.len() as u32 - 1
                });
                loads.push((*number, bytes as f32));
            }
        }
        loads
    }
}
