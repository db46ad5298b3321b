//! Handling each instant's events, until all lanes have ended.

use collsim_base::Time;

use super::fast_forward::FastForward;
use super::state::{Engine, LaneState};
use crate::code::Instruction;
use crate::journal::{Activity, Journal, Mark, ORIGIN};
use crate::network::Network;
use crate::queue::{Event, EventKind};
use crate::{Abort, Awaited, Controls, Ending, Record, Waiter};

/// Events between two looks at what is left, at the least; and between two reports of progress.
const CHECK_EVERY: u64 = 1 << 21;
const POLL_EVERY: u64 = 1 << 12;

impl<N: Network> Engine<'_, N> {
    pub fn run(mut self, options: &Controls) -> Result<Ending, Abort> {
        let all_flows = self.program.flows();
        if all_flows > options.max_flows && !options.fast_forward {
            return Err(Abort::TooManyFlows(all_flows));
        }
        let mut fast_forward = options.fast_forward.then(|| FastForward::new(&self));
        // Long enough for fast-forward to show whether it can help.
        let check_every = CHECK_EVERY + 16 * self.size();
        let (mut next_check, mut at_check, mut next_poll) = (check_every, (0, 0), 0);

        for lane in 0..self.lanes.len() as u32 {
            self.resume(lane, ORIGIN);
        }
        loop {
            while let Some(event) = self.queue.pop_due() {
                if self.queue.has_upcoming() {
                    self.warm_up();
                }
                self.handle(event);
            }
            if self.running == 0 {
                return self.ending(options.record);
            }
            if self.flows > options.max_flows || self.flows + self.network.effort() > options.max_effort {
                return Err(Abort::TooManyFlows(all_flows.saturating_sub(self.skipped.flows)));
            }
            self.network.settle(&mut self.queue, self.journal.as_mut());
            if let Some(fast_forward) = &mut fast_forward {
                fast_forward.watch(&mut self);
            }
            if let Some(journal) = self.journal.as_mut().filter(|journal| journal.wants_pruning()) {
                journal.prune(self.queue.events_mut().map(|event| &mut event.cause));
            }
            if self.events >= next_poll {
                next_poll = self.events + POLL_EVERY;
                if (options.is_cancelled)() {
                    return Err(Abort::Cancelled);
                }
                let done = self.skipped.flows.saturating_add(self.flows_ended);
                let share = self.network.share_done().unwrap_or(done as f64 / all_flows.max(1) as f64);
                options.progress.inspect(|report| report(share));
            }
            if self.events >= next_check {
                let left = all_flows.saturating_sub(self.flows).saturating_sub(self.skipped.flows);
                // Expect fast-forward to go on saving the share that it has saved since the last check.
                let (simulated, skipped) = (self.flows - at_check.0, self.skipped.flows - at_check.1);
                let to_simulate = left as f64 * simulated as f64 / simulated.saturating_add(skipped).max(1) as f64;
                if to_simulate > options.max_flows as f64 {
                    return Err(Abort::TooManyFlows(to_simulate as u64));
                }
                (next_check, at_check) = (self.events + check_every, (self.flows, self.skipped.flows));
            }
            if !self.queue.advance() {
                return Err(Abort::Stuck(self.waiters()));
            }
            if self.queue.now() == Time::NEVER.ps() {
                return Err(Abort::Overflow);
            }
        }
    }

    #[inline]
    fn handle(&mut self, event: Event) {
        self.events += 1;
        let id = event.subject();
        match event.kind() {
            EventKind::Wake => {
                let cause = self.note_pause(id, event.cause);
                self.resume(id, cause);
            }
            EventKind::Land => self.land(id),
            EventKind::Leave | EventKind::Alarm | EventKind::Sent | EventKind::Turn => {
                self.network.wake(event, &self.queue);
                while let Some(connection) = self.network.next_sent(self.queue.now()) {
                    self.end_message(connection);
                }
            }
            EventKind::Arrive => {
                let wire = &mut self.wires[id as usize];
                wire.arrived += 1;
                wire.under_way -= u8::from(wire.under_way < u8::MAX);
                if std::mem::take(&mut wire.receiver_waits) {
                    let (lane, cause) = (wire.receiver, self.note_latency(id, event.cause));
                    self.resume(lane, cause);
                }
            }
            EventKind::SlotFreed => {
                let wire = &mut self.wires[id as usize];
                wire.free_slots += 1;
                if std::mem::take(&mut wire.sender_waits) {
                    let (lane, cause) = (wire.sender, self.note_latency(id, event.cause));
                    self.resume(lane, cause);
                }
            }
        }
    }

    #[inline]
    fn note_latency(&mut self, connection: u32, cause: Mark) -> Mark {
        self.journal.as_mut().map_or(ORIGIN, |journal| journal.latency(connection, cause, self.queue.now()))
    }

    #[inline]
    fn note_pause(&mut self, lane: u32, cause: Mark) -> Mark {
        let Some(journal) = &mut self.journal else { return cause };
        match self.program.ops[self.lanes[lane as usize].next as usize - 1] {
            Instruction::Pause { tag, phase, .. } => {
                journal.record(Activity::Pause { lane, tag }, phase, cause, self.queue.now())
            }
            _ => cause,
        }
    }

    fn ending(self, record: Record) -> Result<Ending, Abort> {
        let time = self.time();
        if time == Time::NEVER {
            return Err(Abort::Overflow);
        }
        let (journal, (meters, intervals)) = (self.journal.as_ref(), self.meters.read());
        Ok(Ending {
            time,
            lanes_simulated: self.lanes.len(),
            flows_simulated: self.flows,
            skipped: self.skipped.time,
            critical_path: journal.map(|journal| journal.critical_path(self.last_to_end)).unwrap_or_default(),
            timeline: journal.filter(|_| record == Record::Everything).map(Journal::timeline).unwrap_or_default(),
            meters,
            intervals,
            packets: self.network.into_log(),
        })
    }

    fn waiters(&self) -> Vec<Waiter> {
        let waiter = |(state, lane): (&LaneState, u32)| {
            let connection = |port: u32| self.ports[(state.ports + port) as usize];
            let awaits = match self.program.ops[state.next as usize] {
                _ if state.at_barrier => Awaited::Barrier,
                Instruction::Receive { port } => Awaited::Message(connection(port)),
                Instruction::Start { port, .. } => Awaited::Slot(connection(port)),
                _ => return None,
            };
            Some(Waiter { lane, awaits })
        };
        self.lanes.iter().zip(0..).filter_map(waiter).collect()
    }
}
