//! Parts of routes over which flows are spread, which many connections may have in common.

use collsim_base::Bandwidth;
use rustc_hash::FxHashMap;

use crate::Failure;
use crate::groups::Groups;
use crate::program::{ConnectionId, Hop, Program, ResourceId, slice};

pub type SpreadId = u32;

/// Divisible by the usual numbers of paths. Other shares round up, so that no link carries more than it can.
const WHOLE: u32 = 1024 * 9 * 5 * 7;

#[derive(Debug, Default)]
pub(crate) struct Spreads {
    spreads: Vec<Vec<Hop>>,
    hops: usize,
    pub uses: Vec<(ConnectionId, SpreadId)>,
}

impl Spreads {
    pub fn add(&mut self, shares: impl Iterator<Item = (ResourceId, f64)>) -> SpreadId {
        let weight = |share: f64| (share * f64::from(WHOLE) - 1e-6).ceil().max(1.0) as u32;
        let hops: Vec<_> = shares.map(|(resource, share)| Hop { resource, weight: weight(share) }).collect();
        self.hops += hops.len();
        self.spreads.push(hops);
        self.spreads.len() as SpreadId - 1
    }

    pub fn hops(&self) -> usize {
        self.hops
    }

    /// Puts the spreads on the routes that use them.
    pub fn lay(mut self, program: &mut Program, max_hops: u64) -> Result<(), Failure> {
        program.whole = if self.uses.is_empty() { 1 } else { WHOLE };
        if self.uses.is_empty() {
            return Ok(());
        }
        self.drop_twins(program);
        let spread_hops: u64 = self.uses.iter().map(|&(_, spread)| self.spreads[spread as usize].len() as u64).sum();
        let count = program.hops.len() as u64 + spread_hops;
        if count > max_hops {
            return Err(Failure::TooManyHops(count));
        }
        let fastest = |hop: &Hop| (program.capacity(hop.resource as usize) / u128::from(hop.weight)).try_into();
        let limits: Vec<u64> = (self.spreads.iter())
            .map(|hops| hops.iter().filter_map(|hop| fastest(hop).ok()).min().unwrap_or(u64::MAX))
            .collect();
        let uses = Groups::new(program.wires.len(), |add| self.uses.iter().for_each(|&(id, spread)| add(id, spread)));
        let mut hops = Vec::with_capacity(count as usize);
        for (wire, id) in program.wires.iter_mut().zip(0..) {
            let start = hops.len() as u32;
            hops.extend(slice(&program.hops, &wire.hops).iter().map(|&hop| Hop { weight: WHOLE, ..hop }));
            for &spread in uses.of(id) {
                hops.extend(&self.spreads[spread as usize]);
                let limit = Bandwidth::from_bytes_per_second(limits[spread as usize]);
                wire.connection.limit = wire.connection.limit.min(limit);
            }
            wire.hops = start..hops.len() as u32;
        }
        program.hops = hops;
        Ok(())
    }

    /// Of resources that carry the same shares of the same flows, only the narrowest can hold one back.
    fn drop_twins(&mut self, program: &Program) {
        // Each spread splits the classes of twins further. A resource that is on a route by itself has no twin.
        let mut class = vec![0; program.capacities.len()];
        program.hops.iter().for_each(|hop| class[hop.resource as usize] = u64::from(hop.resource) + 1);
        let (mut classes, mut parts) = (class.len() as u64, FxHashMap::default());
        for hops in &self.spreads {
            parts.clear();
            for hop in hops {
                let (own, next) = (&mut class[hop.resource as usize], classes + 1 + parts.len() as u64);
                *own = *parts.entry((*own, hop.weight)).or_insert(next);
            }
            classes += parts.len() as u64;
        }
        let mut narrowest = FxHashMap::default();
        for (resource, &capacity) in program.capacities.iter().enumerate() {
            let least = narrowest.entry(class[resource]).or_insert((capacity, resource));
            *least = (capacity, resource).min(*least);
        }
        let is_kept: Vec<_> = class.iter().enumerate().map(|(resource, it)| narrowest[it].1 == resource).collect();
        self.spreads.iter_mut().for_each(|hops| hops.retain(|hop| is_kept[hop.resource as usize]));
    }
}
