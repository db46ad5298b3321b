//! The critical path in the system's terms.

use std::collections::BTreeMap;

use collsim_base::{Bandwidth, Result, Time};
use collsim_engine::{Activity, Stretch};
use collsim_machine::{Cost, LevelCost, Link, Router};

use crate::lower::{Legend, Lowered, Paid, Pipe, Transport, latencies};
use crate::share::{apportion, part_of};
use crate::{Cause, Part, Share};

/// A kind of share, and its weight within a stretch.
type Piece = ((Part, Cause, Option<Link>), f64);

pub(crate) fn shares(lowered: &Lowered, legend: &Legend, path: &[Stretch]) -> Result<Vec<Share>> {
    let (mut router, mut totals) = (Router::new(lowered.routes.fabric), BTreeMap::<_, Time>::new());
    for stretch in path {
        let pieces = match stretch.activity {
            Activity::Pause { tag, .. } => match lowered.bill.paid(tag) {
                Paid::Costs(costs) => {
                    costs.iter().map(|&(cost, time)| ((part_of(cost), Cause::Cost(cost), None), time.us())).collect()
                }
                Paid::Kernel(kernel) => vec![((Part::Compute, Cause::Kernel(kernel), None), 1.0)],
            },
            Activity::Latency(connection) if let Some(&call) = legend.calls.get(&connection) => {
                vec![((Part::Latency, Cause::Call(call), None), 1.0)]
            }
            Activity::Transfer { connection, .. } if let Some(&call) = legend.calls.get(&connection) => {
                vec![((Part::Transfer, Cause::Call(call), None), 1.0)]
            }
            Activity::Latency(connection) => {
                let pipe = &lowered.pipes[connection as usize];
                let job = &lowered.jobs[pipe.job as usize];
                let transport = Transport::of(lowered.routes.fabric, job, pipe);
                let latencies = latencies(lowered.routes.fabric, &transport, pipe, pipe.route(&mut router, job)?);
                latencies.map(|(cost, link, time)| ((Part::Latency, Cause::Cost(cost), link), time.us())).collect()
            }
            Activity::Transfer { connection, rate, bottleneck } => {
                let shared = bottleneck.map(|resource| lowered.routes.resources.links[resource as usize].0);
                transfer(lowered, &mut router, &lowered.pipes[connection as usize], rate, shared)?
            }
        };
        for ((part, cause, link), time) in apportion(stretch.time, pieces) {
            *totals.entry((stretch.phase, part, cause, link)).or_default() += time;
        }
    }
    let share = |((phase, part, cause, link), time)| Share {
        part,
        phase: lowered.phases[usize::from(phase)],
        cause,
        link,
        time,
    };
    Ok(totals.into_iter().map(share).collect())
}

/// Time at `rate`, which the `shared` link may have held below the rate of the pipe alone.
fn transfer(
    lowered: &Lowered,
    router: &mut Router,
    pipe: &Pipe,
    rate: Bandwidth,
    shared: Option<Link>,
) -> Result<Vec<Piece>> {
    let (network, job) = (&lowered.routes, &lowered.jobs[pipe.job as usize]);
    let cost_of = |link: Link| {
        let level = link.level as usize;
        match network.fabric.tiers()[level].bridge_at(link.from) {
            Some((kind, ..)) => Cost::Bridge(level, kind),
            None if link.from == link.to => Cost::Level(level, LevelCost::SharedBandwidth),
            None => Cost::Level(level, LevelCost::Bandwidth),
        }
    };
    let links = pipe
        .route(router, job)?
        .shares()
        .map(|(link, share)| (network.fabric.capacity(link).scaled(1.0 / share), cost_of(link), Some(link)));
    let sender = Transport::of(network.fabric, job, pipe).limit.map(|(rate, cost)| (rate, cost, None));
    let Some((alone, cost, link)) = links.chain(sender).min_by_key(|&(rate, ..)| rate) else { return Ok(Vec::new()) };
    let (cost, link) = shared.map_or((cost, link), |link| (cost_of(link), Some(link)));

    let unshared = (rate.gb_s() / alone.gb_s()).min(1.0);
    Ok(vec![
        ((Part::Transfer, Cause::Cost(cost), link), unshared),
        ((Part::Contention, Cause::Cost(cost), link), 1.0 - unshared),
    ])
}
