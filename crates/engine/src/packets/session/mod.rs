//! The transport of one connection, and its sending end: cutting messages into packets, and sending again what is lost.
//!
//! Both ends share one list of the packets under way. The receiver notes on each how many bytes it had with that one, and an
//! acknowledgement carries its total, so the sender knows exactly which packets an acknowledgement covers.

mod receiver;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use collsim_base::{Bandwidth, CongestionControl, Time};

use super::balancer::{LoadBalancer, PathReport};
use super::dcqcn::Dcqcn;
use super::nscc::{Feedback, Nscc};
use super::packet::{Packet, PacketKind, SessionId};
use super::rng::Rng;
use super::tuning::{LONGEST, Tuning};
use crate::{PacketRoute, ResourceId};

/// A receiver acknowledges at the latest after so many full packets.
const PACKETS_OF_AN_ACK: u64 = 4;
/// A paced connection that has waited for its port makes up for at most so many gaps.
const GAPS_MADE_UP: u64 = 4;

enum Controller {
    Nscc(Nscc),
    Dcqcn(Dcqcn),
    None,
}

#[derive(Clone, Copy)]
pub(super) struct SentPacket {
    sent: u64,
    /// The receiver's total with this one, or 0.
    received_at_total: u64,
    /// If it is the last of its message: when that started.
    message_start: Option<u64>,
    bytes: u32,
    sends: u8,
    is_to_be_resent: bool,
}

/// Sizes are bytes on the wire, and times picoseconds.
pub(super) struct PacketSession {
    pub route: PacketRoute,
    /// Of the connection, with what its software adds to the links'.
    pub latency: Time,
    controller: Controller,
    balancer: LoadBalancer,
    /// The port at which one of its packets last waited long.
    pub bottleneck: Option<ResourceId>,

    /// Of the message that is leaving: its start, its payload, and what of that is yet to be sent.
    pub message_start: u64,
    pub payload: u64,
    unsent: Option<u64>,
    /// When the last byte of the latest message has left.
    pub left: u64,
    /// From the oldest that is not acknowledged, which has the number `first`.
    pub packets: VecDeque<SentPacket>,
    first: u32,
    /// With their sizes.
    resends: BinaryHeap<Reverse<(u32, u32)>>,
    in_flight: i64,
    acknowledged: u64,
    last_sent: u64,
    last_probe: u64,
    has_asked: bool,
    pub not_before: u64,
    /// A bit for each of its first ports at which it waits for a turn.
    pub waits_at: u64,
    pub has_pace_alarm: bool,
    pub has_timer: bool,

    received: u64,
    received_at_last_ack: u64,
    /// The first packet that is missing, and how many later ones are there.
    expected: u32,
    beyond_gap: u32,
    owes_ack: bool,
    owes_cnp: bool,
    quiet_until: u64,
}

impl PacketSession {
    pub fn new(route: PacketRoute, latency: Time, tuning: &Tuning) -> Self {
        let controller = match tuning.control {
            CongestionControl::Nscc => Controller::Nscc(Nscc::new(route.rate, tuning)),
            CongestionControl::Dcqcn => Controller::Dcqcn(Dcqcn::new(route.rate, tuning.round_trip)),
            CongestionControl::None => Controller::None,
        };
        Self {
            route,
            latency,
            controller,
            balancer: LoadBalancer::default(),
            bottleneck: None,
            message_start: 0,
            payload: 0,
            unsent: None,
            left: 0,
            packets: VecDeque::new(),
            first: 0,
            resends: BinaryHeap::new(),
            in_flight: 0,
            acknowledged: 0,
            last_sent: 0,
            last_probe: 0,
            has_asked: false,
            not_before: 0,
            waits_at: 0,
            has_pace_alarm: false,
            has_timer: false,
            received: 0,
            received_at_last_ack: 0,
            expected: 0,
            beyond_gap: 0,
            owes_ack: false,
            owes_cnp: false,
            quiet_until: 0,
        }
    }

    /// An empty message is one packet too, so that it overtakes no other.
    pub fn begin_message(&mut self, payload: u64, now: u64) {
        (self.message_start, self.payload, self.unsent) = (now, payload, Some(payload));
        (self.not_before, self.bottleneck) = (self.not_before.max(now), None);
    }

    pub fn is_sending(&self) -> bool {
        self.unsent.is_some()
    }

    /// Whether all that it was given has arrived.
    pub fn has_delivered_all(&self) -> bool {
        !self.is_sending() && self.expected.wrapping_sub(self.first) as usize == self.packets.len()
    }

    /// The size of its next packet, if it has one and the window has room for that.
    #[inline]
    pub fn next_size(&mut self, tuning: &Tuning) -> Option<u32> {
        while let Some(&Reverse((number, bytes))) = self.resends.peek() {
            if self.unacknowledged(number).is_some() {
                return self.has_room_for(bytes).then_some(bytes);
            }
            // It was taken out of flight twice: as lost, and as acknowledged.
            self.in_flight += i64::from(bytes);
            self.resends.pop();
        }
        let bytes = (self.unsent?.min(tuning.rules.payload.0) + tuning.rules.header.0).max(1) as u32;
        self.has_room_for(bytes).then_some(bytes)
    }

    #[inline]
    fn has_room_for(&self, bytes: u32) -> bool {
        !matches!(&self.controller, Controller::Nscc(nscc) if (self.in_flight + i64::from(bytes)) as f64 > nscc.window)
    }

    #[inline]
    fn unacknowledged(&mut self, number: u32) -> Option<&mut SentPacket> {
        let packet = self.packets.get_mut(number.wrapping_sub(self.first) as usize)?;
        (!packet.is_covered_by(self.acknowledged)).then_some(packet)
    }

    /// The packet of [`Self::next_size`]. Those to be sent again go first.
    #[inline]
    pub fn emit(&mut self, (id, bytes): (SessionId, u32), now: u64, tuning: &Tuning, rng: &mut Rng) -> Packet {
        let resend = self.resends.pop().map(|Reverse((number, _))| number);
        let number = resend.unwrap_or(self.first.wrapping_add(self.packets.len() as u32));
        if let Some(packet) = resend.and_then(|number| self.unacknowledged(number)) {
            (packet.sent, packet.sends, packet.is_to_be_resent) = (now, packet.sends.saturating_add(1), false);
        } else {
            self.unsent = self.unsent.map(|it| it.saturating_sub(tuning.rules.payload.0)).filter(|&it| it > 0);
            let message_start = self.unsent.is_none().then_some(self.message_start);
            let (received_at_total, is_to_be_resent) = Default::default();
            self.packets.push_back(SentPacket {
                sent: now,
                received_at_total,
                message_start,
                bytes,
                sends: 1,
                is_to_be_resent,
            });
        }
        self.in_flight += i64::from(bytes);
        self.pace(bytes, now, tuning);
        // So slow a connection would time out before the receiver had enough packets to acknowledge.
        let is_slow =
            now.saturating_sub(std::mem::replace(&mut self.last_sent, now)) > tuning.timeout / (PACKETS_OF_AN_ACK + 1);
        let is_last = self.unsent.is_none() && self.resends.is_empty();
        self.has_asked = resend.is_some() || is_last || is_slow || !self.has_room_for(bytes + 1);
        Packet {
            bytes,
            entropy: self.balancer.pick(now, tuning, rng),
            is_resent: resend.is_some(),
            asks_for_ack: self.has_asked,
            ..Packet::new(PacketKind::Data, id, number)
        }
    }

    #[inline]
    fn pace(&mut self, bytes: u32, now: u64, tuning: &Tuning) {
        let mut gap =
            if let Controller::Dcqcn(dcqcn) = &mut self.controller { dcqcn.gap_after(bytes, now) } else { 0.0 };
        if self.route.limit != Bandwidth::UNLIMITED {
            let payload = u64::from(bytes).saturating_sub(tuning.rules.header.0);
            gap = gap.max(1e12 * payload as f64 / self.route.limit.bytes_per_second() as f64);
        }
        if gap > 0.0 {
            let gap = (gap as u64).min(LONGEST / GAPS_MADE_UP);
            self.not_before = self.not_before.max(now.saturating_sub(GAPS_MADE_UP * gap)) + gap;
        }
    }

    pub fn take_reply(&mut self, reply: &Packet, now: u64, tuning: &Tuning) {
        // Of a packet that was sent more than twice, nobody knows which one is answered.
        let is_timed = |it: &&mut SentPacket| it.sends == 1 + u8::from(reply.is_resent) && !it.is_to_be_resent;
        let round_trip = self.unacknowledged(reply.number).filter(is_timed).map(|it| now.saturating_sub(it.sent));
        let bytes = match (reply.kind, &mut self.controller) {
            (PacketKind::Cnp, Controller::Dcqcn(dcqcn)) => return dcqcn.slow_down(now),
            (PacketKind::Nack, _) => self.lose(reply.number),
            _ => Some(self.acknowledge(reply.bytes)),
        };
        let Some(bytes) = bytes.map(f64::from) else { return };
        let report = match reply.kind {
            PacketKind::Nack if !reply.was_trimmed_last => PathReport::Trimmed,
            _ if reply.is_marked => PathReport::Marked,
            _ => PathReport::Good,
        };
        self.balancer.report(reply.entropy, report, tuning);
        let feedback =
            Feedback { now, bytes, round_trip, is_marked: reply.is_marked, in_flight: self.in_flight as f64 };
        match &mut self.controller {
            Controller::Nscc(nscc) if reply.kind == PacketKind::Nack => nscc.on_nack(&feedback, tuning),
            Controller::Nscc(nscc) => nscc.on_ack(&feedback, tuning),
            _ => {}
        }
    }

    /// Gives the bytes that the low bits of a `total` add. Acknowledgements may overtake each other.
    fn acknowledge(&mut self, total: u32) -> u32 {
        let newest = self.received - u64::from((self.received as u32).wrapping_sub(total));
        let new = newest.saturating_sub(self.acknowledged);
        (self.acknowledged, self.in_flight) = (self.acknowledged + new, self.in_flight - new as i64);
        while self.packets.pop_front_if(|it| it.is_covered_by(self.acknowledged)).is_some() {
            self.first = self.first.wrapping_add(1);
        }
        new as u32
    }

    /// Takes a packet out of flight, to be sent again, unless it is not in flight. Gives its size.
    fn lose(&mut self, number: u32) -> Option<u32> {
        let packet = self.unacknowledged(number).filter(|it| !it.is_to_be_resent)?;
        let bytes = packet.bytes;
        packet.is_to_be_resent = true;
        self.resends.push(Reverse((number, bytes)));
        self.in_flight -= i64::from(bytes);
        Some(bytes)
    }

    /// Gives up on the packets that are overdue. Gives a probe if one is needed, and the time to look again.
    pub fn time_out(
        &mut self,
        id: SessionId,
        now: u64,
        tuning: &Tuning,
        rng: &mut Rng,
    ) -> (Option<Packet>, Option<u64>) {
        let (mut has_lost, mut oldest) = (false, None::<u64>);
        let first = self.first;
        for number in (0..self.packets.len() as u32).map(|index| first.wrapping_add(index)) {
            match self.unacknowledged(number).filter(|it| !it.is_to_be_resent).map(|it| it.sent) {
                Some(sent) if sent + tuning.timeout <= now => {
                    if let (Some(bytes), Controller::Nscc(nscc)) = (self.lose(number), &mut self.controller) {
                        nscc.resize(-f64::from(bytes), tuning);
                    }
                    self.balancer.time_out(now);
                    has_lost = true;
                }
                sent => oldest = oldest.into_iter().chain(sent).min(),
            }
        }
        let is_stalled = (has_lost || (!self.has_asked && self.last_sent + tuning.probe_after <= now))
            && self.next_size(tuning).is_none();
        let probe = (is_stalled && now >= self.last_probe + tuning.round_trip).then(|| {
            (self.last_probe, self.has_asked) = (now, true);
            // No packet that is under way has this number.
            let probe = Packet::new(PacketKind::Probe, id, self.first.wrapping_sub(1));
            Packet { entropy: self.balancer.pick(now, tuning, rng), ..probe }
        });
        (probe, oldest.map(|sent| (sent + tuning.timeout).min(now + tuning.probe_after)))
    }
}

impl SentPacket {
    #[inline]
    fn is_covered_by(&self, total: u64) -> bool {
        (1..=total).contains(&self.received_at_total)
    }
}
