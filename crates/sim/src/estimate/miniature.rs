//! A small job that is placed like a large one, on links that are as busy.

use std::collections::BTreeMap;

use collsim_base::{Rank, Result};
use collsim_collectives::nccl::tree_height;
use collsim_collectives::schedule::Growth;
use collsim_machine::{Fabric, Level, Link, Rails, Routing, System, Tier};

use super::probes::owner;
use super::survey::{Kind, Pressure, Survey, kind};
use crate::plan::Placed;
use crate::plan::layout::node_sizes;

/// So many take some tenths of a second.
pub(crate) const MINIATURE_RANKS: Rank = 128;
/// A link whose rate would change by less is left alone, so that the run may still fold.
const NEGLIGIBLE: f64 = 0.002;
/// Likewise, the busiest link is treated as the others are unless it needs less than this share of their rate.
const ALIKE: f64 = 0.98;

/// A few members of each level, without faults and with uplinks in proportion; and the devices there, in the order that
/// `job` has them in.
pub(super) fn of(system: &System, job: &Placed, growth: Growth) -> Result<(System, Vec<Rank>)> {
    let (fabric, tiers) = (system.fabric(), system.fabric().tiers());
    let devices = Vec::from_iter(job.devices());
    let mut sorted = devices.clone();
    sorted.sort_unstable();
    // For each level, the most members of one group that the job is on.
    let widths = Vec::from_iter(tiers.iter().map(|tier| {
        let groups = sorted.chunk_by(|a, b| a / tier.group_ranks() == b / tier.group_ranks());
        groups
            .map(|group| group.chunk_by(|a, b| a / tier.member_ranks == b / tier.member_ranks).count() as u32)
            .max()
            .unwrap_or(1)
    }));
    let kept = shrunk(&widths, job.plan.is_nccl());
    let mut moved = BTreeMap::new();
    choose(fabric, &kept, &sorted, 0, &mut moved);
    let mut small = Vec::from_iter(devices.iter().filter_map(|device| moved.get(device).copied()));
    if job.plan.is_nccl() {
        // NCCL is held to its smallest node.
        let fewest = node_sizes(fabric, &sorted).into_iter().min().unwrap_or(0);
        let (node, last) = (tiers[0].members, small[small.len() - 1]);
        small.retain(|device| device / node != last / node || device % node < fewest);
    }

    let (mut share, mut below) = (1.0, 1);
    let edit = |(level, (tier, own)): (usize, (&Tier, &mut Level))| {
        let mut planes = tier.planes();
        if tier.switches_below().is_some() {
            let rails = if tier.level.rails.is_some() { below } else { 1 };
            planes = rails * (f64::from(planes) * share / f64::from(rails)).round().max(1.0) as u32;
            own.ports = Some(planes);
        } else {
            share = 1.0;
        }
        share *= f64::from(kept[level]) / f64::from(widths[level]);
        below = if tier.level.rails == Some(Rails::Optimised) { planes / below } else { planes };
        // Routes must not dodge the links that stand for busy ones, and hashing an all-to-all takes minutes.
        let routing = tier.level.routing;
        let is_sprayed =
            routing == Some(Routing::Adaptive) || (routing == Some(Routing::Ecmp) && growth == Growth::Exchange);
        own.routing = if is_sprayed { Some(Routing::Spray) } else { routing };
    };
    Ok((system.rebuilt(|levels| tiers.iter().zip(levels).enumerate().for_each(edit))?, small))
}

/// How many members to keep of each level. Every level that the job spans keeps two, and NCCL its whole nodes.
fn shrunk(widths: &[u32], keeps_nodes: bool) -> Vec<u32> {
    let mut kept = Vec::from_iter(widths.iter().map(|&width| width.min(2)));
    if keeps_nodes || (widths.len() > 1 && widths[0] <= 16) {
        kept[0] = widths[0];
    }
    let ranks = MINIATURE_RANKS.max(4 * kept[0]);
    for level in (0..widths.len()).cycle().take(widths.len() * ranks.ilog2() as usize) {
        let room = ranks / (kept.iter().product::<u32>() / kept[level]);
        kept[level] = (2 * kept[level]).min(widths[level]).min(room).max(kept[level]);
    }
    kept
}

/// Moves the first members of a group's `devices` to the first places from `start` on.
fn choose(fabric: &Fabric, kept: &[u32], devices: &[Rank], start: Rank, moved: &mut BTreeMap<Rank, Rank>) {
    let Some((&count, inner)) = kept.split_last() else {
        moved.insert(devices[0], start);
        return;
    };
    let size = fabric.tiers()[inner.len()].member_ranks;
    for (member, place) in devices.chunk_by(|a, b| a / size == b / size).zip(0..count) {
        choose(fabric, inner, member, start + place * size, moved);
    }
}

/// The factors on the rates of a miniature's links under which they are as busy as the large job's, on average and at
/// worst. The large job takes `ratio` times as long.
pub(super) fn factors(
    fabric: &Fabric,
    small: &Survey,
    large: &BTreeMap<Kind, Pressure>,
    ratio: f64,
    [own_height, height]: [impl Fn(Link) -> u32; 2],
) -> Vec<(Link, f64)> {
    let (own, mut seconds) = (small.pressures(fabric), BTreeMap::<Link, f64>::new());
    for (&link, bytes) in small.loads.iter().filter(|it| *it.1 > 0.0) {
        let both_ways = seconds.entry(link.min(link.reversed())).or_default();
        *both_ways = both_ways.max(ratio * bytes / fabric.sound_bandwidth(link).bytes_per_second() as f64);
    }
    let mut factors = Vec::new();
    for (of_kind, large) in large {
        let Some(own) = own.get(of_kind) else { continue };
        let links = seconds.iter().filter(|(link, _)| kind(**link) == *of_kind);
        let busiest = Vec::from_iter(links.clone().filter(|it| *it.1 >= 0.99 * ratio * own.worst).map(|it| it.0));
        // What a slow link costs depends on its height in a tree and on its NIC. The first and last members are unusual.
        let (height, from_the_middle) = (height(large.busiest), busiest[busiest.len() / 2..].iter().chain(&busiest));
        let worst = from_the_middle
            .min_by_key(|link| (own_height(***link).abs_diff(height), link.plane != large.busiest.plane))
            .copied();
        let factor = |(link, seconds): (&Link, &f64)| match (seconds / large.worst, ratio * own.mean / large.mean) {
            (to_worst, to_mean) if worst == Some(link) && to_worst < ALIKE * to_mean => (*link, to_worst),
            (to_worst, to_mean) => (*link, to_worst.max(to_mean)),
        };
        factors.extend(links.map(factor).filter(|(_, factor)| (factor - 1.0).abs() > NEGLIGIBLE));
    }
    factors
}

/// For a link that leaves a member, the greatest height in NCCL's trees of the job's nodes there; without trees, 0.
pub(super) fn heights<'a>(fabric: &'a Fabric, job: &Placed, growth: Growth) -> impl Fn(Link) -> u32 + use<'a> {
    let mut nodes = Vec::from_iter(job.devices().take_while(|_| growth == Growth::Tree));
    nodes.dedup_by_key(|device| *device / fabric.tiers()[0].members);
    move |link| {
        let size = fabric.tiers()[link.level as usize].member_ranks;
        let member = owner(fabric, link.min(link.reversed())).map(|first| first / size);
        let there = nodes.iter().zip(0..).filter(|(device, _)| Some(*device / size) == member);
        there.map(|(_, node)| tree_height(nodes.len() as u32, node)).max().unwrap_or(0)
    }
}
