//! The receiving end of a connection: what has arrived, and when to reply.

use super::{Controller, PACKETS_OF_AN_ACK, PacketSession};
use crate::packets::packet::{Packet, PacketKind};
use crate::packets::tuning::Tuning;

impl PacketSession {
    /// Gives the replies to a data `packet`. `has_arrived` is told the start of each message that is now whole.
    #[inline]
    pub fn receive(
        &mut self,
        packet: &Packet,
        now: u64,
        tuning: &Tuning,
        mut has_arrived: impl FnMut(u64),
    ) -> [Option<Packet>; 2] {
        let is_first = self.received == 0;
        let sent = self.packets.get_mut(packet.number.wrapping_sub(self.first) as usize);
        let is_new = sent
            .filter(|it| it.received_at_total == 0)
            .map(|it| it.received_at_total = self.received + u64::from(it.bytes))
            .is_some();
        if is_new {
            (self.received, self.beyond_gap) = (self.received + u64::from(packet.bytes), self.beyond_gap + 1);
            while let Some(next) =
                self.packets.get(self.expected.wrapping_sub(self.first) as usize).filter(|it| it.received_at_total > 0)
            {
                (self.expected, self.beyond_gap) = (self.expected.wrapping_add(1), self.beyond_gap - 1);
                next.message_start.map(&mut has_arrived);
            }
        }
        let has_closed_gap = self.owes_ack && self.beyond_gap == 0;
        self.owes_ack = (self.owes_ack || packet.asks_for_ack) && self.beyond_gap > 0;
        let has_enough = self.received - self.received_at_last_ack >= PACKETS_OF_AN_ACK * tuning.rules.payload.0;
        let is_due = packet.asks_for_ack || packet.is_marked || has_enough || has_closed_gap || is_first || !is_new;
        [(is_due || tuning.is_lossless()).then(|| self.ack(packet)), self.cnp(packet, now)]
    }

    pub fn ack(&mut self, packet: &Packet) -> Packet {
        self.received_at_last_ack = self.received;
        Packet { kind: PacketKind::Ack, bytes: self.received as u32, ..*packet }
    }

    #[inline]
    fn cnp(&mut self, packet: &Packet, now: u64) -> Option<Packet> {
        let Controller::Dcqcn(dcqcn) = &self.controller else { return None };
        self.owes_cnp |= packet.is_marked;
        (self.owes_cnp && now >= self.quiet_until).then(|| {
            (self.owes_cnp, self.quiet_until) = (false, now + dcqcn.quiet_time());
            Packet { kind: PacketKind::Cnp, ..*packet }
        })
    }
}
