//! Which ranks a survey looks at: all, or for a very large job the members that are faulty and a sample of the others.

use std::collections::BTreeSet;

use collsim_base::{Error, Rank, Result};
use collsim_collectives::schedule::Growth;
use collsim_machine::{Fabric, Link, Routing, System, Topology};
use rustc_hash::FxHashSet;

use super::survey::Survey;
use crate::Options;
use crate::lower::tally;
use crate::plan::Placed;
use crate::tally::Tally;

/// The ranks that are looked at where members are alike but for faults, and where chance makes them differ.
const FEW_SENDERS: Rank = 1 << 13;
const MANY_SENDERS: Rank = 1 << 17;
const MOST_FAULTS: usize = 256;
/// Of an all-to-all: the connections that are routed, and the links on their routes.
const MOST_CONNECTIONS: f64 = 9e6;
const MOST_HOPS: f64 = 1e9;
/// Beyond so many, one node is routed for all that are alike.
const FEW_CONNECTIONS: f64 = 1e5;
/// Beyond so many on a grid, a sample of the connections is routed.
const FEW_HOPS: f64 = 3e7;

type Advance<'a> = &'a (dyn Fn(f64) + Sync);

pub(super) fn survey(
    system: &System,
    job: &Placed,
    growth: Growth,
    options: &Options,
    advance: Advance,
) -> Result<Survey> {
    let (fabric, ranks) = (system.fabric(), job.plan.schedule.call.ranks);
    let (all, outer) = (|| Vec::from_iter(0..ranks), &fabric.tiers()[usize::from(fabric.tiers().len() > 1)..]);
    // Only there does a link carry nothing but what its own member sends.
    let is_switched = outer.iter().all(|tier| tier.level.topology == Topology::Switch);
    let is_orderly = job.places.is_none_or(<[Rank]>::is_sorted);
    let too_large = || {
        Error::too_large(format!(
            "{ranks} ranks are too many to estimate this call on, unless every level is a `switch`"
        ))
        .with_hint("reduce the ranks, or route with `fixed`")
    };
    if growth == Growth::Exchange {
        let Tally { connections, hops, .. } = tally(fabric, job);
        let is_spread = fabric.tiers().iter().any(|tier| tier.level.routing.is_some_and(|it| it != Routing::Fixed));
        let are_nodes_alike = job.places.is_none() && !fabric.has_faults() && !fabric.hashes();
        let most = if are_nodes_alike { FEW_CONNECTIONS } else { MOST_CONNECTIONS / 2.0 };
        return match is_switched {
            true if connections > most && job.plan.schedule.matrix.is_none() => {
                of_exchange(system, job, options, advance)
            }
            false if connections > 2.0 * MOST_CONNECTIONS || hops * if is_spread { 20.0 } else { 1.0 } > MOST_HOPS => {
                Err(too_large())
            }
            false if job.plan.schedule.matrix.is_none() && !job.plan.is_nccl() => {
                // A stride that shares no factor with the ranks meets all distances along each dimension alike.
                let is_coprime = |&stride: &usize| {
                    !(2..=stride).any(|it| stride.is_multiple_of(it) && (ranks as usize).is_multiple_of(it))
                };
                let stride = ((hops / FEW_HOPS).ceil().max(1.0) as usize..).find(is_coprime).unwrap_or(1);
                Survey::of_sample(fabric, job, (&all(), stride), options, advance)
            }
            _ => Survey::of(fabric, job, &all(), options, advance),
        };
    }
    let stays_near = growth != Growth::Tree && is_orderly && outer.iter().all(|tier| tier.has_closed_form());
    let is_alike = fabric.tiers().len() <= 2 || (is_orderly && !fabric.hashes());
    match if is_alike && (is_switched || stays_near) { FEW_SENDERS } else { MANY_SENDERS } {
        most if ranks <= most => Survey::of(fabric, job, &all(), options, advance),
        most if is_switched || stays_near => of_members(fabric, job, most, options, advance),
        _ => Err(too_large()),
    }
}

/// The first rank of the member that a link leaves, if it leaves one.
pub(super) fn owner(fabric: &Fabric, link: Link) -> Option<Rank> {
    let tier = &fabric.tiers()[link.level as usize];
    let member = if link.level == 0 && link.from == link.to { 0 } else { link.from };
    (member < tier.members).then(|| link.group * tier.group_ranks() + member * tier.member_ranks)
}

/// Of whole members, with about `most` ranks in all. It keeps the links that leave those.
fn of_members(fabric: &Fabric, job: &Placed, most: Rank, options: &Options, advance: Advance) -> Result<Survey> {
    let (tiers, ranks) = (fabric.tiers(), job.plan.schedule.call.ranks);
    let highest = tiers.iter().rposition(|tier| tier.member_ranks <= most).unwrap_or(0);
    let member = |level: usize, device: Rank| (level, device / tiers[level].member_ranks);
    let count = (most / tiers[highest].member_ranks).max(2);
    let evenly = (0..count)
        .filter_map(|index| job.device((u64::from(ranks - 1) * u64::from(index) / u64::from(count - 1)) as Rank));
    let faulty = fabric.faulty_members().into_iter().take(MOST_FAULTS);
    let faulty = faulty.map(|(level, device)| member(level.max(1).min(highest), device));
    let probed = FxHashSet::from_iter(evenly.map(|device| member(highest, device)).chain(faulty));
    let is_probed = |level: usize, device: Rank| (level..=highest).any(|level| probed.contains(&member(level, device)));
    let senders =
        Vec::from_iter((0..).zip(job.devices()).filter(|&(_, device)| is_probed(0, device)).map(|(rank, _)| rank));
    let mut survey = Survey::of(fabric, job, &senders, options, advance)?;
    survey.loads.retain(|&link, _| owner(fabric, link).is_some_and(|device| is_probed(link.level as usize, device)));
    Ok(survey)
}

/// In an all-to-all every node sends alike, so one node's fixed routes show the loads of all links above it.
fn of_exchange(system: &System, job: &Placed, options: &Options, advance: Advance) -> Result<Survey> {
    let (fabric, ranks, tiers) = (system.fabric(), job.plan.schedule.call.ranks, system.fabric().tiers());
    let (fixed, node) = (fabric.with_fixed_routes(), tiers.get(1).map_or(1, |tier| tier.member_ranks));
    let most = (MOST_CONNECTIONS / f64::from(ranks) / f64::from(node)).clamp(3.0, MOST_FAULTS as f64) as usize;
    let used = BTreeSet::from_iter(job.devices().map(|device| device / node));
    let faulty = fabric.faulty_members().into_iter().filter_map(|(level, device)| {
        let size = tiers[level].member_ranks.max(node);
        used.range(device / size * size / node..(device / size + 1) * size / node).next().copied()
    });
    let mut seen = BTreeSet::new();
    let nodes =
        Vec::from_iter(used.first().copied().into_iter().chain(faulty).filter(|&it| seen.insert(it)).take(most));
    let mut all = Survey::default();
    for &probe in &nodes {
        let senders = Vec::from_iter((0..).zip(job.devices()).filter(|it| it.1 / node == probe).map(|(rank, _)| rank));
        let own = Survey::of(&fixed, job, &senders, options, &|share| advance(share / nodes.len() as f64))?;
        all.add_totals(&own);
        for (level, tier) in tiers.iter().enumerate() {
            let size = tier.member_ranks.max(node);
            let is_near = |device: Rank| device / size == probe * node / size;
            let weight = job.devices().filter(|&device| is_near(device)).count() as f64 / senders.len() as f64;
            let is_own = |link: Link| link.level as usize == level && owner(fabric, link).is_some_and(is_near);
            let mut loads = Vec::from_iter(
                own.loads.iter().filter(|it| is_own(*it.0)).map(|(&link, bytes)| (link, bytes * weight)),
            );
            loads.sort_unstable_by_key(|it| it.0);
            let connection = own.bytes_sent / own.senders / f64::from(ranks);
            all.loads.extend(as_routed(fabric, level, loads, connection));
        }
    }
    Ok(all)
}

/// What a member's `loads` under fixed routes become under the routing of `level`, given the bytes of one `connection`.
fn as_routed(fabric: &Fabric, level: usize, loads: Vec<(Link, f64)>, connection: f64) -> Vec<(Link, f64)> {
    let (tier, (routing, queue_pairs)) = (&fabric.tiers()[level], fabric.routing_up_to(level));
    let has_choice = tier.switches_below().is_some() || (tier.level.routing.is_some() && tier.member_ranks == 1);
    let Some(&(first, _)) = loads.first().filter(|_| has_choice && routing != Routing::Fixed) else { return loads };
    let planes = (0..tier.planes()).map(|plane| Link { plane, ..first });
    let weights = planes.filter_map(|link| {
        fabric.bandwidth(link).map(|rate| (link, if routing == Routing::Adaptive { rate.gb_s() } else { 1.0 }))
    });
    let (weights, bytes) = (Vec::from_iter(weights), loads.iter().map(|it| it.1).sum::<f64>());
    let total: f64 = weights.iter().map(|it| it.1).sum();
    let mut loads = Vec::from_iter(weights.into_iter().map(|(link, weight)| (link, bytes * weight / total)));
    if let Some((_, bytes)) = loads.first_mut().filter(|_| routing == Routing::Ecmp) {
        // The fullest of many bins (Raab and Steger, 1998).
        let bins = 2.0 * f64::from(fabric.ranks() / tier.member_ranks) * f64::from(tier.planes());
        *bytes += (2.0 * bins.ln() * *bytes * connection / f64::from(queue_pairs)).sqrt();
    }
    loads
}
