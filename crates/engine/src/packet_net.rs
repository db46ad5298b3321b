//! The engine's further input for a run packet by packet: output ports, and the ways of connections through them.

use collsim_base::{Balancer, Bandwidth, PacketRules, Time};
use rustc_hash::FxHashMap;

use crate::{ConnectionId, ResourceId};

pub type PortNumber = u32;

/// The sending end of a link.
#[derive(Clone, Copy, Debug)]
pub struct PortSpec {
    pub resource: ResourceId,
    /// Of the bytes on the wire.
    pub rate: Bandwidth,
    /// What faults leave of its rate, and so of its queue and its thresholds.
    pub health: f64,
    pub latency: Time,
}

/// Where a packet may go next, as a run of hops. With none, it has arrived.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Fork {
    pub(crate) first: u32,
    pub(crate) count: u32,
}

/// A port, and the rest of the way from there. Routes share the hops of what they have in common at their ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PortHop {
    pub port: PortNumber,
    pub next: Fork,
}

#[derive(Clone, Copy, Debug)]
pub struct PacketRoute {
    pub connection: ConnectionId,
    pub out: Fork,
    /// For replies.
    pub back: Fork,
    /// What its links would carry for it alone, without faults.
    pub rate: Bandwidth,
    /// The payload that its sender can supply.
    pub limit: Bandwidth,
    /// On its longest path: the links, their latency, and the time that they take to send one full packet.
    pub links: u32,
    pub propagation: Time,
    pub forwarding: Time,
}

#[derive(Clone, Debug)]
pub struct PacketNet {
    pub rules: PacketRules,
    pub(crate) balancer: Balancer,
    pub(crate) seed: u64,
    pub ports: Vec<PortSpec>,
    pub routes: Vec<PacketRoute>,
    /// Of all messages of a run, for its progress.
    pub payload: f64,
    pub(crate) hops: Vec<PortHop>,
    lone_hops: FxHashMap<PortHop, Fork>,
}

impl PacketNet {
    pub fn new(rules: PacketRules, balancer: Balancer, seed: u64) -> Self {
        let (ports, routes, hops, lone_hops) = Default::default();
        Self { rules, balancer, seed, ports, routes, payload: 0.0, hops, lone_hops }
    }

    /// A choice among `hops`, which a packet's entropy makes.
    pub fn fork(&mut self, hops: &[PortHop]) -> Fork {
        let mut new = || {
            self.hops.extend(hops);
            Fork { first: (self.hops.len() - hops.len()) as u32, count: hops.len() as u32 }
        };
        if let [hop] = hops { *self.lone_hops.entry(*hop).or_insert_with(new) } else { new() }
    }

    pub fn hop_count(&self) -> u64 {
        self.hops.len() as u64
    }
}

impl Fork {
    pub const ARRIVED: Self = Self { first: 0, count: 0 };

    pub(crate) fn hops(self) -> std::ops::Range<u32> {
        self.first..self.first + self.count
    }
}
