//! Jumping over the periods of a state that repeats, shifted in time.
//!
//! A watcher keeps one snapshot and renews it at growing intervals (Brent's cycle detection). If the state returns
//! to it except for loop counters, the same stretch will recur until some loop ends, so the counters are wound
//! forward. The states right after such jumps are watched in the same way, which finds the periods of outer loops.

use std::collections::VecDeque;

use collsim_base::Time;

use super::meters::Meters;
use super::state::{Engine, LaneState, Skipped, WireState};
use crate::code::MAX_DEPTH;
use crate::network::Network;
use crate::queue::EventKind;

pub(super) struct FastForward<N: Network> {
    /// The first watches every instant; each other, the jumps of the one before.
    watchers: [Watcher<N>; MAX_DEPTH],
}

struct Watcher<N: Network> {
    snapshot: Option<Snapshot<N>>,
    /// In events, as are the next two.
    interval: u64,
    renew_at: u64,
    /// Failed comparisons are paid for by waiting, so they never cost more than the run itself.
    rest_until: u64,
}

struct Snapshot<N: Network> {
    fingerprint: (u64, u64),
    lanes: Vec<LaneState>,
    wires: Vec<WireState>,
    network: N::Snapshot,
    backlogs: Vec<VecDeque<u64>>,
    pending: Vec<(u64, EventKind, u32)>,
    meters: Meters,
    now: u64,
    flows: u64,
    skipped: Skipped,
}

impl<N: Network> FastForward<N> {
    pub fn new(engine: &Engine<N>) -> Self {
        let mut watchers: [Watcher<N>; MAX_DEPTH] =
            std::array::from_fn(|_| Watcher { snapshot: None, interval: 0, renew_at: 0, rest_until: 0 });
        watchers[0].restart(engine, true);
        Self { watchers }
    }

    #[inline]
    pub fn watch(&mut self, engine: &mut Engine<N>) {
        for (depth, watcher) in self.watchers.iter_mut().enumerate() {
            if !watcher.jumps(engine) {
                return;
            }
            watcher.restart(engine, depth == 0);
        }
    }
}

impl<N: Network> Watcher<N> {
    fn restart(&mut self, engine: &Engine<N>, sees_every_instant: bool) {
        let interval = 64 + 4 * engine.size();
        let renew_at = engine.events + if sees_every_instant { interval } else { 0 };
        *self = Self { snapshot: None, interval, renew_at, rest_until: 0 };
    }

    #[inline]
    fn jumps(&mut self, engine: &mut Engine<N>) -> bool {
        if let Some(snapshot) = &self.snapshot
            && snapshot.fingerprint == engine.queue.fingerprint()
            && engine.events >= self.rest_until
        {
            match snapshot.periods_ahead(engine) {
                Ok(periods) => {
                    snapshot.jump(engine, periods);
                    return true;
                }
                Err(compared) => self.rest_until = engine.events + compared as u64 / 4,
            }
        }
        if engine.events >= self.renew_at {
            let age = self.snapshot.as_ref().map_or(0, |_| engine.events + self.interval - self.renew_at);
            self.interval = self.interval.max(age + age / 2);
            self.renew_at = engine.events + self.interval;
            self.snapshot = Snapshot::of(engine);
        }
        false
    }
}

/// A connection's state with its times counted from `now`.
fn relative(wire: &WireState, now: u64) -> WireState {
    let mut wire = *wire;
    wire.collect_slot(now);
    wire.slot_due = wire.slot_due.saturating_sub(now);
    wire
}

/// The events to come, counted from now. The network's are left out, since its snapshot stands for them.
fn pending<N>(engine: &Engine<N>) -> Vec<(u64, EventKind, u32)> {
    let events = engine.queue.events().filter(|event| !matches!(event.kind(), EventKind::Leave | EventKind::Alarm));
    let mut pending: Vec<_> = events.map(|it| (it.time - engine.queue.now(), it.kind(), it.subject())).collect();
    pending.sort_unstable();
    pending
}

/// How many more times a lane can make the move from `then` to `now`; `None` if it is not a move round one loop.
fn moves_left(then: &LaneState, now: &LaneState) -> Option<u32> {
    if (LaneState { rounds: now.rounds, ..*then }) != *now {
        return None;
    }
    let mut changed = then.rounds.iter().zip(now.rounds).filter(|(then, now)| *then != now);
    match (changed.next(), changed.next()) {
        (None, _) => Some(u32::MAX),
        (Some((then, now)), None) => Some(now.checked_sub(1)? / then.checked_sub(now)?),
        _ => None,
    }
}

impl<N: Network> Snapshot<N> {
    fn of(engine: &Engine<N>) -> Option<Self> {
        let now = engine.queue.now();
        Some(Self {
            fingerprint: engine.queue.fingerprint(),
            lanes: engine.lanes.clone(),
            wires: engine.wires.iter().map(|wire| relative(wire, now)).collect(),
            network: engine.network.snapshot(now)?,
            backlogs: engine.backlogs.clone(),
            pending: pending(engine),
            meters: engine.meters.clone(),
            now,
            flows: engine.flows,
            skipped: engine.skipped,
        })
    }

    /// How often the stretch since this snapshot will recur; or, if never, how much state it took to see that.
    fn periods_ahead(&self, engine: &Engine<N>) -> Result<u32, usize> {
        let mut periods = u32::MAX;
        for (index, (then, now)) in self.lanes.iter().zip(&engine.lanes).enumerate() {
            periods = moves_left(then, now).filter(|&moves| moves > 0).ok_or(index)?.min(periods);
        }
        let same = periods < u32::MAX
            && self.wires.iter().zip(&engine.wires).all(|(then, now)| *then == relative(now, engine.queue.now()))
            && engine.network.is_as(&self.network, engine.queue.now())
            && self.backlogs == engine.backlogs
            && self.pending == pending(engine);
        if same { Ok(periods) } else { Err(engine.size() as usize) }
    }

    fn jump(&self, engine: &mut Engine<N>, periods: u32) {
        for (then, lane) in self.lanes.iter().zip(&mut engine.lanes) {
            for (then, rounds) in then.rounds.iter().zip(&mut lane.rounds) {
                *rounds -= periods * (then - *rounds);
            }
        }
        engine.meters.repeat(&self.meters, periods);
        let (now, skipped, periods) = (engine.queue.now(), &mut engine.skipped, u64::from(periods));
        let period = Time::from_ps(now - self.now) + (skipped.time - self.skipped.time);
        let flows = (engine.flows - self.flows).saturating_add(skipped.flows - self.skipped.flows);
        skipped.time += period * periods;
        skipped.flows = skipped.flows.saturating_add(flows.saturating_mul(periods));
        if let Some(journal) = &mut engine.journal {
            journal.repeat(self.now..now, periods + 1);
        }
    }
}
