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

/// One level of the hierarchy. The members of the first level are ranks, and those of each further level are copies of
/// the level before it.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Level {
    /// The name by which `--set`, faults and reports refer to the level.
    pub name: String,
    /// How the members are joined. With `switch`, each has a link to a non-blocking switch. With `full`, every pair has
    /// a link. With `graph`, `links` lists them.
    pub topology: Topology,
    /// The width of each dimension of a mesh or torus. For a dragonfly it is the members of a router, the routers of a
    /// group, and the groups. Other topologies have as many members as the product.
    pub shape: Vec<u32>,
    /// The nominal rate of a link in one direction. A list gives one for each dimension.
    pub bandwidth: ByDimension<Bandwidth>,
    /// The share of `bandwidth` that traffic achieves. By default it is 1. NCCL makes its choices from the nominal
    /// rate.
    #[serde(default = "whole")]
    pub efficiency: f64,
    /// The time that a message takes to cross a link, or a list with one for each dimension. The way through a switch
    /// has two links.
    #[serde(default)]
    pub latency: ByDimension<Time>,
    /// The size of the unit that a link stores and forwards.
    pub flit: Option<Bytes>,
    /// What a link adds to its latency for a message of at least one `flit`. A smaller message pays in proportion.
    #[serde(default)]
    pub flit_time: Time,
    /// How many connections a member has to this level, such as the NICs of a node. Each port is joined to the same
    /// port of the other members, by its own copy of the topology. By default every rank has one.
    pub ports: Option<u32>,
    /// Which ranks of a member have the ports. By default a lone port lies at the centre of a mesh, and several lie
    /// symmetrically about it.
    pub port_ranks: Option<Vec<Rank>>,
    /// What the `hierarchical` algorithm runs on this level. By default it takes the one that a formula expects to be
    /// fastest, or a ring on irregular topologies.
    pub algorithm: Option<LevelAlgorithm>,
    /// With `edge`, a link leaves a mesh of dies by the side that faces its neighbour, and `ports` counts the links of
    /// one side. With `port`, the default, all links of a port leave from one rank.
    pub attach: Option<Attach>,
    /// Whether this level's links start at the switches of the level before, as a spine's do, and not at ranks. By
    /// default they do above a `switch` level that joins nodes.
    pub uplinks: Option<bool>,
    /// On a level with uplinks, it gives each rail leaf switches of its own. With `optimised` the spines join all
    /// rails, and with `only` they keep them apart.
    pub rails: Option<Rails>,
    /// How a connection chooses among the shortest paths. By default it is `fixed`.
    pub routing: Option<Routing>,
    /// With `ecmp`, the number of queue pairs that a connection is split over, each with its own hash. At most 128.
    pub paths: Option<NonZeroU32>,
    /// For a twisted torus: for each dimension, what its wrap-around link adds to the coordinates.
    #[serde(default)]
    pub twist: Vec<Vec<i32>>,
    /// The links from each router of a dragonfly to other groups. By default it is the fewest that reach all groups.
    pub global_links: Option<u32>,
    /// The number of ports of one switch. With it the level is built of whole switches, and all their ports are paid
    /// for.
    pub radix: Option<NonZeroU32>,
    /// The price of a switch port, in any currency.
    pub port_cost: Option<f64>,
    /// The price of a two-way link.
    pub link_cost: Option<f64>,
    /// What a link costs on top of `link_cost`, for each GB/s of its one-way rate.
    pub bandwidth_cost: Option<f64>,
    /// The energy that a bit takes to cross one link.
    pub energy: Option<BitEnergy>,
    /// The power that a two-way link draws all the time.
    pub link_power: Option<Power>,
    /// The power that a switch port draws all the time.
    pub port_power: Option<Power>,
    /// A rate that all traffic through a `switch` shares, as behind one PCIe uplink.
    pub shared_bandwidth: Option<Bandwidth>,
    /// Whether a `switch` between nodes can sum the data that passes through it, as with SHARP.
    #[serde(default)]
    pub reduces: bool,
    /// Narrower links inside a `switch`, such as those between a server's PCIe switches or sockets. At most 8 entries.
    #[serde(default)]
    pub bridges: Vec<Bridge>,
    /// The number of switches in a `graph`. They are numbered after its members.
    #[serde(default)]
    pub switches: u32,
    /// The links of a `graph`.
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

/// A narrow link inside a `switch` level.
#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Bridge {
    /// The members are taken in runs of this many, and each run has one link to all the others.
    pub members: NonZeroU32,
    /// The rate of that link.
    pub bandwidth: Bandwidth,
}

/// A two-way link of a `graph` level.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GraphLink {
    /// The numbers of its two ends.
    pub between: [u32; 2],
    /// Its rate in one direction. By default it is the level's.
    pub bandwidth: Option<Bandwidth>,
    /// Its latency. By default it is the level's.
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
