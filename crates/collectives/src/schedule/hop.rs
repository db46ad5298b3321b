//! The machine as the algorithms that search it see it.

use collsim_base::{Bandwidth, Rank, Time};

/// A way from one rank to another.
#[derive(Clone, Debug)]
pub struct Hop {
    pub from: Rank,
    pub to: Rank,
    /// Tells the parallel ways of a pair apart. They count from 0.
    pub channel: u32,
    pub latency: Time,
    /// Numbered from 0. Hops through a switch have links in common.
    pub links: Vec<(usize, Bandwidth)>,
    /// Whether it passes no third rank.
    pub is_direct: bool,
}
