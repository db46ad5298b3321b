//! The state of a run.

use std::collections::VecDeque;

use collsim_base::{Lists, Time};

use super::meters::Meters;
use crate::code::MAX_DEPTH;
use crate::ids::NONE;
use crate::journal::{Journal, Mark, ORIGIN};
use crate::network::{Handle, Network};
use crate::program::{Delivery, LaneEntry, Port, Program, Wire};
use crate::queue::{Event, EventQueue};
use crate::{Controls, LaneId, Record};

/// Connections from which a run outgrows the cache.
const LARGE: usize = 8000;

pub(crate) struct Engine<'a, N> {
    pub(super) program: &'a Program,
    /// The connection behind each port.
    pub(super) ports: Vec<u32>,
    pub(super) barrier_members: Lists,

    pub(super) lanes: Vec<LaneState>,
    pub(super) wires: Vec<WireState>,
    pub(super) network: N,
    /// The sizes of messages that wait behind one that is leaving.
    pub(super) backlogs: Vec<VecDeque<u64>>,
    /// The lanes that wait at each barrier.
    pub(super) gathered: Vec<u32>,
    pub(super) queue: EventQueue,
    pub(super) upcoming: Upcoming,
    pub(super) journal: Option<Journal>,
    pub(super) meters: Meters,

    pub(super) running: usize,
    pub(super) last_to_end: Mark,
    pub(super) events: u64,
    /// Those that have been started, and those whose last byte has left.
    pub(super) flows: u64,
    pub(super) flows_ended: u64,
    /// What fast-forward has jumped over. The clock itself never jumps.
    pub(super) skipped: Skipped,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Skipped {
    pub time: Time,
    pub flows: u64,
}

/// What the next events are about, while that is fetched into the cache.
#[derive(Default)]
pub(super) struct Upcoming {
    pub lanes: Vec<u32>,
    pub wires: Vec<u32>,
    pub of_network: Vec<Event>,
}

impl<'a, N: Network> Engine<'a, N> {
    /// The `network` knows the connections by these `handles`.
    pub fn new(
        program: &'a Program,
        (network, handles): (N, Vec<Handle>),
        &Controls { record, log_meters, .. }: &Controls,
    ) -> Self {
        let barrier_members = Lists::new(program.barriers as usize, |add| {
            let members = program.lanes.iter().zip(0..).filter(|(lane, _)| lane.barrier != NONE);
            members.for_each(|(lane, id)| add(lane.barrier, id));
        });
        Self {
            program,
            ports: program.ports.iter().map(|&(Port::Out(wire) | Port::In(wire))| wire).collect(),
            barrier_members,
            lanes: program.lanes.iter().map(LaneState::new).collect(),
            wires: program.wires.iter().zip(handles).map(WireState::new).collect(),
            network,
            backlogs: Vec::new(),
            gathered: vec![0; program.barriers as usize],
            queue: EventQueue::new(program.wires.len() > LARGE && program.reuses_connections()),
            upcoming: Upcoming::default(),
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

    /// About how many events it costs to look at the whole state.
    pub(super) fn size(&self) -> u64 {
        (self.lanes.len() + self.wires.len()) as u64
    }

    /// The simulated time, with what was jumped over.
    pub(super) fn time(&self) -> Time {
        Time::from_ps(self.queue.now()) + self.skipped.time
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(align(32))]
pub(super) struct LaneState {
    /// The op to run next.
    pub next: u32,
    pub ports: u32,
    /// Messages that hold this lane until they have left.
    pub unsent: u32,
    pub flushing: bool,
    pub at_barrier: bool,
    /// For each open loop, the rounds left, this one included.
    pub rounds: [u32; MAX_DEPTH],
}

impl LaneState {
    pub fn new(lane: &LaneEntry) -> Self {
        let rounds = [0; MAX_DEPTH];
        Self { next: lane.code, ports: lane.ports.start, unsent: 0, flushing: false, at_barrier: false, rounds }
    }
}

/// A connection's constants and state, together because every event needs both. Sentinels keep it small.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct WireState {
    pub latency: u64,
    pub sender: LaneId,
    pub receiver: LaneId,
    pub handle: Handle,
    pub delivery: Delivery,

    pub sender_waits: bool,
    pub receiver_waits: bool,
    /// `u16::MAX` if it has no slots.
    pub free_slots: u16,
    /// When one more slot comes free, or zero. Few senders wait for it, so it gets an event only if this one does.
    pub slot_due: u64,
    /// Messages that have an event for their arrival. The count sticks at its top.
    pub under_way: u8,
    /// Messages that have arrived and are not yet received.
    pub arrived: u32,
    pub backlog: u32,
    /// It has a flow.
    pub busy: bool,
}

impl WireState {
    pub fn new((wire, handle): (&Wire, Handle)) -> Self {
        Self {
            latency: wire.connection.latency.ps(),
            sender: wire.sender,
            receiver: wire.receiver,
            handle,
            delivery: wire.connection.delivery,
            under_way: 0,
            sender_waits: false,
            receiver_waits: false,
            free_slots: wire.connection.slots.map_or(u16::MAX, |slots| slots.get().min(u16::MAX - 1)),
            slot_due: 0,
            arrived: 0,
            backlog: NONE,
            busy: false,
        }
    }

    pub fn has_slots(&self) -> bool {
        self.free_slots != u16::MAX
    }

    #[inline]
    pub fn collect_slot(&mut self, now: u64) {
        if (1..=now).contains(&self.slot_due) {
            (self.free_slots, self.slot_due) = (self.free_slots + 1, 0);
        }
    }
}
