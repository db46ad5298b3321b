//! Max-min fair rates, kept up to date by local relaxation.
//!
//! Each resource keeps its fair level, infinite while it holds no flow back, and a flow's rate is the lowest level
//! on its route. A level depends only on the flows that are limited strictly below it elsewhere. So the levels have
//! one fixed point, whatever the order of updates, and a change spreads only as far as it matters.

use std::collections::VecDeque;

use crate::program::{ConnectionId, Program, ResourceId, slice};

const UNSATURATED: u64 = u64::MAX;

#[derive(Clone, Copy)]
struct Resource {
    capacity: u64,
    level: u64,
    /// What its flows would take if each were alone.
    demand: u128,
    /// Its flows are `users[first..first + count]`.
    first: u32,
    count: u32,
    queued: bool,
}

impl Resource {
    fn is_contended(&self) -> bool {
        self.demand > self.capacity.into()
    }
}

#[derive(Clone, Copy)]
struct Crossing {
    resource: ResourceId,
    weight: u32,
    /// Its place in `users` while the flow is under way.
    user: u32,
}

#[derive(Clone, Copy, Default)]
struct User {
    flow: ConnectionId,
    crossing: u32,
}

#[derive(Clone, Copy)]
struct Route {
    limit: u64,
    first: u32,
    count: u32,
}

impl Route {
    fn crossings(self) -> std::ops::Range<usize> {
        self.first as usize..(self.first + self.count) as usize
    }
}

pub(crate) struct Solver {
    resources: Vec<Resource>,
    routes: Vec<Route>,
    crossings: Vec<Crossing>,
    users: Vec<User>,
    stale: VecDeque<ResourceId>,
    /// Flows whose rate may have changed, some more than once.
    affected: Vec<ConnectionId>,
    /// The limit elsewhere and the weight of each flow of the resource being relaxed.
    limits: Vec<(u64, u64)>,
}

impl Solver {
    pub fn new(program: &Program) -> Self {
        let idle = Resource { capacity: 0, level: UNSATURATED, demand: 0, first: 0, count: 0, queued: false };
        let mut resources: Vec<_> =
            program.capacities.iter().map(|rate| Resource { capacity: rate.bytes_per_second(), ..idle }).collect();
        let mut crossings = Vec::with_capacity(program.hops.len());
        let routes = program.wires.iter().map(|wire| {
            let first = crossings.len() as u32;
            for hop in slice(&program.hops, &wire.hops) {
                resources[hop.resource as usize].count += 1;
                crossings.push(Crossing { resource: hop.resource, weight: hop.weight, user: 0 });
            }
            Route { limit: wire.connection.limit.bytes_per_second(), first, count: wire.hops.len() as u32 }
        });
        let routes = routes.collect();
        let mut first = 0;
        for resource in &mut resources {
            resource.first = first;
            first += std::mem::take(&mut resource.count);
        }
        let users = vec![User::default(); crossings.len()];
        Self { resources, routes, crossings, users, stale: VecDeque::new(), affected: Vec::new(), limits: Vec::new() }
    }

    pub fn add(&mut self, flow: ConnectionId) {
        let route = self.routes[flow as usize];
        for index in route.crossings() {
            let crossing = &mut self.crossings[index];
            let resource = &mut self.resources[crossing.resource as usize];
            crossing.user = resource.first + resource.count;
            self.users[crossing.user as usize] = User { flow, crossing: index as u32 };
            resource.count += 1;
            resource.demand += u128::from(route.limit) * u128::from(crossing.weight);
            if resource.is_contended() && !std::mem::replace(&mut resource.queued, true) {
                self.stale.push_back(crossing.resource);
            }
        }
        self.affected.push(flow);
    }

    pub fn remove(&mut self, flow: ConnectionId) {
        let route = self.routes[flow as usize];
        for index in route.crossings() {
            let crossing = self.crossings[index];
            let resource = &mut self.resources[crossing.resource as usize];
            resource.count -= 1;
            resource.demand -= u128::from(route.limit) * u128::from(crossing.weight);
            let moved = self.users[(resource.first + resource.count) as usize];
            self.users[crossing.user as usize] = moved;
            self.crossings[moved.crossing as usize].user = crossing.user;
            if resource.level != UNSATURATED && !std::mem::replace(&mut resource.queued, true) {
                self.stale.push_back(crossing.resource);
            }
        }
    }

    /// Brings all levels to their fixed point.
    pub fn settle(&mut self) {
        while let Some(resource) = self.stale.pop_front() {
            self.relax(resource);
        }
    }

    /// After [`Solver::settle`], one of the flows whose rate may have changed.
    pub fn next_affected(&mut self) -> Option<ConnectionId> {
        self.affected.pop()
    }

    pub fn rate(&self, flow: ConnectionId) -> u64 {
        self.limit_except(flow, usize::MAX)
    }

    /// The resource that holds `flow` below the rate it would have alone.
    pub fn bottleneck(&self, flow: ConnectionId) -> Option<ResourceId> {
        let route = self.routes[flow as usize];
        let level = |resource: &ResourceId| self.resources[*resource as usize].level;
        let on_route = self.crossings[route.crossings()].iter().map(|crossing| crossing.resource);
        on_route.min_by_key(level).filter(|resource| level(resource) < route.limit)
    }

    #[inline]
    fn limit_except(&self, flow: ConnectionId, crossing: usize) -> u64 {
        let route = self.routes[flow as usize];
        let others = route.crossings().filter(|&index| index != crossing);
        others.map(|index| self.resources[self.crossings[index].resource as usize].level).fold(route.limit, u64::min)
    }

    fn relax(&mut self, id: ResourceId) {
        self.resources[id as usize].queued = false;
        let resource = self.resources[id as usize];
        let users = resource.first as usize..(resource.first + resource.count) as usize;
        self.limits.clear();
        for user in &self.users[users.clone()] {
            let weight = self.crossings[user.crossing as usize].weight;
            self.limits.push((self.limit_except(user.flow, user.crossing as usize), weight.into()));
        }
        let level = if resource.is_contended() { fair_level(resource.capacity, &self.limits) } else { UNSATURATED };
        if level == resource.level {
            return;
        }
        self.resources[id as usize].level = level;
        let lower = level.min(resource.level);
        for (user, _) in self.users[users].iter().zip(&self.limits).filter(|(_, (limit, _))| *limit > lower) {
            self.affected.push(user.flow);
            for crossing in &self.crossings[self.routes[user.flow as usize].crossings()] {
                let other = &mut self.resources[crossing.resource as usize];
                let may_saturate = level > resource.level && other.is_contended();
                let may_move = crossing.resource != id && (other.level != UNSATURATED || may_saturate);
                if may_move && !std::mem::replace(&mut other.queued, true) {
                    self.stale.push_back(crossing.resource);
                }
            }
        }
    }
}

/// Shares out `capacity`, setting aside the flows that are limited strictly below the share, until it is stable.
fn fair_level(capacity: u64, limits: &[(u64, u64)]) -> u64 {
    let mut level = 0;
    loop {
        let (mut left, mut sharing) = (capacity, 0);
        for &(limit, weight) in limits {
            if limit < level { left -= limit * weight } else { sharing += weight }
        }
        match left.checked_div(sharing) {
            None => return UNSATURATED,
            Some(share) if share == level || limits.iter().all(|&(limit, _)| limit < level || limit >= share) => {
                return share;
            }
            Some(share) => level = share,
        }
    }
}

#[cfg(test)]
mod tests {
    use collsim_units::Bandwidth;
    use proptest::collection::{btree_set, vec};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::{Connection, ProgramBuilder};

    /// Progressive filling from scratch: freeze the lowest share or own limit, with all that tie with it.
    fn full_solve(capacities: &[u64], flows: &[(u64, Vec<u32>)]) -> Vec<u64> {
        let on = |resource: usize| (0..flows.len()).filter(move |&flow| flows[flow].1.contains(&(resource as u32)));
        let alone = |flow: usize| flows[flow].1.iter().map(|&r| capacities[r as usize]).fold(flows[flow].0, u64::min);
        let mut rates: Vec<Option<u64>> = vec![None; flows.len()];
        while rates.contains(&None) {
            let mut offers: Vec<u64> = (0..flows.len()).map(alone).collect();
            for (resource, &capacity) in capacities.iter().enumerate() {
                if on(resource).map(alone).sum::<u64>() > capacity {
                    let left = capacity - on(resource).filter_map(|flow| rates[flow]).sum::<u64>();
                    let open = on(resource).filter(|&flow| rates[flow].is_none()).count() as u64;
                    on(resource).for_each(|flow| offers[flow] = offers[flow].min(left / open.max(1)));
                }
            }
            let lowest = (0..flows.len()).filter(|&flow| rates[flow].is_none()).map(|flow| offers[flow]).min();
            for (rate, offer) in rates.iter_mut().zip(offers) {
                *rate = rate.or(lowest.filter(|&lowest| lowest == offer));
            }
        }
        rates.into_iter().flatten().collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, ..ProptestConfig::default() })]

        // Small numbers make ties and remainders common.
        #[test]
        fn relaxation_equals_a_full_solve(
            capacities in vec(16..60u64, 8),
            flows in vec((1..80u64, btree_set(0..8u32, 1..4).prop_map(Vec::from_iter)), 16),
            instants in vec(btree_set(0..16usize, 1..6), 1..20),
        ) {
            let mut builder = ProgramBuilder::default();
            for &capacity in &capacities {
                builder.resource(Bandwidth::from_bytes_per_second(capacity));
            }
            for (limit, route) in &flows {
                let (id, limit) = (builder.connection(), Bandwidth::from_bytes_per_second(*limit));
                builder.route(id, Connection { limit, ..Connection::default() }, route);
            }
            let mut solver = Solver::new(&builder.finish().unwrap());
            let mut rates = [None; 16];
            for toggled in instants {
                for flow in toggled {
                    rates[flow] = match rates[flow] {
                        None => { solver.add(flow as u32); Some(0) }
                        Some(_) => { solver.remove(flow as u32); None }
                    };
                }
                solver.settle();
                while let Some(flow) = solver.next_affected() {
                    rates[flow as usize] = Some(solver.rate(flow));
                }
                let active: Vec<_> = flows.iter().zip(rates).filter_map(|(f, rate)| rate.map(|_| f.clone())).collect();
                prop_assert_eq!(rates.into_iter().flatten().collect::<Vec<_>>(), full_solve(&capacities, &active));
            }
        }
    }
}
