use collsim_units::Bandwidth;
use proptest::collection::{btree_set, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::{Connection, ProgramBuilder};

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
                // A route can be left with no resource that is ever full; the engine does not ask about those.
                let (rate, _) = solver.rate(flow);
                rates[flow as usize] = Some(if rate == u64::MAX { alone(&capacities, &flows[flow as usize]) } else { rate });
            }
            let active: Vec<_> = flows.iter().zip(rates).filter_map(|(f, rate)| rate.map(|_| f.clone())).collect();
            prop_assert_eq!(rates.into_iter().flatten().collect::<Vec<_>>(), full_solve(&capacities, &active));
        }
    }
}
