//! A level as a system file describes it.

use std::fmt::Debug;
use std::num::NonZeroU32;

use collsim_base::{Bandwidth, BitEnergy, Bytes, Power, Rank, Time, read_by_name};
use collsim_collectives::schedule::LevelAlgorithm;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumMessage, IntoStaticStr, VariantArray};

use crate::fabric::ByDimension;

pub(crate) const MAX_BRIDGES: usize = 8;

/// How the members of one level are linked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Topology {
    Ring,
    Mesh,
    Torus,
    Switch,
    Full,
    Dragonfly,
    Graph,
}

read_by_name!(Topology as "topology");

impl Topology {
    /// Whether the dimensions of the level's shape matter, and not only their product.
    pub fn is_grid(self) -> bool {
        matches!(self, Self::Mesh | Self::Torus)
    }
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Level {
    pub name: String,
    pub topology: Topology,
    /// The dimensions of a mesh or torus; of a dragonfly, members a router, routers a group and groups. The others take
    /// the product.
    pub shape: Vec<u32>,
    /// Nominal, for each link and direction.
    pub bandwidth: ByDimension<Bandwidth>,
    /// The share of `bandwidth` that traffic achieves.
    #[serde(default = "whole")]
    pub efficiency: f64,
    /// Of each link.
    #[serde(default)]
    pub latency: ByDimension<Time>,
    /// A link costs `flit_time` more for a message of at least `flit`, and in proportion for a smaller one.
    pub flit: Option<Bytes>,
    #[serde(default)]
    pub flit_time: Time,
    /// The links or NICs that a member has on this level. By default one for each rank.
    pub ports: Option<u32>,
    /// The ranks of a member that have them.
    pub port_ranks: Option<Vec<Rank>>,
    /// What `hierarchical` runs on this level. By default, what suits its topology.
    pub algorithm: Option<LevelAlgorithm>,
    /// Where on a member its links leave.
    pub attach: Option<Attach>,
    /// Whether the ports hang on the switch of the level before, and not on ranks.
    pub uplinks: Option<bool>,
    /// With uplinks: each port of the level before has switches of its own, which this level joins or keeps apart.
    pub rails: Option<Rails>,
    /// How a connection uses the shortest paths; `fixed` by default.
    pub routing: Option<Routing>,
    /// With `ecmp`, the queue pairs that a connection is split evenly over.
    pub paths: Option<NonZeroU32>,
    /// On a torus, what each dimension's wrap-around adds to the coordinates.
    #[serde(default)]
    pub twist: Vec<Vec<i32>>,
    /// Of each router of a dragonfly.
    pub global_links: Option<u32>,
    /// The ports of a switch.
    pub radix: Option<NonZeroU32>,
    /// Of a switch port, in any currency.
    pub port_cost: Option<f64>,
    /// Of a two-way link.
    pub link_cost: Option<f64>,
    /// What a link costs on top of that, for each GB/s of its one-way rate.
    pub bandwidth_cost: Option<f64>,
    /// For each link that a bit crosses.
    pub energy: Option<BitEnergy>,
    /// What a two-way link draws all the time.
    pub link_power: Option<Power>,
    /// What a switch port draws all the time.
    pub port_power: Option<Power>,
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Routing {
    /// One path a pair.
    #[default]
    Fixed,
    /// Each queue pair hashes onto one.
    Ecmp,
    /// Evenly over all.
    Spray,
    /// In proportion to what they can carry.
    Adaptive,
    /// Evenly through all other groups of a dragonfly.
    Valiant,
}

read_by_name!(Routing as "routing");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Rails {
    /// Each switch of the level joins all rails.
    #[strum(to_string = "optimised", serialize = "optimized")]
    Optimised,
    /// Each serves one rail.
    Only,
}

read_by_name!(Rails as "kind of rails");

fn whole() -> f64 {
    1.0
}

/// Each run of `members` members has one link of `bandwidth` to all others.
#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Bridge {
    pub members: NonZeroU32,
    pub bandwidth: Bandwidth,
}

/// A two-way link of a `graph` level. What it leaves out is the level's.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GraphLink {
    pub between: [u32; 2],
    pub bandwidth: Option<Bandwidth>,
    pub latency: Option<Time>,
}

impl Level {
    /// Its ports and their links, on one plain switch of so many `members`.
    #[must_use]
    pub fn as_switch(&self, members: u32, latency: Time) -> Self {
        let mut plain = self.clone();
        (plain.topology, plain.shape) = (Topology::Switch, vec![members]);
        (plain.bandwidth, plain.latency) = (ByDimension::One(self.bandwidth.least()), ByDimension::One(latency));
        (plain.twist, plain.global_links, plain.bridges, plain.switches, plain.links) = Default::default();
        (plain.rails, plain.routing, plain.paths, plain.radix, plain.shared_bandwidth) = Default::default();
        Self { reduces: false, ..plain }
    }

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Attach {
    /// All links of a port leave from its one rank, as they do without this key.
    Port,
    /// A link leaves by the side that faces its neighbour, and `ports` counts the links of one side.
    Edge,
}
