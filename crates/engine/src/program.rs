//! The engine's input: lanes, the connections between them, and the resources that those cross.

use std::ops::Range;

use collsim_base::{Bandwidth, Time};
use rustc_hash::FxHashMap;

use crate::code::Instruction;
use crate::{BarrierId, ConnectionId, LaneId, ResourceId, SpreadId};

/// One end of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Port {
    Out(ConnectionId),
    In(ConnectionId),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Delivery {
    /// A message holds its sender until its last byte has left, and arrives one latency later.
    #[default]
    Whole,
    /// As `Whole`, but the receiver may go on when the first byte arrives.
    Streamed,
    /// As `Whole`, but another agent does the sending, so the sender is not held.
    Offloaded,
}

/// How a connection carries its messages, one at a time and in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Connection {
    pub latency: Time,
    /// The rate that it never exceeds, even alone.
    pub limit: Bandwidth,
    /// How many messages may be sent and not yet received. A freed slot takes one latency to become known.
    pub slots: Option<std::num::NonZeroU16>,
    pub delivery: Delivery,
}

impl Default for Connection {
    fn default() -> Self {
        Self { latency: Time::ZERO, limit: Bandwidth::UNLIMITED, slots: None, delivery: Delivery::Whole }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct LaneEntry {
    /// Its first op.
    pub code: u32,
    pub ports: Range<u32>,
    pub barrier: BarrierId,
}

#[derive(Clone, Debug)]
pub(crate) struct Wire {
    pub connection: Connection,
    pub sender: LaneId,
    pub receiver: LaneId,
    pub hops: Range<u32>,
}

/// A resource on a route, of which a flow takes `weight` over [`Program::whole`] times its rate: less where it is spread
/// over many paths, and more where it stands for its class in a folded program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Crossing {
    pub resource: ResourceId,
    pub weight: u32,
}

pub(crate) fn slice<'a, T>(items: &'a [T], range: &Range<u32>) -> &'a [T] {
    &items[range.start as usize..range.end as usize]
}

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub(crate) ops: Vec<Instruction>,
    /// The flows that each code sends, by its first op.
    pub(crate) code_flows: FxHashMap<u32, u64>,
    pub(crate) lanes: Vec<LaneEntry>,
    pub(crate) ports: Vec<Port>,
    pub(crate) wires: Vec<Wire>,
    /// Those of each route lie together, in the order in which a message passes them.
    pub(crate) hops: Vec<Crossing>,
    /// Parts of routes that go over several paths at once, each with the share of the bytes that its resources carry.
    pub(crate) spreads: Vec<Vec<(ResourceId, f64)>>,
    /// A route, one of its spreads, and how many of its hops come before that; in order.
    pub(crate) spread_uses: Vec<(ConnectionId, SpreadId, u32)>,
    pub(crate) capacities: Vec<Bandwidth>,
    pub(crate) barriers: u32,
    pub(crate) meters: u32,
    /// The weight of a resource that carries all of one flow.
    pub(crate) whole: u32,
}

impl Program {
    /// The messages of a whole run.
    pub fn flows(&self) -> u64 {
        self.lanes.iter().fold(0, |all, lane| all.saturating_add(self.code_flows[&lane.code]))
    }

    /// Whether connections carry enough flows to repay a search for those that are alike.
    pub(crate) fn reuses_connections(&self) -> bool {
        self.flows() > 2 * self.wires.len() as u64
    }

    /// Its resources, each with its share of the bytes.
    pub fn spread(&self, spread: SpreadId) -> &[(ResourceId, f64)] {
        &self.spreads[spread as usize]
    }

    /// The sending and the receiving lane.
    pub fn ends(&self, connection: ConnectionId) -> (LaneId, LaneId) {
        let wire = &self.wires[connection as usize];
        (wire.sender, wire.receiver)
    }

    /// In the units of weight times rate.
    pub(crate) fn capacity(&self, resource: usize) -> u128 {
        u128::from(self.capacities[resource].bytes_per_second()) * u128::from(self.whole)
    }
}
