//! Packets, and what else happens in the network.

use std::ops::{Index, IndexMut};

use collsim_base::PacketRules;

use crate::PortNumber;

pub(super) type SessionId = u32;
/// A place in the [`PacketPool`].
pub(super) type PacketId = u32;

/// Lossless links keep apart the packets that have crossed different numbers of datelines; see `pausing.rs`.
pub(super) type VirtualChannel = u8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PacketKind {
    Data,
    /// What a full queue has left of a data packet.
    Trimmed,
    /// Only asks for an acknowledgement.
    Probe,
    Ack,
    Nack,
    /// DCQCN's congestion notification packet.
    Cnp,
}

/// A reply echoes the packet that caused it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Packet {
    pub session: SessionId,
    pub hop: u32,
    pub number: u32,
    /// Of data, on the wire. In an acknowledgement, the low bits of all that have been received.
    pub bytes: u32,
    pub entropy: u16,
    pub channel: VirtualChannel,
    pub kind: PacketKind,
    pub is_marked: bool,
    pub is_resent: bool,
    pub asks_for_ack: bool,
    pub was_trimmed_last: bool,
}

impl Packet {
    pub const SMALL: u32 = PacketRules::SMALL.0 as u32;

    pub fn new(kind: PacketKind, session: SessionId, number: u32) -> Self {
        let (hop, bytes, entropy, channel, is_marked, is_resent, asks_for_ack, was_trimmed_last) = Default::default();
        Self {
            session,
            hop,
            number,
            bytes,
            entropy,
            channel,
            kind,
            is_marked,
            is_resent,
            asks_for_ack,
            was_trimmed_last,
        }
    }

    #[inline]
    pub fn size(&self) -> u32 {
        if self.kind == PacketKind::Data { self.bytes } else { Self::SMALL }
    }
}

/// The packets under way. Events and queues hold only their places, which is quicker than moving them about.
#[derive(Default)]
pub(super) struct PacketPool {
    packets: Vec<Packet>,
    free: Vec<PacketId>,
}

impl PacketPool {
    #[inline(always)]
    pub fn add(&mut self, packet: Packet) -> PacketId {
        let id = self.free.pop().unwrap_or_else(|| {
            self.packets.push(packet);
            self.packets.len() as PacketId - 1
        });
        self[id] = packet;
        id
    }

    #[inline(always)]
    pub fn remove(&mut self, id: PacketId) -> Packet {
        self.free.push(id);
        self[id]
    }
}

impl Index<PacketId> for PacketPool {
    type Output = Packet;

    fn index(&self, id: PacketId) -> &Packet {
        &self.packets[id as usize]
    }
}

impl IndexMut<PacketId> for PacketPool {
    fn index_mut(&mut self, id: PacketId) -> &mut Packet {
        &mut self.packets[id as usize]
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum PacketEvent {
    /// It has wholly reached the far end of its hop.
    Reached(PacketId),
    /// A port has sent a packet, and connections wait for it.
    Free(PortNumber),
    /// A lossless switch has sent on, from `port`, so many `bytes` that came through an `input`.
    Forwarded {
        port: PortNumber,
        input: PortNumber,
        channel: VirtualChannel,
        bytes: u32,
    },
    /// A port learns that it is to pause, or to resume.
    Signal(PortNumber, VirtualChannel),
    /// A connection's rate lets it send again.
    Paced(SessionId),
    Timer(SessionId),
}
