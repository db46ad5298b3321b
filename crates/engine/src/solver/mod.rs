//! Max-min fair rates, kept up to date by local relaxation.
//!
//! Each resource keeps its fair level, infinite while it holds no flow back, and a flow's rate is the lowest level
//! on its route. A level depends only on the flows that are limited strictly below it elsewhere. So the levels have
//! one fixed point, whatever the order of updates, and a change spreads only as far as it matters.

use std::collections::VecDeque;
use std::iter::successors;
use std::ops::Range;

use fixedbitset::FixedBitSet;

use crate::groups::touch;
use crate::program::{ConnectionId, Hop, Program, ResourceId, slice};

const UNSATURATED: u64 = u64::MAX;
const CROWD: usize = 256;

/// One cache line, and all that a flow touches while the resource is not contended.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Resource {
    capacity: u64,
    level: u64,
    /// What its flows would take if each were alone.
    demand: u128,
    /// The connections that cross it are `users[first..first + count]`.
    first: u32,
    count: u32,
    /// A bit for each of the first 64 that has a flow. Those of the rest start at `Solver::more_active[more]`.
    active: u64,
    more: u32,
    queued: bool,
}

impl Resource {
    fn is_contended(&self) -> bool {
        self.demand > self.capacity.into()
    }

    fn more_words(&self) -> Range<usize> {
        self.more as usize..(self.more + self.count.saturating_sub(1) / 64) as usize
    }
}

#[derive(Clone, Copy)]
struct Crossing {
    /// The connection's own.
    limit: u64,
    resource: ResourceId,
    weight: u32,
    /// Its place among the resource's users.
    place: u32,
}

pub(crate) struct Solver {
    resources: Vec<Resource>,
    /// Each connection's crossings. They lie as its hops do, so that those of one sender are together.
    routes: Vec<Range<u32>>,
    crossings: Vec<Crossing>,
    users: Vec<ConnectionId>,
    more_active: Vec<u64>,
    stale: VecDeque<ResourceId>,
    /// Flows whose rate may have changed, as a list and as a set.
    affected: Vec<ConnectionId>,
    is_affected: FixedBitSet,
    /// The flows of the resource being relaxed.
    claims: Vec<Claim>,
}

#[derive(Clone, Copy)]
struct Claim {
    flow: ConnectionId,
    weight: u32,
    /// What it is limited to elsewhere.
    limit: u64,
}

impl Solver {
    pub fn new(program: &Program) -> Self {
        let idle = Resource {
            capacity: 0,
            level: UNSATURATED,
            demand: 0,
            first: 0,
            count: 0,
            active: 0,
            more: 0,
            queued: false,
        };
        let mut resources: Vec<_> =
            program.capacities.iter().map(|rate| Resource { capacity: rate.bytes_per_second(), ..idle }).collect();
        let crossing = |&Hop { resource, weight }: &Hop| {
            let count = &mut resources[resource as usize].count;
            *count += 1;
            Crossing { limit: 0, resource, weight, place: *count - 1 }
        };
        let mut crossings: Vec<_> = program.hops.iter().map(crossing).collect();
        let (mut first, mut more) = (0, 0);
        for resource in &mut resources {
            (resource.first, resource.more) = (first, more);
            (first, more) = (first + resource.count, resource.more_words().end as u32);
        }
        let mut users = vec![0; crossings.len()];
        for (wire, flow) in program.wires.iter().zip(0..) {
            for crossing in &mut crossings[wire.hops.start as usize..wire.hops.end as usize] {
                crossing.limit = wire.connection.limit.bytes_per_second();
                users[(resources[crossing.resource as usize].first + crossing.place) as usize] = flow;
            }
        }
        let is_affected = FixedBitSet::with_capacity(program.wires.len());
        let routes = program.wires.iter().map(|wire| wire.hops.clone()).collect();
        let (more_active, (stale, affected, claims)) = (vec![0; more as usize], Default::default());
        Self { resources, routes, crossings, users, more_active, stale, affected, is_affected, claims }
    }

    pub fn add(&mut self, flow: ConnectionId) {
        self.toggle(flow, true);
        self.affect(flow);
    }

    #[inline]
    fn affect(&mut self, flow: ConnectionId) {
        if !self.is_affected.put(flow as usize) {
            self.affected.push(flow);
        }
    }

    pub fn remove(&mut self, flow: ConnectionId) {
        self.toggle(flow, false);
    }

    #[inline]
    fn toggle(&mut self, flow: ConnectionId, begins: bool) {
        for crossing in route(&self.crossings, &self.routes, flow) {
            let resource = &mut self.resources[crossing.resource as usize];
            let word = (crossing.place / 64).checked_sub(1).map(|word| (resource.more + word) as usize);
            *word.map_or(&mut resource.active, |word| &mut self.more_active[word]) ^= 1 << (crossing.place % 64);
            let demand = u128::from(crossing.limit) * u128::from(crossing.weight);
            resource.demand = if begins { resource.demand + demand } else { resource.demand - demand };
            let may_move = if begins { resource.is_contended() } else { resource.level != UNSATURATED };
            if may_move && !std::mem::replace(&mut resource.queued, true) {
                self.stale.push_back(crossing.resource);
            }
        }
    }

    /// Brings all levels to their fixed point.
    #[inline]
    pub fn settle(&mut self) {
        while let Some(resource) = self.stale.pop_front() {
            self.relax(resource);
        }
    }

    /// After [`Solver::settle`], one of the flows whose rate may have changed.
    pub fn next_affected(&mut self) -> Option<ConnectionId> {
        self.affected.pop().inspect(|&flow| self.is_affected.remove(flow as usize))
    }

    /// Now and then, if many flows are affected, those that come next.
    #[inline]
    pub fn crowd_ahead(&self) -> Option<&[ConnectionId]> {
        self.affected.last_chunk::<CROWD>().filter(|_| self.affected.len().is_multiple_of(CROWD)).map(|it| &it[..])
    }

    /// A flow's rate, and the resource that holds it below the rate it would have alone. Its route is not empty.
    #[inline]
    pub fn rate(&self, flow: ConnectionId) -> (u64, Option<ResourceId>) {
        route(&self.crossings, &self.routes, flow).iter().fold((u64::MAX, None), |lowest, crossing| {
            let (level, rate) = (self.resources[crossing.resource as usize].level, lowest.0.min(crossing.limit));
            if level < rate { (level, Some(crossing.resource)) } else { (rate, lowest.1) }
        })
    }

    /// Calls `visit` for each flow under way on a resource.
    #[inline]
    pub fn for_flows_on(&self, resource: ResourceId, mut visit: impl FnMut(ConnectionId)) {
        let resource = &self.resources[resource as usize];
        let words = [&resource.active].into_iter().chain(&self.more_active[resource.more_words()]);
        for (&word, first) in words.zip((resource.first..).step_by(64)) {
            for bits in successors(Some(word), |bits| Some(bits & bits.wrapping_sub(1))).take_while(|&bits| bits != 0) {
                visit(self.users[(first + bits.trailing_zeros()) as usize]);
            }
        }
    }

    /// Fetches `resources` and their lists into the cache.
    pub fn warm_up_resources(&self, resources: &[ResourceId]) {
        touch(resources.iter().map(|&resource| self.users[self.resources[resource as usize].first as usize].into()));
    }

    pub fn warm_up_crossings(&self, flows: &[ConnectionId]) {
        touch(flows.iter().map(|&flow| self.crossings[self.routes[flow as usize].start as usize].limit));
    }

    /// Fetches the first two resources of each of `flows` into the cache, and leaves `flows` empty.
    pub fn warm_up_routes(&self, flows: &mut Vec<ConnectionId>) {
        flows.iter_mut().for_each(|flow| *flow = self.routes[*flow as usize].start);
        let resource = |at: u32| self.crossings.get(at as usize).map(|it| &self.resources[it.resource as usize]);
        touch(flows.iter().map(|&first| self.crossings.get(first as usize).map_or(0, |it| it.limit)));
        let resources = || flows.iter().flat_map(|&first| [first, first + 1]).filter_map(resource);
        touch(resources().map(|resource| resource.level));
        touch(resources().map(|resource| self.users[resource.first as usize].into()));
        flows.clear();
    }

    fn relax(&mut self, id: ResourceId) {
        self.resources[id as usize].queued = false;
        let (resource, mut claims) = (self.resources[id as usize], std::mem::take(&mut self.claims));
        claims.clear();
        self.for_flows_on(id, |flow| {
            let mut claim = Claim { flow, weight: 0, limit: u64::MAX };
            for crossing in route(&self.crossings, &self.routes, flow) {
                if crossing.resource == id {
                    (claim.weight, claim.limit) = (crossing.weight, claim.limit.min(crossing.limit));
                } else {
                    claim.limit = claim.limit.min(self.resources[crossing.resource as usize].level);
                }
            }
            claims.push(claim);
        });
        let level = if resource.is_contended() { fair_level(resource.capacity, &claims) } else { UNSATURATED };
        self.resources[id as usize].level = level;
        let lower = level.min(resource.level);
        for claim in claims.iter().filter(|claim| level != resource.level && claim.limit > lower) {
            self.affect(claim.flow);
            for crossing in route(&self.crossings, &self.routes, claim.flow).iter().filter(|it| it.resource != id) {
                let other = &mut self.resources[crossing.resource as usize];
                let may_saturate = level > resource.level && other.is_contended();
                if (other.level != UNSATURATED || may_saturate) && !std::mem::replace(&mut other.queued, true) {
                    self.stale.push_back(crossing.resource);
                }
            }
        }
        self.claims = claims;
    }
}

#[inline]
fn route<'a>(crossings: &'a [Crossing], routes: &[Range<u32>], flow: ConnectionId) -> &'a [Crossing] {
    slice(crossings, &routes[flow as usize])
}

/// Shares out `capacity`, setting aside the flows that are limited strictly below the share, until it is stable.
fn fair_level(capacity: u64, claims: &[Claim]) -> u64 {
    let mut level = 0;
    loop {
        let (mut left, mut sharing) = (capacity, 0);
        for &Claim { limit, weight, .. } in claims {
            if limit < level { left -= limit * u64::from(weight) } else { sharing += u64::from(weight) }
        }
        match left.checked_div(sharing) {
            None => return UNSATURATED,
            Some(share) if share == level || claims.iter().all(|it| it.limit < level || it.limit >= share) => {
                return share;
            }
            Some(share) => level = share,
        }
    }
}

#[cfg(test)]
mod tests;
