//! Graphs made of others: later, again and again, and side by side.

use collsim_base::Time;

use crate::graph::{Call, Communicator, EventId, Graph, Kernel, Stream, StreamOp, TimeKind};

impl Graph {
    /// Each rank starts so much later.
    #[must_use]
    pub fn delayed(mut self, delay: Time) -> Self {
        if !delay.is_zero() {
            let label = self.label("before the start", TimeKind::Idle);
            let kernel = self.costs.kernel(label, delay);
            self.roles.iter_mut().flatten().for_each(|stream| stream.ops.insert(0, StreamOp::Compute(kernel)));
        }
        self
    }

    /// Whether [`Graph::repeated`] has to copy its ops, since loops nest only so deep.
    pub fn has_loops(&self) -> bool {
        self.roles.iter().flatten().any(|stream| stream.ops.contains(&StreamOp::End))
    }

    /// A rank starts again when all its streams have ended.
    #[must_use]
    pub fn repeated(mut self, times: u32) -> Self {
        let (has_loops, label) = (self.has_loops(), self.label("the next round", TimeKind::Idle));
        let kind = |kernel: u32| self.labels[self.costs.kernels[kernel as usize].label as usize].1;
        let is_before_start =
            |op: &StreamOp| matches!(*op, StreamOp::Compute(kernel) if kind(kernel) == TimeKind::Idle);
        for streams in self.roles.iter_mut().filter(|_| times > 1) {
            let event = |op: &StreamOp| {
                if let StreamOp::Signal(event) | StreamOp::Wait(event, _) = *op { event + 1 } else { 0 }
            };
            let free: EventId = streams.iter().flat_map(|stream| &stream.ops).map(event).max().unwrap_or(0);
            if let Some((first, others)) = streams.split_first_mut() {
                let events = (free..).step_by(2).take(others.len());
                first.ops.extend(events.clone().map(|ended| StreamOp::Wait(ended, label)));
                first.ops.extend(events.clone().map(|ended| StreamOp::Signal(ended + 1)));
                others
                    .iter_mut()
                    .zip(events)
                    .for_each(|(it, ended)| it.ops.extend([StreamOp::Signal(ended), StreamOp::Wait(ended + 1, label)]));
            }
            for Stream { ops, .. } in streams {
                // What comes before the start happens once.
                let again = Vec::from_iter(ops.iter().copied().filter(|op| !is_before_start(op)));
                ops.extend(match has_loops {
                    true => again.repeat(times as usize - 1),
                    false => [&[StreamOp::Repeat(times - 1)], &again[..], &[StreamOp::End]].concat(),
                });
            }
        }
        self
    }

    /// With the ranks of `other` after its own.
    #[must_use]
    pub fn beside(mut self, other: Self) -> Self {
        let [kernels, calls, labels, communicators, roles, ranks] = [
            self.costs.kernels.len(),
            self.costs.calls.len(),
            self.labels.len(),
            self.communicators.len(),
            self.roles.len(),
            self.role_of.len(),
        ]
        .map(|count| count as u32);
        self.roles.extend(other.roles);
        for op in self.roles[roles as usize..].iter_mut().flatten().flat_map(|stream| &mut stream.ops) {
            match op {
                StreamOp::Compute(kernel) => *kernel += kernels,
                StreamOp::Collective(call) | StreamOp::Send(call) | StreamOp::Receive(call) => *call += calls,
                StreamOp::Wait(_, label) => *label += labels,
                StreamOp::Signal(_) | StreamOp::Repeat(_) | StreamOp::End => {}
            }
        }
        let moved = |it: Communicator| Communicator::new(it.size(), it.groups().flatten().map(|rank| rank + ranks));
        self.communicators.extend(other.communicators.into_iter().map(moved));
        self.role_of.extend(other.role_of.into_iter().map(|role| role + roles));
        self.costs.kernels.extend(other.costs.kernels.into_iter().map(|it| Kernel { label: it.label + labels, ..it }));
        let efficiencies = self.costs.efficiencies.len() as u32;
        let call = |it: Call| {
            let efficiency = it.efficiency.map(|index| index + efficiencies);
            Call { label: it.label + labels, communicator: it.communicator + communicators, efficiency, ..it }
        };
        self.costs.efficiencies.extend(other.costs.efficiencies);
        self.costs.matrices.extend(other.costs.matrices);
        self.costs.calls.extend(other.costs.calls.into_iter().map(call));
        self.labels.extend(other.labels);
        self
    }
}
