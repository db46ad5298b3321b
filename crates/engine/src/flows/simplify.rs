//! Routes as flows need them: lists of weighted resources, without those that can hold no flow back.

use collsim_base::{Bandwidth, Lists};
use rustc_hash::FxHashMap;

use crate::Abort;
use crate::program::{Crossing, Program, slice};

/// Divisible by the usual numbers of paths. Other shares round up, so that no link carries more than it can.
const WHOLE: u32 = 1024 * 9 * 5 * 7;

/// Unless the routes would cross more than `max_hops` resources in all.
pub(crate) fn simplify(program: &mut Program, max_hops: u64) -> Result<(), Abort> {
    program.whole = if program.spread_uses.is_empty() { 1 } else { WHOLE };
    if !program.spread_uses.is_empty() {
        lay_spreads(program, max_hops.min(u32::MAX.into()))?;
    }
    drop_idle_resources(program);
    Ok(())
}

/// Puts the spreads on the routes that use them.
fn lay_spreads(program: &mut Program, max_hops: u64) -> Result<(), Abort> {
    let hop = |(resource, share): (u32, f64)| Crossing {
        resource,
        weight: (share * f64::from(WHOLE) - 1e-6).ceil().max(1.0) as u32,
    };
    let mut spreads = Vec::from_iter(program.spreads.drain(..).map(|it| Vec::from_iter(it.into_iter().map(hop))));
    drop_twins(&mut spreads, program);
    let uses = std::mem::take(&mut program.spread_uses);
    let count = program.hops.len() + uses.iter().map(|it| spreads[it.1 as usize].len()).sum::<usize>();
    if count as u64 > max_hops {
        return Err(Abort::TooManyHops(count as u64));
    }
    let fastest = |hop: &Crossing| (program.capacity(hop.resource as usize) / u128::from(hop.weight)).try_into().ok();
    let limits = Vec::from_iter(spreads.iter().map(|hops| hops.iter().filter_map(fastest).min().unwrap_or(u64::MAX)));
    let of_wire = Lists::new(program.wires.len(), |add| uses.iter().zip(0..).for_each(|(it, index)| add(it.0, index)));
    let mut hops = Vec::with_capacity(count);
    for (wire, id) in program.wires.iter_mut().zip(0..) {
        let mut own = slice(&program.hops, &wire.hops).iter().map(|&hop| Crossing { weight: WHOLE, ..hop });
        let (start, mut passed) = (hops.len() as u32, 0);
        for &(_, spread, after) in of_wire.of(id).iter().map(|&index| &uses[index as usize]) {
            hops.extend(own.by_ref().take(after.saturating_sub(std::mem::replace(&mut passed, after)) as usize));
            hops.extend(&spreads[spread as usize]);
            wire.connection.limit =
                wire.connection.limit.min(Bandwidth::from_bytes_per_second(limits[spread as usize]));
        }
        hops.extend(own);
        wire.hops = start..hops.len() as u32;
    }
    program.hops = hops;
    Ok(())
}

/// Of resources that carry the same shares of the same flows, only the narrowest can hold one back.
fn drop_twins(spreads: &mut [Vec<Crossing>], program: &Program) {
    // Each spread splits the classes of twins further. A resource that is on a route by itself has no twin.
    let mut class = vec![0; program.capacities.len()];
    program.hops.iter().for_each(|hop| class[hop.resource as usize] = u64::from(hop.resource) + 1);
    let (mut classes, mut parts) = (class.len() as u64, FxHashMap::default());
    for hops in &*spreads {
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
    spreads.iter_mut().for_each(|hops| hops.retain(|hop| is_kept[hop.resource as usize]));
}

/// Takes the resources that can never hold a flow back off the routes, so that they cost nothing to simulate.
fn drop_idle_resources(program: &mut Program) {
    let mut demand = vec![0u128; program.capacities.len()];
    for wire in &program.wires {
        for hop in slice(&program.hops, &wire.hops) {
            demand[hop.resource as usize] +=
                u128::from(wire.connection.limit.bytes_per_second()) * u128::from(hop.weight);
        }
    }
    let is_idle: Vec<_> = (0..demand.len()).map(|resource| demand[resource] <= program.capacity(resource)).collect();
    if !is_idle.contains(&true) {
        return;
    }
    let mut kept = Vec::new();
    for wire in &mut program.wires {
        let start = kept.len() as u32;
        kept.extend(slice(&program.hops, &wire.hops).iter().filter(|hop| !is_idle[hop.resource as usize]));
        wire.hops = start..kept.len() as u32;
    }
    program.hops = kept;
}
