//! The event loop.

mod alarms;
mod fast_forward;
mod flows;
mod lanes;
mod meters;
mod pace;
mod warm;

use std::collections::VecDeque;

use alarms::Alarms;
use collsim_base::Time;
use fast_forward::FastForward;
use flows::WireState;
use lanes::LaneState;
use meters::Meters;
use pace::{Pace, Paces};

use crate::bundles::Bundles;
use crate::code::Op;
use crate::groups::Groups;
use crate::journal::{Activity, Journal, Mark, ORIGIN};
use crate::program::{NONE, Port, Program};
use crate::queue::{Event, Kind, Queue};
use crate::solver::Solver;
use crate::{Awaited, Failure, Options, Outcome, Record, Waiter};

/// Events between two looks at what is left, at the least; and between two reports of progress.
const CHECK_EVERY: u64 = 1 << 21;
const POLL_EVERY: u64 = 1 << 12;

pub(crate) struct Machine<'a> {
    program: &'a Program,
    /// The connection behind each port.
    ports: Vec<u32>,
    barrier_members: Groups,
    record: Record,

    lanes: Vec<LaneState>,
    wires: Vec<WireState>,
    paces: Paces,
    /// The sizes of messages that wait behind a flow.
    backlogs: Vec<VecDeque<u64>>,
    /// The lanes that wait at each barrier.
    gathered: Vec<u32>,
    queue: Queue,
    solver: Solver,
    alarms: Alarms,
    batch: warm::Batch,
    journal: Option<Journal>,
    meters: Meters,

    running: usize,
    last_to_end: Mark,
    events: u64,
    /// Those that have been started, and those whose last byte has left.
    flows: u64,
    flows_ended: u64,
    /// What fast-forward has jumped over. The clock itself never jumps.
    skipped: Skipped,
}

#[derive(Clone, Copy, Default)]
struct Skipped {
    time: Time,
    flows: u64,
}

impl<'a> Machine<'a> {
    pub fn new(program: &'a Program, &Options { record, log_meters, .. }: &Options) -> Self {
        let barrier_members = Groups::new(program.barriers as usize, |add| {
            let members = program.lanes.iter().zip(0..).filter(|(lane, _)| lane.barrier != NONE);
            members.for_each(|(lane, id)| add(lane.barrier, id));
        });
        // A journal follows each flow's rate by itself.
        let bundles = Bundles::of(program, record == Record::Nothing && program.reuses_connections());
        let solver = Solver::new(program, &bundles.examples);
        Self {
            program,
            ports: program.ports.iter().map(|&(Port::Out(wire) | Port::In(wire))| wire).collect(),
            barrier_members,
            record,
            lanes: program.lanes.iter().map(LaneState::new).collect(),
            wires: program.wires.iter().zip(bundles.of_connection).map(WireState::new).collect(),
            paces: Paces::new(solver.constant_rates()),
            backlogs: Vec::new(),
            gathered: vec![0; program.barriers as usize],
            queue: Queue::new(program.wires.len() > warm::LARGE && program.reuses_connections()),
            batch: warm::Batch::default(),
            solver,
            alarms: Alarms::new(program.capacities.len()),
            journal: (record != Record::Nothing)
                .then(|| Journal::new(program.wires.len(), record == Record::Everything)),
            meters: Meters::new(program.meters, log_meters),
            running: program.lanes.len(),
            last_to_end: ORIGIN,
            events: 0,
            flows: 0,
            flows_ended: 0,
            skipped: Skipped::default(),
        }
    }

    pub fn run(mut self, options: &Options) -> Result<Outcome, Failure> {
        let all_flows = self.program.flows();
        if all_flows > options.max_flows && !options.fast_forward {
            return Err(Failure::TooManyFlows(all_flows));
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
                return self.outcome();
            }
            if self.flows > options.max_flows {
                return Err(Failure::TooManyFlows(all_flows.saturating_sub(self.skipped.flows)));
            }
            self.pace_flows();
            if let Some(fast_forward) = &mut fast_forward {
                fast_forward.watch(&mut self);
            }
            if let Some(journal) = self.journal.as_mut().filter(|journal| journal.wants_pruning()) {
                journal.prune(self.queue.events_mut().map(|event| &mut event.cause));
            }
            if self.events >= next_poll {
                next_poll = self.events + POLL_EVERY;
                if (options.is_cancelled)() {
                    return Err(Failure::Cancelled);
                }
                let done = self.skipped.flows.saturating_add(self.flows_ended);
                options.progress.inspect(|report| report(done as f64 / all_flows.max(1) as f64));
            }
            if self.events >= next_check {
                let left = all_flows.saturating_sub(self.flows).saturating_sub(self.skipped.flows);
                // Expect fast-forward to go on saving the share that it has saved since the last check.
                let (simulated, skipped) = (self.flows - at_check.0, self.skipped.flows - at_check.1);
                let to_simulate = left as f64 * simulated as f64 / simulated.saturating_add(skipped).max(1) as f64;
                if to_simulate > options.max_flows as f64 {
                    return Err(Failure::TooManyFlows(to_simulate as u64));
                }
                (next_check, at_check) = (self.events + check_every, (self.flows, self.skipped.flows));
            }
            if !self.queue.advance() {
                return Err(Failure::Stuck(self.waiters()));
            }
            if self.queue.now() == Time::NEVER.ps() {
                return Err(Failure::Overflow);
            }
        }
    }

    /// About how many events it costs to look at the whole state.
    fn size(&self) -> u64 {
        (self.lanes.len() + self.wires.len()) as u64
    }

    #[inline]
    fn handle(&mut self, event: Event) {
        self.events += 1;
        let id = event.subject();
        match event.kind() {
            Kind::Wake => {
                let cause = self.note_pause(id, event.cause);
                self.resume(id, cause);
            }
            Kind::Leave => self.end_flows(id),
            Kind::Alarm => self.ring(id),
            Kind::Arrive => {
                let wire = &mut self.wires[id as usize];
                wire.arrived += 1;
                wire.under_way -= u8::from(wire.under_way < u8::MAX);
                if std::mem::take(&mut wire.receiver_waits) {
                    let (lane, cause) = (wire.receiver, self.note_latency(id, event.cause));
                    self.resume(lane, cause);
                }
            }
            Kind::SlotFreed => {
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
            Op::Pause { tag, phase, .. } => {
                journal.record(Activity::Pause { lane, tag }, phase, cause, self.queue.now())
            }
            _ => cause,
        }
    }

    /// The simulated time, with what was jumped over.
    fn time(&self) -> Time {
        Time::from_ps(self.queue.now()) + self.skipped.time
    }

    fn outcome(self) -> Result<Outcome, Failure> {
        let time = self.time();
        if time == Time::NEVER {
            return Err(Failure::Overflow);
        }
        let (journal, (meters, intervals)) = (self.journal.as_ref(), self.meters.read());
        Ok(Outcome {
            time,
            lanes_simulated: self.lanes.len(),
            flows_simulated: self.flows,
            skipped: self.skipped.time,
            critical_path: journal.map(|journal| journal.critical_path(self.last_to_end)).unwrap_or_default(),
            timeline: journal.filter(|_| self.record == Record::Everything).map(Journal::timeline).unwrap_or_default(),
            meters,
            intervals,
        })
    }

    fn waiters(&self) -> Vec<Waiter> {
        let waiter = |(state, lane): (&LaneState, u32)| {
            let connection = |port: u32| self.ports[(state.ports + port) as usize];
            let awaits = match self.program.ops[state.next as usize] {
                _ if state.at_barrier => Awaited::Barrier,
                Op::Receive { port } => Awaited::Message(connection(port)),
                Op::Start { port, .. } => Awaited::Slot(connection(port)),
                _ => return None,
            };
            Some(Waiter { lane, awaits })
        };
        self.lanes.iter().zip(0..).filter_map(waiter).collect()
    }
}
