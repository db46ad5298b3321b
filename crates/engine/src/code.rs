//! What a lane does.

use collsim_base::{Bytes, Time};

/// How deep loops may nest.
pub const MAX_DEPTH: usize = 4;

/// An index into a lane's ports. Lanes that differ only in their peers therefore share one code.
pub type PortId = u32;

/// The caller's label for a pause, handed back in the run's history.
pub type Tag = u32;

/// The caller's label for a stretch of code, handed back likewise.
pub type Phase = u8;

/// A stopwatch that runs while any lane is inside it.
pub type MeterId = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Instruction {
    Start { port: PortId, bytes: Bytes, phase: Phase },
    Flush,
    Receive { port: PortId },
    Pause { time: Time, tag: Tag, phase: Phase },
    Meet,
    Enter(MeterId),
    Leave(MeterId),
    Repeat { depth: u8, times: u32 },
    Again { depth: u8, body: u32 },
    Halt,
}

/// A lane's instructions, under construction.
#[derive(Clone, Debug, Default)]
pub struct Code {
    pub(crate) ops: Vec<Instruction>,
    pub(crate) flows: u64,
    pub(crate) too_deep: bool,
    phase: Phase,
    /// For each open loop: where it starts, and its count.
    open: Vec<(usize, u32)>,
}

impl Code {
    pub fn clear(&mut self) {
        self.ops.clear();
        self.open.clear();
        (self.flows, self.too_deep, self.phase) = (0, false, 0);
    }

    /// Labels what follows.
    pub fn phase(&mut self, phase: Phase) -> &mut Self {
        self.phase = phase;
        self
    }

    /// Starts a message, once its connection has a free slot, and carries on.
    pub fn start(&mut self, port: PortId, bytes: Bytes) -> &mut Self {
        let times = self.open.iter().fold(1u64, |all, &(_, times)| all.saturating_mul(times.into()));
        self.flows = self.flows.saturating_add(times);
        self.push(Instruction::Start { port, bytes, phase: self.phase })
    }

    /// Waits until the last byte of every started message has left.
    pub fn flush(&mut self) -> &mut Self {
        self.push(Instruction::Flush)
    }

    pub fn send(&mut self, port: PortId, bytes: Bytes) -> &mut Self {
        self.start(port, bytes).flush()
    }

    /// Waits for the next message, and frees its slot.
    pub fn receive(&mut self, port: PortId) -> &mut Self {
        self.push(Instruction::Receive { port })
    }

    pub fn pause(&mut self, time: Time, tag: Tag) -> &mut Self {
        if time.is_zero() { self } else { self.push(Instruction::Pause { time, tag, phase: self.phase }) }
    }

    /// Waits for all lanes of this lane's barrier.
    pub fn meet(&mut self) -> &mut Self {
        self.push(Instruction::Meet)
    }

    /// Has `meter` run until the matching [`Code::leave`].
    pub fn enter(&mut self, meter: MeterId) -> &mut Self {
        self.push(Instruction::Enter(meter))
    }

    /// The same, but if `meter` has just been left, it runs on in one interval.
    pub fn stay(&mut self, meter: MeterId) -> &mut Self {
        match self.ops.pop_if(|last| *last == Instruction::Leave(meter)) {
            Some(_) => self,
            None => self.enter(meter),
        }
    }

    pub fn leave(&mut self, meter: MeterId) -> &mut Self {
        self.push(Instruction::Leave(meter))
    }

    /// Opens a loop, which [`Code::end`] closes.
    pub fn repeat(&mut self, times: u32) -> &mut Self {
        let depth = self.depth();
        self.open.push((self.ops.len(), times));
        if times == 1 {
            return self;
        }
        self.too_deep |= depth >= MAX_DEPTH;
        self.push(Instruction::Repeat { depth: depth as u8, times })
    }

    pub fn end(&mut self) -> &mut Self {
        let Some((start, times)) = self.open.pop().filter(|&(_, times)| times != 1) else { return self };
        let body = self.ops.len() - start - 1;
        if times == 0 || body == 0 {
            self.ops.truncate(start);
            return self;
        }
        self.push(Instruction::Again { depth: self.depth() as u8, body: body as u32 })
    }

    fn depth(&self) -> usize {
        self.open.iter().filter(|&&(_, times)| times != 1).count()
    }

    fn push(&mut self, op: Instruction) -> &mut Self {
        self.ops.push(op);
        self
    }
}
