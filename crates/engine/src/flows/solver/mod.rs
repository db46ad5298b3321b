//! Max-min fair rates, kept up to date by local relaxation.
//!
//! Each resource keeps its fair rate, infinite while it holds no flow back, and a flow's rate is the lowest of those on its
//! route. A fair rate depends only on the flows that other resources hold strictly below it. So the rates have one fixed
//! point, whatever the order of updates, and a change spreads only as far as it matters.

mod fill;
mod warm;

use std::collections::VecDeque;
use std::iter::successors;
use std::ops::Range;

use fixedbitset::FixedBitSet;

use crate::flows::bundles::BundleId;
use crate::ids::{ConnectionId, ResourceId};
use crate::program::{Crossing, Program, Wire, slice};

const UNSATURATED: u64 = u64::MAX;
/// About how many crossings a relaxation looks at in the time that solving anew spends on one.
const FILL_COST: usize = 2;
/// And in the time that finding a bundle, and planning its flows anew, takes.
const CLAIM_COST: u64 = 12;

/// One cache line, and all that a flow touches while the resource is not contended.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Resource {
    capacity: u128,
    fair_rate: u64,
    /// What its flows would take if each were alone.
    demand: u128,
    /// The bundles that cross it are `users[first..first + count]`.
    first: u32,
    count: u32,
    /// A bit for each of the first 64 that has a flow. Those of the rest start at `Solver::more_active[more]`.
    active: u64,
    more: u32,
    queued: bool,
}

impl Resource {
    fn is_contended(&self) -> bool {
        self.demand > self.capacity
    }

    fn more_words(&self) -> Range<usize> {
        self.more as usize..(self.more + self.count.saturating_sub(1) / 64) as usize
    }
}

struct Route {
    /// The rate of a flow that is alone.
    limit: u64,
    crossings: Range<u32>,
    /// How many the bundle has under way.
    flows: u32,
}

#[derive(Clone, Copy)]
struct Use {
    resource: ResourceId,
    weight: u32,
    /// Its place among the resource's users.
    place: u32,
}

pub(crate) struct Solver {
    resources: Vec<Resource>,
    /// Of each bundle.
    routes: Vec<Route>,
    crossings: Vec<Use>,
    /// By the bundles that have a flow.
    crossings_in_use: usize,
    users: Vec<BundleId>,
    more_active: Vec<u64>,
    stale: VecDeque<ResourceId>,
    /// Bundles whose rate may have changed, as a list and as a set.
    affected: Vec<BundleId>,
    is_affected: FixedBitSet,
    /// The bundles of the resource being relaxed.
    claims: Vec<Claim>,
    /// The crossings that it has looked at, with [`CLAIM_COST`] for each bundle.
    pub work: u64,
}

#[derive(Clone, Copy)]
struct Claim {
    bundle: BundleId,
    weight: u64,
    /// What each of its flows is limited to elsewhere.
    limit: u64,
}

impl Solver {
    /// From a connection of each bundle.
    pub fn new(program: &Program, examples: &[ConnectionId]) -> Self {
        let idle = Resource {
            capacity: 0,
            fair_rate: UNSATURATED,
            demand: 0,
            first: 0,
            count: 0,
            active: 0,
            more: 0,
            queued: false,
        };
        let mut resources: Vec<_> =
            (0..program.capacities.len()).map(|id| Resource { capacity: program.capacity(id), ..idle }).collect();
        let mut crossings = Vec::with_capacity(program.hops.len());
        let route = |wire: &Wire| {
            let start = crossings.len() as u32;
            for &Crossing { resource, weight } in slice(&program.hops, &wire.hops) {
                let count = &mut resources[resource as usize].count;
                crossings.push(Use { resource, weight, place: *count });
                *count += 1;
            }
            Route {
                limit: wire.connection.limit.bytes_per_second(),
                crossings: start..crossings.len() as u32,
                flows: 0,
            }
        };
        let routes: Vec<_> = examples.iter().map(|&id| &program.wires[id as usize]).map(route).collect();
        let (mut first, mut more) = (0, 0);
        for resource in &mut resources {
            (resource.first, resource.more) = (first, more);
            (first, more) = (first + resource.count, resource.more_words().end as u32);
        }
        let mut users = vec![0; crossings.len()];
        for (route, bundle) in routes.iter().zip(0..) {
            for crossing in slice(&crossings, &route.crossings) {
                users[(resources[crossing.resource as usize].first + crossing.place) as usize] = bundle;
            }
        }
        let is_affected = FixedBitSet::with_capacity(routes.len());
        let (more_active, (stale, affected, claims)) = (vec![0; more as usize], Default::default());
        Self {
            resources,
            routes,
            crossings,
            crossings_in_use: 0,
            users,
            more_active,
            stale,
            affected,
            is_affected,
            claims,
            work: 0,
        }
    }

    /// For each bundle, its rate if it has no resource to share.
    pub fn constant_rates(&self) -> impl Iterator<Item = Option<u64>> {
        self.routes.iter().map(|route| route.crossings.is_empty().then_some(route.limit))
    }

    /// Starts a flow.
    pub fn add(&mut self, bundle: BundleId) {
        self.count(bundle, true);
        self.affect(bundle);
    }

    /// Ends a flow.
    pub fn remove(&mut self, bundle: BundleId) {
        self.count(bundle, false);
        if self.routes[bundle as usize].flows > 0 {
            self.affect(bundle);
        }
    }

    #[inline]
    fn affect(&mut self, bundle: BundleId) {
        if !self.is_affected.put(bundle as usize) {
            self.affected.push(bundle);
        }
    }

    #[inline]
    fn count(&mut self, bundle: BundleId, begins: bool) {
        let route = &mut self.routes[bundle as usize];
        route.flows = if begins { route.flows + 1 } else { route.flows - 1 };
        let toggles = u64::from(route.flows == u32::from(begins));
        let toggled = toggles as usize * route.crossings.len();
        self.crossings_in_use = if begins { self.crossings_in_use + toggled } else { self.crossings_in_use - toggled };
        for crossing in slice(&self.crossings, &route.crossings) {
            let resource = &mut self.resources[crossing.resource as usize];
            let word = (crossing.place / 64).checked_sub(1).map(|word| (resource.more + word) as usize);
            *word.map_or(&mut resource.active, |word| &mut self.more_active[word]) ^= toggles << (crossing.place % 64);
            let demand = u128::from(route.limit) * u128::from(crossing.weight);
            resource.demand = if begins { resource.demand + demand } else { resource.demand - demand };
            let may_move = if begins { resource.is_contended() } else { resource.fair_rate != UNSATURATED };
            if may_move && !std::mem::replace(&mut resource.queued, true) {
                self.stale.push_back(crossing.resource);
            }
        }
    }

    /// Brings all fair rates to their fixed point.
    #[inline]
    pub fn settle(&mut self) {
        let mut work = 0;
        while let Some(resource) = self.stale.pop_front() {
            work += self.relax(resource);
            if work > FILL_COST * self.crossings_in_use + self.routes.len() + 4 * self.resources.len() {
                self.fill();
            }
        }
        self.work += work as u64;
    }

    /// After [`Solver::settle`], one of the bundles whose rate may have changed.
    pub fn next_affected(&mut self) -> Option<BundleId> {
        self.affected.pop().inspect(|&bundle| self.is_affected.remove(bundle as usize))
    }

    /// The rate of each flow of a bundle, and the resource that holds it below the rate it would have alone.
    #[inline]
    pub fn rate(&self, bundle: BundleId) -> (u64, Option<ResourceId>) {
        let route = &self.routes[bundle as usize];
        slice(&self.crossings, &route.crossings).iter().fold((route.limit, None), |lowest, crossing| {
            let fair_rate = self.resources[crossing.resource as usize].fair_rate;
            if fair_rate < lowest.0 { (fair_rate, Some(crossing.resource)) } else { lowest }
        })
    }

    /// Calls `visit` for each bundle that has a flow on a resource.
    #[inline]
    pub fn for_bundles_on(&self, resource: ResourceId, mut visit: impl FnMut(BundleId)) {
        let resource = &self.resources[resource as usize];
        let words = [&resource.active].into_iter().chain(&self.more_active[resource.more_words()]);
        for (&word, first) in words.zip((resource.first..).step_by(64)) {
            for bits in successors(Some(word), |bits| Some(bits & bits.wrapping_sub(1))).take_while(|&bits| bits != 0) {
                visit(self.users[(first + bits.trailing_zeros()) as usize]);
            }
        }
    }

    /// Gives the count of crossings that it looked at.
    fn relax(&mut self, id: ResourceId) -> usize {
        self.resources[id as usize].queued = false;
        let (resource, mut claims) = (self.resources[id as usize], std::mem::take(&mut self.claims));
        claims.clear();
        let mut work = 0;
        self.for_bundles_on(id, |bundle| {
            let route = &self.routes[bundle as usize];
            let mut claim = Claim { bundle, weight: 0, limit: route.limit };
            work += route.crossings.len();
            for crossing in slice(&self.crossings, &route.crossings) {
                if crossing.resource == id {
                    claim.weight = u64::from(crossing.weight) * u64::from(route.flows);
                } else {
                    claim.limit = claim.limit.min(self.resources[crossing.resource as usize].fair_rate);
                }
            }
            claims.push(claim);
        });
        let fair_rate = if resource.is_contended() { share_out(resource.capacity, &claims) } else { UNSATURATED };
        self.resources[id as usize].fair_rate = fair_rate;
        let lower = fair_rate.min(resource.fair_rate);
        for claim in claims.iter().filter(|claim| fair_rate != resource.fair_rate && claim.limit > lower) {
            self.affect(claim.bundle);
            let route = slice(&self.crossings, &self.routes[claim.bundle as usize].crossings);
            for crossing in route.iter().filter(|it| it.resource != id) {
                let other = &mut self.resources[crossing.resource as usize];
                let may_saturate = fair_rate > resource.fair_rate && other.is_contended();
                if (other.fair_rate != UNSATURATED || may_saturate) && !std::mem::replace(&mut other.queued, true) {
                    self.stale.push_back(crossing.resource);
                }
            }
        }
        self.work += CLAIM_COST * claims.len() as u64;
        self.claims = claims;
        work
    }
}

/// Shares out `capacity`, setting aside the flows that are limited strictly below the share, until it is stable.
fn share_out(capacity: u128, claims: &[Claim]) -> u64 {
    let mut fair_rate = 0;
    loop {
        let (mut left, mut sharing) = (capacity, 0);
        for &Claim { limit, weight, .. } in claims {
            if limit < fair_rate { left -= u128::from(limit) * u128::from(weight) } else { sharing += weight }
        }
        match share_of(left, sharing) {
            None => return UNSATURATED,
            Some(share) if share == fair_rate || claims.iter().all(|it| it.limit < fair_rate || it.limit >= share) => {
                return share;
            }
            Some(share) => fair_rate = share,
        }
    }
}

/// `None` if nobody is `sharing`, or if the share is beyond any rate.
#[inline]
fn share_of(left: u128, sharing: u64) -> Option<u64> {
    match u64::try_from(left) {
        Ok(left) => left.checked_div(sharing),
        Err(_) => left.checked_div(sharing.into())?.try_into().ok(),
    }
}

#[cfg(test)]
mod tests;
