use std::iter::repeat_n;

use collsim_base::Bandwidth;
use proptest::collection::{btree_map, btree_set, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::{Connection, ProgramBuilder};

fn simplified(builder: ProgramBuilder) -> Program {
    let mut program = builder.finish().unwrap();
    crate::flows::simplify(&mut program, u64::MAX).unwrap();
    program
}

fn alone(capacities: &[u64], (limit, route): &(u64, Vec<u32>)) -> u64 {
    route.iter().map(|&resource| capacities[resource as usize]).fold(*limit, u64::min)
}

/// Progressive filling from scratch: freeze the lowest share or own limit, with all that tie with it.
fn full_solve(capacities: &[u64], flows: &[(u64, Vec<u32>)]) -> Vec<u64> {
    let on = |resource: usize| (0..flows.len()).filter(move |&flow| flows[flow].1.contains(&(resource as u32)));
    let alone = |flow: usize| alone(capacities, &flows[flow]);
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
        capacities in vec(32..100u64, 8),
        bundles in vec((1..80u64, btree_set(0..8u32, 1..4).prop_map(Vec::from_iter)), 16),
        // For some bundles, how many flows they have from then on.
        instants in vec(btree_map(0..16usize, 0..3usize, 1..6), 1..20),
    ) {
        let mut builder = ProgramBuilder::default();
        for &capacity in &capacities {
            builder.resource(Bandwidth::from_bytes_per_second(capacity));
        }
        for (limit, route) in bundles.iter().chain(&bundles) {
            let (id, limit) = (builder.connection(), Bandwidth::from_bytes_per_second(*limit));
            builder.route(id, Connection { limit, ..Connection::default() }, route);
        }
        let mut solver = Solver::new(&simplified(builder), &Vec::from_iter(0..16));
        let (mut counts, mut rates) = ([0; 16], [0; 16]);
        for changes in instants {
            for (bundle, count) in changes {
                (counts[bundle]..count).for_each(|_| solver.add(bundle as u32));
                (count..counts[bundle]).for_each(|_| solver.remove(bundle as u32));
                counts[bundle] = count;
            }
            solver.settle();
            while let Some(bundle) = solver.next_affected() {
                rates[bundle as usize] = solver.rate(bundle).0;
            }
            let active = (0..16).flat_map(|bundle| repeat_n(bundle, counts[bundle]));
            let (flows, rates): (Vec<_>, Vec<_>) = active.map(|at| (bundles[at].clone(), rates[at])).unzip();
            prop_assert_eq!(rates, full_solve(&capacities, &flows));
        }
    }

    #[test]
    fn filling_equals_relaxation_on_spread_routes(
        capacities in vec(32..40u64, 6),
        bundles in vec((1..80u64, btree_map(0..6u32, 1..=4u32, 1..5), 0..3usize), 12),
    ) {
        let mut builder = ProgramBuilder::default();
        capacities.iter().for_each(|&capacity| _ = builder.resource(Bandwidth::from_bytes_per_second(capacity)));
        for (limit, quarters, _) in bundles.iter().chain(&bundles) {
            let (id, limit) = (builder.connection(), Bandwidth::from_bytes_per_second(*limit));
            builder.route(id, Connection { limit, ..Connection::default() }, &[]);
            let spread = builder.spread(quarters.iter().map(|(&resource, &it)| (resource, f64::from(it) / 4.0)));
            builder.route_over(id, spread, 0);
        }
        let mut solver = Solver::new(&simplified(builder), &Vec::from_iter(0..12));
        let active = Vec::from_iter(bundles.iter().zip(0..).flat_map(|(&(.., flows), bundle)| repeat_n(bundle, flows)));
        active.iter().for_each(|&bundle| solver.add(bundle));
        while let Some(resource) = solver.stale.pop_front() {
            solver.relax(resource);
        }
        let fair_rates = |solver: &Solver| Vec::from_iter(solver.resources.iter().map(|resource| resource.fair_rate));
        let relaxed = fair_rates(&solver);
        solver.fill();
        prop_assert_eq!(fair_rates(&solver), relaxed);
        for (resource, capacity) in (0..).zip(capacities) {
            let load = |&bundle: &u32| solver.rate(bundle).0 * u64::from(*bundles[bundle as usize].1.get(&resource).unwrap_or(&0));
            prop_assert!(active.iter().map(load).sum::<u64>() <= 4 * capacity);
        }
    }
}
