//! A level as a system file describes it.

use crate::Topology;
use collsim_terms::Rank;
use collsim_units::{Bandwidth, Bytes, Time};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Level {
    pub name: String,
    pub topology: Topology,
    /// The dimensions of a mesh or torus. The others take the product.
    pub shape: Vec<u32>,
    /// Nominal, for each link and direction.
    pub bandwidth: Bandwidth,
    /// The share of `bandwidth` that traffic achieves.
    #[serde(default = "whole")]
    pub efficiency: f64,
    /// Of each link.
    #[serde(default)]
    pub latency: Time,
    /// A link costs `flit_time` more for a message of at least `flit`, and in proportion for a smaller one.
    pub flit: Option<Bytes>,
    #[serde(default)]
    pub flit_time: Time,
    /// The links or NICs that a member has on this level. By default one for each rank.
    pub ports: Option<u32>,
    /// The ranks of a member that have them.
    pub port_ranks: Option<Vec<Rank>>,
    /// Whether the ports hang on the switch of the level before, and not on ranks.
    pub uplinks: Option<bool>,
    /// What all traffic through a `switch` shares.
    pub shared_bandwidth: Option<Bandwidth>,
    /// Whether a `switch` between nodes can sum what passes it (SHARP).
    #[serde(default)]
    pub reduces: bool,
    /// Narrower links inside a `switch`, as between the PCIe switches and sockets of a server.
    #[serde(default)]
    pub bridges: Vec<Bridge>,
    /// The switches of a `graph`, numbered after its members.
    #[serde(default)]
    pub switches: u32,
    #[serde(default)]
    pub links: Vec<GraphLink>,
}

fn whole() -> f64 {
    1.0
}

/// Each run of `members` members has one link of `bandwidth` to all others.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Bridge {
    pub members: std::num::NonZeroU32,
    pub bandwidth: Bandwidth,
}

/// A two-way link of a `graph` level. What it leaves out is the level's.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GraphLink {
    pub between: [u32; 2],
    pub bandwidth: Option<Bandwidth>,
    pub latency: Option<Time>,
}

impl Level {
    /// What a message of `size` pays on each link for its first flit.
    pub fn flit_delay(&self, size: Bytes) -> Time {
        self.flit.map_or(Time::ZERO, |flit| self.flit_time.scaled(size.min(flit).0 as f64 / flit.0 as f64))
    }
}

/// The most nearly equal `dimensions` factors of `count`, largest first.
pub fn squarest(count: u32, dimensions: usize) -> Vec<u32> {
    with_sides_from(1, count, dimensions).unwrap_or_else(|| vec![count])
}

/// Sides only grow, so that no shape is tried in two orders.
fn with_sides_from(least: u32, count: u32, dimensions: usize) -> Option<Vec<u32>> {
    if dimensions <= 1 {
        return Some(vec![count]);
    }
    let small = (least..=count).take_while(|&side| u64::from(side).saturating_pow(dimensions as u32) <= count.into());
    let shape = |side: u32| Some([with_sides_from(side, count / side, dimensions - 1)?, vec![side]].concat());
    small.filter(|&side| count.is_multiple_of(side)).filter_map(shape).min()
}
