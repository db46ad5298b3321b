//! What happens at the two ends of a connection. The connections that start at a port take turns there, a packet each.

use collsim_base::Bandwidth;

use super::packet::{Packet, PacketEvent, PacketId, PacketKind, SessionId};
use super::state::{MessageEvent, PacketState};
use crate::PortNumber;

impl PacketState {
    pub fn begin_message(&mut self, id: SessionId, payload: u64, now: u64) {
        let session = &mut self.sessions[id as usize];
        if session.packets.capacity() == 0 {
            session.packets = self.spare_lists.pop().unwrap_or_default();
        }
        session.begin_message(payload, now);
        self.offer(id, now);
    }

    /// Has a connection that may send wait for its turn. With several first ports, it sends at whichever is free.
    #[inline]
    pub fn offer(&mut self, id: SessionId, now: u64) {
        for (hop, place) in self.sessions[id as usize].route.out.hops().zip(0..u64::BITS) {
            let session = &mut self.sessions[id as usize];
            if session.waits_at >> place & 1 == 1 || session.next_size(&self.tuning).is_none() {
                continue;
            }
            session.waits_at |= 1 << place;
            let first = self.hops[hop as usize].port;
            self.catch_up(first, now);
            let port = &mut self.ports[first as usize];
            port.senders.push_back((id, place));
            port.waiting += 1;
            self.start_if_idle(first, now);
        }
    }

    pub fn next_of_senders(&mut self, first: PortNumber, now: u64) -> Option<PacketId> {
        let port = &mut self.ports[first as usize];
        loop {
            let (id, place) = port.senders.pop_front()?;
            let session = &mut self.sessions[id as usize];
            let (size, was_sending) = (session.next_size(&self.tuning), session.is_sending());
            let packet = size.filter(|_| session.not_before <= now);
            let packet = packet.map(|bytes| session.emit((id, bytes), now, &self.tuning, &mut self.rng));
            if packet.is_some() && session.next_size(&self.tuning).is_some() {
                port.senders.push_back((id, place));
            } else {
                (session.waits_at, port.waiting) = (session.waits_at & !(1 << place), port.waiting - 1);
            }
            let Some(packet) = packet else {
                if size.is_some() && !std::mem::replace(&mut session.has_pace_alarm, true) {
                    self.wheel.push(session.not_before, PacketEvent::Paced(id));
                }
                continue;
            };
            *(if packet.is_resent { &mut self.log.resent } else { &mut self.log.packets }) += 1;
            if self.pausing.is_none() && !std::mem::replace(&mut session.has_timer, true) {
                self.wheel.push(now + self.tuning.timeout.min(self.tuning.probe_after), PacketEvent::Timer(id));
            }
            if was_sending && !session.is_sending() {
                let (rules, time) = (&self.tuning.rules, (now + port.time_for(packet.bytes)).max(session.not_before));
                let on_wire = session.payload + session.payload.div_ceil(rules.payload.0).max(1) * rules.header.0;
                let rate = Bandwidth::from_gb_s(1e3 * on_wire as f64 / (time - session.message_start) as f64);
                session.left = time;
                self.message_events.push(MessageEvent::Left { session: id, time, rate });
            }
            return Some(self.packets.add(Packet { hop: session.route.out.first + place, ..packet }));
        }
    }

    pub fn arrive(&mut self, packet: PacketId, now: u64) {
        let packet = self.packets.remove(packet);
        let (id, session) = (packet.session, &mut self.sessions[packet.session as usize]);
        let (back, mut whole) = (session.route.back, 0);
        let replies = match packet.kind {
            PacketKind::Data => session.receive(&packet, now, &self.tuning, |start| {
                self.log.count_message(now.saturating_sub(start));
                whole += 1;
            }),
            PacketKind::Trimmed => [Some(Packet { kind: PacketKind::Nack, ..packet }), None],
            PacketKind::Probe => [Some(session.ack(&packet)), None],
            PacketKind::Ack | PacketKind::Nack | PacketKind::Cnp => {
                session.take_reply(&packet, now, &self.tuning);
                if session.packets.is_empty() && !session.is_sending() && session.packets.capacity() > 0 {
                    self.spare_lists.push(std::mem::take(&mut session.packets));
                }
                return self.offer(id, now);
            }
        };
        for later in (0..whole).rev() {
            // A paced message has only left when its last gap is over.
            let left = if later == 0 && session.has_delivered_all() { session.left } else { 0 };
            let of_software = session.latency - session.route.propagation;
            let time = now.max(left + session.route.propagation.ps()).saturating_add(of_software.ps()).max(left + 1);
            self.message_events.push(MessageEvent::Arrived { session: id, time });
        }
        for reply in replies.into_iter().flatten() {
            self.launch(reply, back, now);
        }
    }

    pub fn time_out(&mut self, id: SessionId, now: u64) {
        let session = &mut self.sessions[id as usize];
        let ((probe, again), out) = (session.time_out(id, now, &self.tuning, &mut self.rng), session.route.out);
        session.has_timer = again.is_some();
        again.inspect(|&time| self.wheel.push(time, PacketEvent::Timer(id)));
        probe.inspect(|&probe| self.launch(probe, out, now));
        self.offer(id, now);
    }
}
