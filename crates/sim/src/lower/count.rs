//! Counting what a call would be lowered to, from a few of its ranks.

use collsim_base::Rank;
use collsim_collectives::schedule::{Lane, Step};
use collsim_machine::{Fabric, Router, Topology};
use rustc_hash::FxHashMap;

use super::Pipe;
use crate::plan::Placed;
use crate::tally::Tally;

/// Routes whose lengths stand for all of a rank's.
const ROUTES_MEASURED: usize = 8;
/// So few ranks cannot pass a limit by the length of their routes.
const FEW_RANKS: Rank = 128;

/// The least of the ranks looked at counts, so that an odd one refuses nothing; the count is checked again as the
/// program is built.
pub(crate) fn tally(fabric: &Fabric, job: &Placed) -> Tally {
    *job.tally.get_or_init(|| count(fabric, job))
}

fn count(fabric: &Fabric, job: &Placed) -> Tally {
    let ranks = job.plan.schedule.call.ranks;
    let [a, b] = [ranks / 3, ranks - 1].map(|rank| of_rank(fabric, job, rank));
    let all = |part: fn(&Tally) -> f64| f64::from(ranks) * part(&a).min(part(&b));
    let (connections, steps) = (all(|it| it.connections), all(|it| it.steps));
    Tally {
        rounds: a.rounds.min(b.rounds),
        connections,
        steps,
        flows: all(|it| it.flows),
        hops: all(|it| it.hops),
        ..a
    }
}

fn of_rank(fabric: &Fabric, job: &Placed, rank: Rank) -> Tally {
    let (lanes, mut work, mut peers) = (job.plan.schedule.lanes(rank), Tally::default(), FxHashMap::default());
    for (step, runs) in lanes.iter().flat_map(Lane::counted_steps) {
        work.steps += 1.0;
        work.rounds += if matches!(step, Step::Flush) { runs as f64 } else { 0.0 };
        if let Step::Start { to, .. } = step {
            work.flows += runs as f64;
            peers.insert((to.rank, to.channel), *to);
        }
    }
    // Spread routes on a fat tree merge again, and a way round a dead link would take a search.
    let has_long_routes =
        fabric.tiers().iter().any(|it| ![Topology::Switch, Topology::Full].contains(&it.level.topology));
    if has_long_routes && job.plan.schedule.call.ranks > FEW_RANKS && peers.len() > ROUTES_MEASURED {
        let mut router = Router::new(fabric);
        let sample = peers.values().filter(|peer| peer.rank < job.plan.schedule.actors()).take(ROUTES_MEASURED);
        let length = |&peer| Pipe::new(0, rank, peer).route(&mut router, job).map_or(0, |route| route.shares().count());
        work.hops = (sample.map(length).sum::<usize>() * peers.len() / ROUTES_MEASURED) as f64;
    }
    Tally { connections: peers.len().max(lanes.len()) as f64, ..work }
}
