use crate::{CallId, EventId, KernelId, Label};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Compute(KernelId),
    /// Starts when the whole group has come, and ends for all at once.
    Collective(CallId),
    /// Ends when the message has left, whether or not its receiver has come.
    Send(CallId),
    Receive(CallId),
    Signal(EventId),
    /// Takes one signal.
    Wait(EventId, Label),
    /// Runs the ops up to the matching `End` so many times.
    Repeat(u32),
    End,
}

/// Ops that one rank runs in order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stream {
    ops: Vec<Op>,
}

impl Stream {
    pub fn ops(&self) -> &[Op] {
        &self.ops
    }

    /// A loop that stays empty is dropped.
    pub fn push(&mut self, op: Op) -> &mut Self {
        if self.ops.pop_if(|last| op == Op::End && matches!(last, Op::Repeat(_))).is_none() {
            self.ops.push(op);
        }
        self
    }

    /// Each op but those of loops, with how often it runs.
    pub fn counted_ops(&self) -> impl Iterator<Item = (Op, u64)> {
        let (mut outer, mut runs) = (Vec::new(), 1u64);
        self.ops.iter().filter_map(move |&op| {
            match op {
                Op::Repeat(times) => {
                    outer.push(runs);
                    runs = runs.saturating_mul(times.into());
                }
                Op::End => runs = outer.pop().unwrap_or(1),
                _ => return Some((op, runs)),
            }
            None
        })
    }
}
