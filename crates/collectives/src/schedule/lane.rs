//! A lane: a short program that one rank runs in order, beside its other lanes.

use collsim_base::{Bytes, Rank};

use crate::schedule::{Chunks, Stride};

/// The far end of a FIFO connection. The k-th send from one rank to another on a channel meets the k-th receive
/// there; one lane owns each end. A rank may name itself, so that one of its lanes can wait for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Peer {
    pub rank: Rank,
    pub channel: u32,
    /// Between nodes, send through the port nearest this rank, and not the one nearest the receiver.
    pub rail: Option<Rank>,
}

impl Peer {
    pub fn on(rank: Rank, channel: u32) -> Self {
        Self { rank, channel, rail: None }
    }

    #[must_use]
    pub fn by_rail(self, rail: Rank) -> Self {
        Self { rail: Some(rail), ..self }
    }
}

impl From<Rank> for Peer {
    fn from(rank: Rank) -> Self {
        Self::on(rank, 0)
    }
}

/// What a library does between transfers. It takes time, and changes no data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// Checking and setting flags, once a step.
    Signal,
    /// A pass over the chunks that no send covers.
    Copy,
    /// Writing the chunks to where a NIC takes them from.
    Stage,
    /// Serving so many peers with the chunks, beyond the first.
    Peers(u32),
    /// Waiting for so many other messages that the NIC is handed at the same time.
    Queue(u32),
    /// A fused kernel's pass over the chunks, in which it also moves so many bytes over its GPU's own links.
    Drive(Bytes),
}

#[derive(Clone, Debug)]
pub enum Step {
    /// Starts a send and carries on.
    Start {
        to: Peer,
        chunks: Chunks,
    },
    /// Waits until the last byte of every started send has left.
    Flush,
    Receive {
        from: Peer,
        into: Chunks,
        add: bool,
    },
    Copy {
        from: Chunks,
        into: Chunks,
        add: bool,
    },
    Work(Work, Chunks),
    /// Runs the steps up to the matching `End` so many times.
    Repeat {
        times: u32,
        stride: Stride,
    },
    End,
    /// Names the steps that follow, for explanations and traces.
    Phase(&'static str),
}

#[derive(Clone, Debug)]
pub struct Lane {
    steps: Vec<Step>,
}

impl Default for Lane {
    fn default() -> Self {
        Self::new()
    }
}

impl Lane {
    /// A longer lane is cut off, and then refused, so that no algorithm can exhaust memory with one.
    pub const MAX_STEPS: usize = 1 << 21;

    pub fn new() -> Self {
        Self { steps: Vec::with_capacity(8) }
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Holds the lane until the last byte has left.
    pub fn send(&mut self, to: impl Into<Peer>, chunks: Chunks) -> &mut Self {
        self.start(to, chunks).flush()
    }

    /// The same for sends that run at once.
    pub fn send_all(&mut self, sends: impl IntoIterator<Item = (impl Into<Peer>, Chunks)>) -> &mut Self {
        sends.into_iter().fold(self, |lane, (to, chunks)| lane.start(to, chunks)).flush()
    }

    /// Starts one of a group of sends that run at once; [`Lane::flush`] waits for them.
    pub fn start(&mut self, to: impl Into<Peer>, chunks: Chunks) -> &mut Self {
        self.push(Step::Start { to: to.into(), chunks })
    }

    pub fn flush(&mut self) -> &mut Self {
        self.push(Step::Flush)
    }

    pub fn receive(&mut self, from: impl Into<Peer>, into: Chunks) -> &mut Self {
        self.receive_or_add(from, into, false)
    }

    pub fn receive_and_add(&mut self, from: impl Into<Peer>, into: Chunks) -> &mut Self {
        self.receive_or_add(from, into, true)
    }

    pub fn receive_or_add(&mut self, from: impl Into<Peer>, into: Chunks, add: bool) -> &mut Self {
        self.push(Step::Receive { from: from.into(), into, add })
    }

    pub fn copy(&mut self, from: Chunks, into: Chunks) -> &mut Self {
        self.push(Step::Copy { from, into, add: false })
    }

    pub fn add(&mut self, from: Chunks, into: Chunks) -> &mut Self {
        self.push(Step::Copy { from, into, add: true })
    }

    pub fn work(&mut self, work: Work, on: Chunks) -> &mut Self {
        self.push(Step::Work(work, on))
    }

    pub fn phase(&mut self, name: &'static str) -> &mut Self {
        self.push(Step::Phase(name))
    }

    /// Runs what `body` adds `times` times, moving its chunks by `stride` each round.
    pub fn repeat(&mut self, times: u32, stride: Stride, body: impl FnOnce(&mut Self)) -> &mut Self {
        if times > 0 {
            body(self.push(Step::Repeat { times, stride }));
            self.push(Step::End);
        }
        self
    }

    /// Each step, with how often it runs.
    pub fn counted_steps(&self) -> impl Iterator<Item = (&Step, u64)> {
        let mut outer = Vec::new();
        self.steps.iter().scan(1u64, move |runs, step| {
            match step {
                Step::Repeat { times, .. } => outer.push(std::mem::replace(runs, runs.saturating_mul((*times).into()))),
                Step::End => *runs = outer.pop().unwrap_or(1),
                _ => {}
            }
            Some((step, *runs))
        })
    }

    /// Without the steps for which `edit` gives `None`.
    pub(crate) fn edited(self, edit: impl Fn(Step) -> Option<Step>) -> Self {
        Self { steps: self.steps.into_iter().filter_map(edit).collect() }
    }

    fn push(&mut self, step: Step) -> &mut Self {
        if self.steps.len() <= Self::MAX_STEPS {
            self.steps.push(step);
        }
        self
    }
}
