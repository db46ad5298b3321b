//! Jumping over the periods of a state that repeats, shifted in time.
//!
//! A watcher keeps one snapshot and renews it at growing intervals (Brent's cycle detection). If the state returns
//! to it except for loop counters, the same stretch will recur until some loop ends, so the counters are wound
//! forward. The states right after such jumps are watched in the same way, which finds the periods of outer loops.

use std::collections::VecDeque;

use collsim_base::Time;

use super::{LaneState, Machine, Meters, Pace, Skipped, WireState};
use crate::code::MAX_DEPTH;
use crate::queue::Kind;

pub(super) struct FastForward {
    /// The first watches every instant; each other, the jumps of the one before.
    watchers: [Watcher; MAX_DEPTH],
}

#[derive(Default)]
struct Watcher {
    snapshot: Option<Snapshot>,
    /// In events, as are the next two.
    interval: u64,
    renew_at: u64,
    /// Failed comparisons are paid for by waiting, so they never cost more than the run itself.
    rest_until: u64,
}

struct Snapshot {
    fingerprint: (u64, u64),
    lanes: Vec<LaneState>,
    wires: Vec<WireState>,
    paces: Vec<Pace>,
    trailing: Vec<(u32, i128)>,
    backlogs: Vec<VecDeque<u64>>,
    pending: Vec<(u64, Kind, u32)>,
    meters: Meters,
    now: u64,
    flows: u64,
    skipped: Skipped,
}

impl FastForward {
    pub fn new(machine: &Machine) -> Self {
        let mut watchers = <[Watcher; MAX_DEPTH]>::default();
        watchers[0].restart(machine, true);
        Self { watchers }
    }

    #[inline]
    pub fn watch(&mut self, machine: &mut Machine) {
        for (level, watcher) in self.watchers.iter_mut().enumerate() {
            if !watcher.jumps(machine) {
                return;
            }
            watcher.restart(machine, level == 0);
        }
    }
}

impl Watcher {
    fn restart(&mut self, machine: &Machine, sees_every_instant: bool) {
        let interval = 64 + 4 * machine.size();
        let renew_at = machine.events + if sees_every_instant { interval } else { 0 };
        *self = Self { snapshot: None, interval, renew_at, rest_until: 0 };
    }

    #[inline]
    fn jumps(&mut self, machine: &mut Machine) -> bool {
        if let Some(snapshot) = &self.snapshot
            && snapshot.fingerprint == machine.queue.fingerprint()
            && machine.events >= self.rest_until
        {
            match snapshot.periods_ahead(machine) {
                Ok(periods) => {
                    snapshot.jump(machine, periods);
                    return true;
                }
                Err(compared) => self.rest_until = machine.events + compared as u64 / 4,
            }
        }
        if machine.events >= self.renew_at {
            let age = self.snapshot.as_ref().map_or(0, |_| machine.events + self.interval - self.renew_at);
            self.interval = self.interval.max(age + age / 2);
            self.renew_at = machine.events + self.interval;
            self.snapshot = Some(Snapshot::of(machine));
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

/// The events to come, counted from now. The ends of flows are left out: the paces hold them.
fn pending(machine: &Machine) -> Vec<(u64, Kind, u32)> {
    let events = machine.queue.events().filter(|event| !matches!(event.kind(), Kind::Leave | Kind::Alarm));
    let mut pending: Vec<_> = events.map(|it| (it.time - machine.queue.now(), it.kind(), it.subject())).collect();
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

impl Snapshot {
    fn of(machine: &Machine) -> Self {
        let now = machine.queue.now();
        Self {
            fingerprint: machine.queue.fingerprint(),
            lanes: machine.lanes.clone(),
            wires: machine.wires.iter().map(|wire| relative(wire, now)).collect(),
            paces: machine.paces.of_bundle.iter().map(|pace| pace.relative(now)).collect(),
            trailing: machine.paces.trailing().collect(),
            backlogs: machine.backlogs.clone(),
            pending: pending(machine),
            meters: machine.meters.clone(),
            now,
            flows: machine.flows,
            skipped: machine.skipped,
        }
    }

    /// How often the stretch since this snapshot will recur; or, if never, how much state it took to see that.
    fn periods_ahead(&self, machine: &Machine) -> Result<u32, usize> {
        let mut periods = u32::MAX;
        for (index, (then, now)) in self.lanes.iter().zip(&machine.lanes).enumerate() {
            periods = moves_left(then, now).filter(|&moves| moves > 0).ok_or(index)?.min(periods);
        }
        let same = periods < u32::MAX
            && self.wires.iter().zip(&machine.wires).all(|(then, now)| *then == relative(now, machine.queue.now()))
            && self
                .paces
                .iter()
                .zip(&machine.paces.of_bundle)
                .all(|(then, now)| *then == now.relative(machine.queue.now()))
            && self.trailing.iter().copied().eq(machine.paces.trailing())
            && self.backlogs == machine.backlogs
            && self.pending == pending(machine);
        if same { Ok(periods) } else { Err(machine.size() as usize) }
    }

    fn jump(&self, machine: &mut Machine, periods: u32) {
        for (then, lane) in self.lanes.iter().zip(&mut machine.lanes) {
            for (then, rounds) in then.rounds.iter().zip(&mut lane.rounds) {
                *rounds -= periods * (then - *rounds);
            }
        }
        machine.meters.repeat(&self.meters, periods);
        let (now, skipped, periods) = (machine.queue.now(), &mut machine.skipped, u64::from(periods));
        let period = Time::from_ps(now - self.now) + (skipped.time - self.skipped.time);
        let flows = (machine.flows - self.flows).saturating_add(skipped.flows - self.skipped.flows);
        skipped.time += period * periods;
        skipped.flows = skipped.flows.saturating_add(flows.saturating_mul(periods));
        if let Some(journal) = &mut machine.journal {
            journal.repeat(self.now..now, periods + 1);
        }
    }
}
