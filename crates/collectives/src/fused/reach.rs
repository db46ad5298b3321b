//! How many domains and ranks a token goes to, on average.

use collsim_base::{Gate, Gating, Rank};

#[derive(Clone, Copy, Debug)]
pub(super) struct Reach {
    pub domains: f64,
    pub ranks: f64,
}

impl Reach {
    pub fn of(gating: &Gating, ranks: Rank, domains: u32) -> Self {
        let (top_k, allowed) = (gating.top_k.get(), gating.max_nodes.map_or(domains, |most| most.get().min(domains)));
        let ranks_in_domain = f64::from(ranks) / f64::from(domains);
        if gating.gate == Gate::RoundRobin {
            let reached = f64::from(allowed.min(top_k));
            return Self { domains: reached, ranks: (reached * ranks_in_domain).min(top_k.into()) };
        }
        // Experts are drawn best first. Once `allowed` domains have been seen, those of all others are passed over.
        let (of_rank, side) = (f64::from(gating.experts.get()) / f64::from(ranks), top_k as usize + 1);
        let (of_domain, mut chances) = (of_rank * ranks_in_domain, vec![0.0; side * side]);
        chances[0] = 1.0;
        for drawn in 0..top_k {
            let mut next = vec![0.0; side * side];
            for (state, chance) in chances.into_iter().enumerate().filter(|&(_, chance)| chance > 0.0) {
                let [seen_domains, seen_ranks] = [state / side, state % side].map(|count| count as f64);
                let is_open = seen_domains < allowed.into();
                let ways = [
                    (0, seen_ranks * of_rank - f64::from(drawn)),
                    (1, seen_domains * of_domain - seen_ranks * of_rank),
                    (side + 1, if is_open { (f64::from(domains) - seen_domains) * of_domain } else { 0.0 }),
                ]
                .map(|(step, experts)| (step, experts.max(0.0)));
                let all = ways.iter().map(|way| way.1).sum::<f64>().max(f64::MIN_POSITIVE);
                ways.into_iter().for_each(|(step, experts)| next[state + step] += chance * experts / all);
            }
            chances = next;
        }
        let mean = |count: fn(usize, usize) -> usize| {
            chances.iter().enumerate().map(|(state, chance)| chance * count(state, side) as f64).sum()
        };
        Self { domains: mean(|state, side| state / side), ranks: mean(|state, side| state % side) }
    }
}
