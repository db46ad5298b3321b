//! Solving anew by progressive filling, for a change that reaches nearly everything or flows with long routes.
//!
//! It finds the same fixed point as relaxation does, in time that grows only with the routes' total length.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Solver, UNSATURATED, share_of};
use crate::flows::bundles::BundleId;
use crate::program::slice;

/// A resource's capacity and weight, less those of the flows that have their rate.
#[derive(Clone, Copy)]
struct Rest {
    capacity: u128,
    weight: u64,
}

impl Solver {
    pub(super) fn fill(&mut self) {
        self.stale.clear();
        let mut rests: Vec<_> = self.resources.iter().map(|it| Rest { capacity: it.capacity, weight: 0 }).collect();
        self.resources.iter_mut().for_each(|resource| (resource.fair_rate, resource.queued) = (UNSATURATED, false));
        let mut is_open: Vec<_> = self.routes.iter().map(|route| route.flows > 0).collect();
        let mut by_limit: Vec<_> = (0..is_open.len() as BundleId).filter(|&it| is_open[it as usize]).collect();
        for &bundle in &by_limit {
            self.affect(bundle);
            self.for_weights(bundle, |resource, weight| rests[resource].weight += weight);
        }
        by_limit.sort_by_key(|&bundle| Reverse(self.routes[bundle as usize].limit));

        // Shares only rise, so an entry that is out of date comes up too early and is put back.
        let share = |rest: Rest| share_of(rest.capacity, rest.weight);
        let contended = (0..rests.len()).filter(|&id| self.resources[id].is_contended());
        let mut shares: BinaryHeap<_> = contended.filter_map(|id| Some(Reverse((share(rests[id])?, id)))).collect();
        let mut limited = Vec::new();
        while let Some(&Reverse((lowest, _))) = shares.peek() {
            let fair_rate = by_limit.last().map_or(lowest, |&bundle| lowest.min(self.routes[bundle as usize].limit));
            // All that tie are found before any flow is set aside.
            while let Some(&Reverse((_, id))) = shares.peek().filter(|it| it.0.0 == fair_rate) {
                shares.pop();
                match share(rests[id]) {
                    Some(share) if share == fair_rate => {
                        self.resources[id].fair_rate = fair_rate;
                        self.for_bundles_on(id as u32, |bundle| limited.push(bundle));
                    }
                    higher => shares.extend(higher.map(|share| Reverse((share, id)))),
                }
            }
            limited.extend(std::iter::from_fn(|| by_limit.pop_if(|it| self.routes[*it as usize].limit == fair_rate)));
            for bundle in limited.drain(..).filter(|&bundle| std::mem::take(&mut is_open[bundle as usize])) {
                self.for_weights(bundle, |resource, weight| {
                    let rest = &mut rests[resource];
                    rest.capacity = rest.capacity.saturating_sub(u128::from(fair_rate) * u128::from(weight));
                    rest.weight -= weight;
                });
            }
        }
    }

    /// Calls `visit` with each resource of a bundle, and the weight of all its flows there.
    fn for_weights(&self, bundle: BundleId, mut visit: impl FnMut(usize, u64)) {
        let route = &self.routes[bundle as usize];
        for crossing in slice(&self.crossings, &route.crossings) {
            visit(crossing.resource as usize, u64::from(crossing.weight) * u64::from(route.flows));
        }
    }
}
