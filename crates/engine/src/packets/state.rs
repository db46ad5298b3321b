//! The state of a network of packets.

use std::collections::VecDeque;

use collsim_base::Bandwidth;

use super::packet::{PacketPool, SessionId};
use super::pausing::Pausing;
use super::port::OutputPort;
use super::rng::Rng;
use super::session::{PacketSession, SentPacket};
use super::tuning::Tuning;
use super::wheel::Wheel;
use crate::{PacketLog, PacketNet, PortHop, Program};

pub(super) struct PacketState {
    pub tuning: Tuning,
    pub hops: Vec<PortHop>,
    pub ports: Vec<OutputPort>,
    pub packets: PacketPool,
    pub pausing: Option<Pausing>,
    pub sessions: Vec<PacketSession>,
    /// The lists of connections that have fallen idle, so that memory follows the packets under way.
    pub spare_lists: Vec<VecDeque<SentPacket>>,
    pub wheel: Wheel,
    pub rng: Rng,
    /// Of the switches' hashes.
    pub salt: u64,
    /// For the lanes.
    pub message_events: Vec<MessageEvent>,
    pub log: PacketLog,
}

pub(super) enum MessageEvent {
    /// Its last byte leaves at this `time`, which makes its mean `rate` on the wire.
    Left {
        session: SessionId,
        time: u64,
        rate: Bandwidth,
    },
    Arrived {
        session: SessionId,
        time: u64,
    },
}

impl PacketState {
    pub fn new(program: &Program, net: &PacketNet) -> Self {
        let tuning = Tuning::of(net);
        let ports = Vec::from_iter(net.ports.iter().map(|spec| OutputPort::new(spec, &tuning)));
        let packet_times = ports.iter().map(|port| port.time_for(tuning.rules.full().0 as u32));
        let longest_hop = ports.iter().zip(packet_times.clone()).map(|(port, time)| port.latency + time).max();
        let latency = |connection: u32| program.wires[connection as usize].connection.latency;
        Self {
            wheel: Wheel::new(packet_times.min().unwrap_or(0), longest_hop.unwrap_or(0)),
            hops: net.hops.clone(),
            pausing: tuning.is_lossless().then(|| Pausing::new(net)),
            sessions: net
                .routes
                .iter()
                .map(|&route| PacketSession::new(route, latency(route.connection), &tuning))
                .collect(),
            packets: PacketPool::default(),
            spare_lists: Vec::new(),
            rng: Rng::new(net.seed),
            salt: collsim_base::splitmix64(1, net.seed),
            message_events: Vec::new(),
            log: PacketLog::default(),
            ports,
            tuning,
        }
    }
}
