use std::fmt;

/// These three index the lists of a [`Graph`](super::Graph).
pub type KernelId = u32;

pub type CallId = u32;

pub type CommunicatorId = u32;

/// Counts signals from one stream of a rank to one other.
pub type EventId = u32;

/// A kind of work; an index into [`Graph::labels`](super::Graph::labels).
pub type Label = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StreamOp {
    Compute(KernelId),
    /// Starts when the whole group has come, and ends for all at once.
    Collective(CallId),
    /// Ends when the message has left, whether or not its receiver has come.
    Send(CallId),
    Receive(CallId),
    Signal(EventId),
    /// Takes one signal.
    Wait(EventId, Label),
    /// Runs the ops up to the matching `End` so many times, which is at least once.
    Repeat(u32),
    End,
}

/// Ops that one rank runs in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Stream {
    pub name: &'static str,
    /// Tells those of one name apart.
    pub number: Option<u32>,
    pub(crate) ops: Vec<StreamOp>,
}

impl fmt::Display for Stream {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.name)?;
        self.number.map_or(Ok(()), |number| write!(f, " {number}"))
    }
}

impl Stream {
    pub fn new(name: &'static str, number: Option<u32>, ops: Vec<StreamOp>) -> Self {
        Self { name, number, ops }
    }

    /// The ops in the order in which they run, without those of loops.
    pub fn unrolled(&self) -> impl Iterator<Item = StreamOp> {
        let (mut next, mut open) = (0, Vec::<(usize, u32)>::new());
        std::iter::from_fn(move || {
            loop {
                next += 1;
                match *self.ops.get(next - 1)? {
                    StreamOp::Repeat(times) => open.push((next, times)),
                    StreamOp::End => {
                        if let Some((start, left @ 2..)) = open.pop() {
                            next = open.push_mut((start, left - 1)).0;
                        }
                    }
                    op => return Some(op),
                }
            }
        })
    }

    pub fn ops(&self) -> &[StreamOp] {
        &self.ops
    }

    /// A loop that stays empty is dropped.
    pub fn push(&mut self, op: StreamOp) -> &mut Self {
        if self.ops.pop_if(|last| op == StreamOp::End && matches!(last, StreamOp::Repeat(_))).is_none() {
            self.ops.push(op);
        }
        self
    }

    /// Each op but those of loops, with how often it runs.
    pub fn counted_ops(&self) -> impl Iterator<Item = (StreamOp, u64)> {
        let (mut outer, mut runs) = (Vec::new(), 1u64);
        self.ops.iter().filter_map(move |&op| {
            match op {
                StreamOp::Repeat(times) => {
                    outer.push(runs);
                    runs = runs.saturating_mul(times.into());
                }
                StreamOp::End => runs = outer.pop().unwrap_or(1),
                _ => return Some((op, runs)),
            }
            None
        })
    }
}
