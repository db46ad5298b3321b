//! Packets under the lanes. Connections that have no route of packets stay flows.

use collsim_base::{Bytes, Time};

use super::carrier::{Carrier, MessageNews};
use super::packet::SessionId;
use super::tuning::LONGEST;
use crate::flows::Flows;
use crate::journal::{Activity, Journal, Mark, ORIGIN};
use crate::network::{Handle, Message, Network};
use crate::queue::{Agenda, Due, Occasion};
use crate::{ConnectionId, PacketLog, PacketNet, Program};

/// Marks the handle of a connection that sends packets. The rest is its session.
const PACKETS: Handle = 1 << 31;
/// After so many events, the lanes' loop gets a turn, to report progress and to see whether the work is cancelled.
const EVENTS_OF_A_TURN: usize = 1024;

pub(crate) struct Packets {
    flows: Flows,
    carrier: Carrier,
    sent: Option<ConnectionId>,
    /// When the agenda next comes back here.
    turn_at: u64,
    expected_packets: f64,
}

impl Packets {
    /// `flows` has the `handles`, and these replace some.
    pub fn new(program: &Program, net: &PacketNet, (flows, mut handles): (Flows, Vec<Handle>)) -> (Self, Vec<Handle>) {
        net.routes.iter().zip(0..).for_each(|(route, session)| handles[route.connection as usize] = PACKETS | session);
        let expected_packets = (net.payload / net.rules.payload.0 as f64).max(program.flows() as f64);
        (Self { flows, carrier: Carrier::new(program, net), sent: None, turn_at: 0, expected_packets }, handles)
    }

    fn pass_on_news(&mut self, agenda: &mut Agenda, mut journal: Option<&mut Journal>) {
        for news in self.carrier.news.drain(..) {
            let (MessageNews::Left { session, time, .. } | MessageNews::Arrived { session, time }) = news;
            let (session, time) = (&self.carrier.sessions[session as usize], time.max(agenda.now()));
            let (connection, bottleneck) = (session.route.connection, session.choke);
            if let (MessageNews::Left { rate, .. }, Some(journal)) = (&news, &mut journal) {
                journal.flow_has_been(connection, Activity::Transfer { connection, rate: *rate, bottleneck });
            }
            let occasion = if matches!(news, MessageNews::Left { .. }) { Occasion::Sent } else { Occasion::Land };
            agenda.push(time, occasion, connection, ORIGIN);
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

    fn send(&mut self, message: Message, agenda: &mut Agenda, journal: Option<&mut Journal>) {
        match session_of(message.handle) {
            Some(session) => self.carrier.begin_message(session, message.bytes, agenda.now().min(LONGEST)),
            None => self.flows.send(message, agenda, journal),
        }
    }

    fn wake(&mut self, event: Due, agenda: &Agenda) {
        match event.kind() {
            Occasion::Sent => self.sent = Some(event.subject()),
            Occasion::Turn => {}
            _ => self.flows.wake(event, agenda),
        }
    }

    fn next_sent(&mut self, now: u64) -> Option<ConnectionId> {
        self.sent.take().or_else(|| self.flows.next_sent(now))
    }

    /// Runs ahead until the lanes have something to do.
    fn settle(&mut self, agenda: &mut Agenda, mut journal: Option<&mut Journal>) {
        self.flows.settle(agenda, journal.as_deref_mut());
        let mut events = 0;
        loop {
            self.pass_on_news(agenda, journal.as_deref_mut());
            let Some(number) = self.carrier.wheel.next() else { return };
            let start = Some(number << self.carrier.wheel.shift).filter(|&it| it < LONGEST).unwrap_or(Time::NEVER.ps());
            if start >= LONGEST || start > agenda.quiet_until() || events >= EVENTS_OF_A_TURN {
                if start < self.turn_at || self.turn_at <= agenda.now() {
                    self.turn_at = start.max(agenda.now());
                    agenda.push(self.turn_at, Occasion::Turn, 0, ORIGIN);
                }
                return;
            }
            let mut slot = self.carrier.wheel.take(number);
            // Whether a link pauses can turn on which of two packets is a nanosecond sooner.
            if self.carrier.pausing.is_some() {
                slot.sort_by_key(|&(time, _)| time);
            }
            slot.iter().for_each(|&(time, event)| self.carrier.handle(time, event));
            events += slot.len();
            self.carrier.wheel.give_back(slot);
        }
    }

    fn note_landing(&self, handle: Handle, now: u64, journal: &mut Journal) -> Mark {
        let session = &self.carrier.sessions[(handle & !PACKETS) as usize];
        let through_empty_queues = session.latency + session.route.forwarding;
        journal.lands(session.route.connection, now.saturating_sub(through_empty_queues.ps()), session.choke)
    }

    fn effort(&self) -> u64 {
        self.flows.effort()
    }

    fn share_done(&self) -> Option<f64> {
        Some((self.carrier.log.packets as f64 / self.expected_packets).min(1.0))
    }

    fn snapshot(&self, _: u64) -> Option<()> {
        None
    }

    fn is_as(&self, (): &(), _: u64) -> bool {
        false
    }

    fn into_log(self) -> Option<PacketLog> {
        let Carrier { log, ports, .. } = self.carrier;
        let ports = Vec::from_iter(ports.into_iter().map(|port| port.history).filter(|it| !it.samples.is_empty()));
        let depths = ports.iter().flat_map(|port| &port.samples).map(|sample| Bytes(sample.depth));
        Some(PacketLog { deepest_queue: depths.fold(log.deepest_queue, Bytes::max), ports, ..log })
    }
}
