//! Packets under the lanes. Connections that have no route of packets stay flows.

use collsim_base::{Bytes, Time};

use super::packet::SessionId;
use super::state::{MessageEvent, PacketState};
use super::tuning::LONGEST;
use crate::flows::Flows;
use crate::journal::{Activity, Journal, Mark, ORIGIN};
use crate::network::{Handle, Message, Network};
use crate::queue::{Event, EventKind, EventQueue};
use crate::{ConnectionId, PacketLog, PacketNet, Program};

/// Marks the handle of a connection that sends packets. The rest is its session.
const PACKETS: Handle = 1 << 31;
/// After so many events, the lanes' loop gets a turn, to report progress and to see whether the work is cancelled.
const EVENTS_OF_A_TURN: usize = 1024;

pub(crate) struct Packets {
    flows: Flows,
    state: PacketState,
    sent: Option<ConnectionId>,
    /// When the queue next comes back here.
    turn_at: u64,
    expected_packets: f64,
}

impl Packets {
    /// `flows` has the `handles`, and these replace some.
    pub fn new(program: &Program, net: &PacketNet, (flows, mut handles): (Flows, Vec<Handle>)) -> (Self, Vec<Handle>) {
        net.routes.iter().zip(0..).for_each(|(route, session)| handles[route.connection as usize] = PACKETS | session);
        let expected_packets = (net.payload / net.rules.payload.0 as f64).max(program.flows() as f64);
        (Self { flows, state: PacketState::new(program, net), sent: None, turn_at: 0, expected_packets }, handles)
    }

    fn report_messages(&mut self, queue: &mut EventQueue, mut journal: Option<&mut Journal>) {
        for event in self.state.message_events.drain(..) {
            let (MessageEvent::Left { session, time, .. } | MessageEvent::Arrived { session, time }) = event;
            let (session, time) = (&self.state.sessions[session as usize], time.max(queue.now()));
            let (connection, bottleneck) = (session.route.connection, session.bottleneck);
            if let (MessageEvent::Left { rate, .. }, Some(journal)) = (&event, &mut journal) {
                journal.flow_has_been(connection, Activity::Transfer { connection, rate: *rate, bottleneck });
            }
            let kind = if matches!(event, MessageEvent::Left { .. }) { EventKind::Sent } else { EventKind::Land };
            queue.push(time, kind, connection, ORIGIN);
        }
    }
}

fn session_of(handle: Handle) -> Option<SessionId> {
    handle.checked_sub(PACKETS)
}

impl Network for Packets {
    type Snapshot = ();

    fn is_instant(&self, handle: Handle) -> bool {
        session_of(handle).is_none() && self.flows.is_instant(handle)
    }

    fn tells_arrivals(&self, handle: Handle) -> bool {
        session_of(handle).is_some()
    }

    fn send(&mut self, message: Message, queue: &mut EventQueue, journal: Option<&mut Journal>) {
        match session_of(message.handle) {
            Some(session) => self.state.begin_message(session, message.bytes, queue.now().min(LONGEST)),
            None => self.flows.send(message, queue, journal),
        }
    }

    fn wake(&mut self, event: Event, queue: &EventQueue) {
        match event.kind() {
            EventKind::Sent => self.sent = Some(event.subject()),
            EventKind::Turn => {}
            _ => self.flows.wake(event, queue),
        }
    }

    fn next_sent(&mut self, now: u64) -> Option<ConnectionId> {
        self.sent.take().or_else(|| self.flows.next_sent(now))
    }

    /// Runs ahead until the lanes have something to do.
    fn settle(&mut self, queue: &mut EventQueue, mut journal: Option<&mut Journal>) {
        self.flows.settle(queue, journal.as_deref_mut());
        let mut events = 0;
        loop {
            self.report_messages(queue, journal.as_deref_mut());
            let Some(number) = self.state.wheel.next() else { return };
            let start = Some(number << self.state.wheel.shift).filter(|&it| it < LONGEST).unwrap_or(Time::NEVER.ps());
            if start >= LONGEST || start > queue.quiet_until() || events >= EVENTS_OF_A_TURN {
                if start < self.turn_at || self.turn_at <= queue.now() {
                    self.turn_at = start.max(queue.now());
                    queue.push(self.turn_at, EventKind::Turn, 0, ORIGIN);
                }
                return;
            }
            let mut slot = self.state.wheel.take(number);
            // Whether a link pauses can turn on which of two packets is a nanosecond sooner.
            if self.state.pausing.is_some() {
                slot.sort_by_key(|&(time, _)| time);
            }
            slot.iter().for_each(|&(time, event)| self.state.handle(time, event));
            events += slot.len();
            self.state.wheel.give_back(slot);
        }
    }

    fn note_landing(&self, handle: Handle, now: u64, journal: &mut Journal) -> Mark {
        let session = &self.state.sessions[(handle & !PACKETS) as usize];
        let through_empty_queues = session.latency + session.route.forwarding;
        journal.lands(session.route.connection, now.saturating_sub(through_empty_queues.ps()), session.bottleneck)
    }

    fn effort(&self) -> u64 {
        self.flows.effort()
    }

    fn share_done(&self) -> Option<f64> {
        Some((self.state.log.packets as f64 / self.expected_packets).min(1.0))
    }

    fn snapshot(&self, _: u64) -> Option<()> {
        None
    }

    fn is_as(&self, (): &(), _: u64) -> bool {
        false
    }

    fn into_log(self) -> Option<PacketLog> {
        let PacketState { log, ports, .. } = self.state;
        let ports = Vec::from_iter(ports.into_iter().map(|port| port.history).filter(|it| !it.samples.is_empty()));
        let depths = ports.iter().flat_map(|port| &port.samples).map(|sample| Bytes(sample.depth));
        Some(PacketLog { deepest_queue: depths.fold(log.deepest_queue, Bytes::max), ports, ..log })
    }
}
