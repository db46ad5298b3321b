//! What `hierarchical` runs along an axis. The times in here only steer that choice.

use collsim_base::Bytes;

use crate::schedule::{Hierarchy, Join, LevelAlgorithm, LevelAxis};

/// On a wider axis, `direct` has too many connections for what it could gain.
const WIDEST_DIRECT: u32 = 64;
/// An algorithm with more peers must promise to be faster by this factor.
const MARGIN: f64 = 1.005;

/// The one that its level names, or else the fastest for a buffer of `size`.
pub(super) fn algorithm_along(layout: &Hierarchy, axis: LevelAxis, size: Bytes) -> LevelAlgorithm {
    let (named, width) = (layout.tiers[axis.level].algorithm, axis.width);
    let (None, Some((join, rate, latency))) = (named, layout.links_along(axis)) else {
        return named.unwrap_or(LevelAlgorithm::Ring);
    };
    // The inner axes have left each rank a share, and a block is one member's part of that.
    let block = rate.time_for(size).seconds() / f64::from(axis.stride) / f64::from(width);
    let step = |messages: u32, hops: u32, blocks: f64| {
        f64::from(messages) * layout.overhead.seconds() + f64::from(hops) * latency.seconds() + blocks * block
    };
    let exchange = |(factor, span): (u32, u32)| {
        let (peers, each, wraps) = (factor - 1, f64::from(span), !axis.has_ends && factor * span == width);
        let across_the_middle = f64::from(factor / 2) * f64::from(factor.div_ceil(2)) * each * each;
        match join {
            Join::AllOthers => step(peers, 1, each),
            Join::Switch => step(peers, 1, f64::from(peers) * each),
            Join::Neighbours if wraps && factor > 2 => step(peers, width / 2, across_the_middle / 2.0),
            Join::Neighbours => step(peers, peers * span, across_the_middle),
        }
    };
    let by_factors = |factors: &[u32]| spans(factors, width).map(exchange).sum::<f64>();
    let rivals = [
        Some((LevelAlgorithm::HalvingDoubling, by_factors(&prime_factors(width)))),
        (width <= WIDEST_DIRECT || join == Join::AllOthers).then(|| (LevelAlgorithm::Direct, by_factors(&[width]))),
    ];
    let ring = f64::from(width - 1) * step(1, 1 + u32::from(axis.has_ends && width > 2), 1.0);
    let better = |best: (_, f64), rival: (_, f64)| if MARGIN * rival.1 < best.1 { rival } else { best };
    rivals.into_iter().flatten().fold((LevelAlgorithm::Ring, ring), better).0
}

/// For each step of an exchange among so many `members`: its factor, and the distance between its peers.
pub(super) fn spans(factors: &[u32], members: u32) -> impl Iterator<Item = (u32, u32)> {
    factors.iter().scan(members, |span, &factor| {
        *span /= factor;
        Some((factor, *span))
    })
}

/// The least first.
pub(super) fn prime_factors(mut number: u32) -> Vec<u32> {
    let mut factors = Vec::new();
    while number > 1 {
        factors.push((2..=number.isqrt()).find(|&it| number.is_multiple_of(it)).unwrap_or(number));
        number /= factors[factors.len() - 1];
    }
    factors
}
