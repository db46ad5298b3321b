//! A packet's way from port to port.
//!
//! A hop is one event: the packet's arrival at the far end, which is known as soon as it starts to leave. A port has no event for
//! being free again. It catches up on its queue when the next packet comes to it, or at the latest when the last one that it
//! has sent arrives, which is early enough for all that follow.

use collsim_base::{CongestionControl, WhenFull, splitmix64};

use super::packet::{Packet, PacketEvent, PacketId, PacketKind, VirtualChannel};
use super::pausing::PortInput;
use super::rng::pick;
use super::state::PacketState;
use crate::{Fork, PortHop, PortNumber};

/// So that a storm of trimmed packets cannot keep all data back.
const MOST_URGENT_IN_A_ROW: u32 = 100;

impl PacketState {
    #[inline(always)]
    pub fn handle(&mut self, now: u64, event: PacketEvent) {
        match event {
            PacketEvent::Reached(packet) => {
                let PortHop { port, next } = self.hops[self.packets[packet].hop as usize];
                self.catch_up(port, now);
                if next.count == 0 { self.arrive(packet, now) } else { self.forward(packet, next, Some(port), now) }
            }
            PacketEvent::Free(port) => {
                self.ports[port as usize].has_alarm = false;
                self.catch_up(port, now);
                self.wake_for_senders(port, now);
            }
            PacketEvent::Forwarded { port, input, channel, bytes } => {
                self.count_held((input, channel), -i64::from(bytes), now);
                self.catch_up(port, now);
            }
            PacketEvent::Signal(port, channel) => self.pause_or_resume(port, channel, now),
            PacketEvent::Paced(session) => {
                self.sessions[session as usize].has_pace_alarm = false;
                self.offer(session, now);
            }
            PacketEvent::Timer(session) => self.time_out(session, now),
        }
    }

    /// A reply or a probe, from where it is made.
    pub fn launch(&mut self, packet: Packet, fork: Fork, now: u64) {
        let packet = self.packets.add(Packet { channel: 0, ..packet });
        self.forward(packet, fork, None, now);
    }

    /// Over the hop of `fork` that its entropy hashes to. It has come `from` a port, or starts here.
    #[inline(always)]
    fn forward(&mut self, packet: PacketId, fork: Fork, from: Option<PortNumber>, now: u64) {
        let own = &mut self.packets[packet];
        let hash =
            || splitmix64(u64::from(own.session) << 16 | u64::from(own.entropy), self.salt ^ u64::from(fork.first));
        own.hop = fork.first + if fork.count > 1 { pick(hash(), fork.count) } else { 0 };
        let (id, bytes, is_data) = (self.hops[own.hop as usize].port, own.size(), own.kind == PacketKind::Data);
        self.catch_up(id, now);
        if self.pausing.is_some() {
            return self.enqueue_lossless(id, packet, from, now);
        }
        let port = &mut self.ports[id as usize];
        if port.free_at <= now {
            port.sending = if is_data { bytes } else { 0 };
            self.transmit(id, (packet, bytes), now);
        } else if !is_data {
            self.enqueue_urgent(id, packet);
        } else if port.depth(now) + u64::from(bytes) <= port.thresholds.queue {
            port.queue.push_back(packet);
            (port.queued, port.waiting) = (port.queued + u64::from(bytes), port.waiting + 1);
            port.history.set_depth(now, port.depth(now));
        } else {
            self.overflow(id, packet, now);
        }
    }

    /// A coin picks this packet or the last one in the queue to be trimmed or dropped.
    fn overflow(&mut self, id: PortNumber, mut packet: PacketId, now: u64) {
        let (port, bytes) = (&mut self.ports[id as usize], self.packets[packet].bytes);
        if let Some(last) =
            port.queue.back_mut().filter(|last| self.packets[**last].bytes >= bytes && self.rng.below(2) == 0)
        {
            port.queued -= u64::from(self.packets[*last].bytes - bytes);
            std::mem::swap(last, &mut packet);
        }
        let lost = &mut self.packets[packet];
        port.history.at(now).losses += 1;
        self.sessions[lost.session as usize].bottleneck = Some(port.history.resource);
        if self.tuning.rules.when_full == WhenFull::Trim {
            (lost.kind, lost.was_trimmed_last) = (PacketKind::Trimmed, self.hops[lost.hop as usize].next.count == 0);
            self.enqueue_urgent(id, packet);
        } else {
            self.packets.remove(packet);
        }
    }

    #[inline]
    fn enqueue_urgent(&mut self, id: PortNumber, packet: PacketId) {
        let port = &mut self.ports[id as usize];
        if self.pausing.is_some() || port.urgent.len() as u64 * u64::from(Packet::SMALL) < 2 * port.thresholds.queue {
            port.urgent.push_back(packet);
            port.waiting += 1;
        } else {
            self.packets.remove(packet);
        }
    }

    /// On a lossless link. Acknowledgements overtake data only where they start.
    fn enqueue_lossless(&mut self, id: PortNumber, packet: PacketId, from: Option<PortNumber>, now: u64) {
        let own = &mut self.packets[packet];
        match (&mut self.pausing, from) {
            (Some(pausing), Some(from)) if own.kind != PacketKind::Cnp => {
                let (input, bytes, port) = ((from, own.channel), own.size(), &mut self.ports[id as usize]);
                own.channel = pausing.channel_after(input, id);
                pausing.state((id, own.channel)).queue.push_back((packet, input));
                (port.queued, port.waiting) = (port.queued + u64::from(bytes), port.waiting + 1);
                if port.depth(now) > bytes.into() {
                    port.history.set_depth(now, port.depth(now));
                }
                self.count_held(input, bytes.into(), now);
            }
            _ => self.enqueue_urgent(id, packet),
        }
        self.start_if_idle(id, now);
    }

    fn count_held(&mut self, input @ (id, channel): PortInput, change: i64, now: u64) {
        let (Some(pausing), port) = (&mut self.pausing, &self.ports[id as usize]) else { return };
        let (state, [stop, resume]) = (pausing.state(input), port.thresholds.pause);
        state.held = state.held.saturating_add_signed(change);
        if if state.is_told_to_pause { state.held < resume } else { state.held > stop } {
            state.is_told_to_pause = !state.is_told_to_pause;
            self.wheel.push(now + port.latency, PacketEvent::Signal(id, channel));
        }
    }

    /// Signals alternate, so each is the opposite of the one before, in whichever order two close ones are handled.
    fn pause_or_resume(&mut self, id: PortNumber, channel: VirtualChannel, now: u64) {
        self.catch_up(id, now);
        let (Some(pausing), history) = (&mut self.pausing, &mut self.ports[id as usize].history) else { return };
        let paused_since = &mut pausing.state((id, channel)).paused_since;
        if let Some(since) = paused_since.take() {
            history.paused += collsim_base::Time::from_ps(now.saturating_sub(since));
            self.start_if_idle(id, now);
        } else {
            *paused_since = Some(now);
            history.at(now).pauses += 1;
        }
    }

    /// Starts what waits and was due by `now`.
    #[inline(always)]
    pub fn catch_up(&mut self, id: PortNumber, now: u64) {
        while let port = &self.ports[id as usize]
            && port.waiting > 0
            && port.free_at <= now
            && self.start_next(id, port.free_at)
        {}
    }

    pub fn start_if_idle(&mut self, id: PortNumber, now: u64) {
        if self.ports[id as usize].free_at <= now {
            self.start_next(id, now);
        }
        self.wake_for_senders(id, now);
    }

    /// Whether a connection may send depends on its state at that very time, so there a port does need an event.
    #[inline(always)]
    fn wake_for_senders(&mut self, id: PortNumber, now: u64) {
        let port = &mut self.ports[id as usize];
        if !port.has_alarm && port.free_at > now && !port.senders.is_empty() {
            port.has_alarm = true;
            self.wheel.push(port.free_at, PacketEvent::Free(id));
        }
    }

    /// False if nothing may go.
    fn start_next(&mut self, id: PortNumber, now: u64) -> bool {
        let port = &self.ports[id as usize];
        if port.waiting as usize == port.queue.len() && self.pausing.is_none() {
            return self.start_queued(id, now);
        }
        let (port, may_start) = (&self.ports[id as usize], self.pausing.as_ref().is_none_or(|it| it.may_start(id)));
        // A rank alternates between its own packets and those that it passes on, but while many of those wait, they go first.
        let is_senders_turn = port.queued == 0 || (port.has_passed_on && port.queued <= port.thresholds.mark[0]);
        let is_urgents_turn = port.urgent_in_a_row < MOST_URGENT_IN_A_ROW;
        let has_started = (may_start && is_urgents_turn && self.start_urgent(id, now))
            || (may_start && is_senders_turn && self.start_own(id, now))
            || self.start_queued(id, now)
            || (may_start && (self.start_own(id, now) || self.start_urgent(id, now)));
        self.wake_for_senders(id, now);
        has_started
    }

    #[inline(always)]
    fn start_urgent(&mut self, id: PortNumber, now: u64) -> bool {
        let port = &mut self.ports[id as usize];
        let Some(packet) = port.urgent.pop_front() else { return false };
        (port.waiting, port.sending, port.urgent_in_a_row) = (port.waiting - 1, 0, port.urgent_in_a_row + 1);
        self.transmit(id, (packet, Packet::SMALL), now);
        true
    }

    #[inline(always)]
    fn start_own(&mut self, id: PortNumber, now: u64) -> bool {
        let is_wanted = !self.ports[id as usize].senders.is_empty();
        let Some(packet) = is_wanted.then(|| self.next_of_senders(id, now)).flatten() else { return false };
        let port = &mut self.ports[id as usize];
        (port.sending, port.urgent_in_a_row, port.has_passed_on) = Default::default();
        self.transmit(id, (packet, self.packets[packet].bytes), now);
        true
    }

    /// It is marked by the length of the queue that it leaves.
    #[inline(always)]
    fn start_queued(&mut self, id: PortNumber, now: u64) -> bool {
        let port = &mut self.ports[id as usize];
        let next = match &mut self.pausing {
            Some(pausing) => pausing.pop(id).map(|(packet, input)| (packet, Some(input))),
            None => port.queue.pop_front().map(|packet| (packet, None)),
        };
        let Some((packet, input)) = next else { return false };
        let own = &mut self.packets[packet];
        let ([low, high], depth, bytes) = (port.thresholds.mark, port.queued, own.size());
        (port.queued, port.waiting, port.sending) = (depth - u64::from(bytes), port.waiting - 1, bytes);
        (port.urgent_in_a_row, port.has_passed_on) = (0, true);
        if !port.history.samples.is_empty() {
            port.history.set_depth(now, if port.queued > 0 { depth } else { 0 });
        }
        if depth > low && port.queued > 0 && own.kind == PacketKind::Data {
            self.sessions[own.session as usize].bottleneck = Some(port.history.resource);
            let chance = || self.tuning.most_marked() * (depth - low) as f64 / (high - low) as f64;
            if self.tuning.control != CongestionControl::None && (depth > high || self.rng.bernoulli(chance())) {
                port.history.at(now).marks += 1;
                own.is_marked = true;
            }
        }
        if let Some((input, channel)) = input {
            self.wheel.push(now + port.time_for(bytes), PacketEvent::Forwarded { port: id, input, channel, bytes });
        }
        self.transmit(id, (packet, bytes), now);
        true
    }

    #[inline(always)]
    fn transmit(&mut self, id: PortNumber, (packet, bytes): (PacketId, u32), now: u64) {
        let port = &mut self.ports[id as usize];
        port.free_at = now + port.time_for(bytes);
        self.log.deepest_queue.0 = self.log.deepest_queue.0.max(port.sending.into());
        self.wheel.push(port.free_at + port.latency, PacketEvent::Reached(packet));
    }
}
