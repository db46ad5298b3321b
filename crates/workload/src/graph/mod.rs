//! A workload as a graph of computing and communication. It knows no fabric.
//!
//! Each rank runs a few [`Stream`]s side by side. Ranks that do the same share one role, and a [`Communicator`] holds
//! all the groups of one kind, so a graph grows with what differs between ranks and not with their number.

mod communicator;
mod join;
mod stream;

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use collsim_base::{Bytes, Collective, Dtype, Gating, Matrix, Rank, Time};
use collsim_collectives::fused::Fused;
pub use communicator::Communicator;
pub use stream::{CallId, CommunicatorId, EventId, KernelId, Label, Stream, StreamOp};

#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// The streams of each role.
    pub roles: Vec<Vec<Stream>>,
    /// Of each rank.
    pub role_of: Vec<u32>,
    pub communicators: Vec<Communicator>,
    pub costs: Costs,
    /// A name for each.
    pub labels: Vec<(String, TimeKind)>,
    pub kernel_times: KernelTimes,
}

/// Where the times of a graph's kernels come from.
#[derive(Clone, Copy, Debug, Default)]
pub enum KernelTimes {
    #[default]
    Recorded,
    /// From rates that miss whole steps by these standard deviations of the logarithm of time: among the runs of their
    /// fit, and for lying beyond them.
    Predicted { noise: f64, of_model: f64 },
    /// From rates of which nothing is known.
    Assumed,
}

/// What the time of a kernel counts as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TimeKind {
    Compute,
    Communication,
    Host,
    /// The job has not begun.
    Idle,
}

/// How large each piece of work is. Graphs that differ only here are laid on a fabric once.
#[derive(Clone, Debug, Default)]
pub struct Costs {
    pub kernels: Vec<Kernel>,
    pub calls: Vec<Call>,
    /// Of each job whose calls are slower than in a benchmark: the share of any link's and any kernel's rate that they get.
    pub efficiencies: Vec<f64>,
    /// By their digests.
    matrices: BTreeMap<u64, Arc<Matrix>>,
}

/// Work that needs no link.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    pub label: Label,
    pub time: Time,
}

/// Each group of its communicator runs it by itself, and a rank joins it from one stream only.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub label: Label,
    pub communicator: CommunicatorId,
    pub exchange: Exchange,
    /// As in the size column of nccl-tests.
    pub size: Bytes,
    /// Where a call is run in two parts, of which one overlaps a kernel: the size of both for one part, and 0 for the other.
    pub whole: Bytes,
    /// An index into [`Costs::efficiencies`].
    pub efficiency: Option<u32>,
    /// One after the other.
    pub times: u32,
    /// Whether an estimate runs it at its very size, and not at the powers of two around that.
    pub is_sized_exactly: bool,
}

impl Call {
    /// Once, whole, and at full speed.
    pub fn new(label: Label, communicator: CommunicatorId, exchange: Exchange, size: Bytes) -> Self {
        Self { label, communicator, exchange, size, whole: size, efficiency: None, times: 1, is_sized_exactly: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Exchange {
    Collective(Collective),
    /// An all-to-all, with the digest of its matrix.
    Uneven(u64),
    /// From the first rank of a pair to the second.
    Message,
    Experts(ExpertCall),
}

/// A dispatch or a combine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ExpertCall {
    pub collective: Collective,
    pub algorithm: Fused,
    pub dtype: Dtype,
    pub gating: Gating,
}

impl Exchange {
    /// A message is one direction of a `send_recv`.
    pub fn collective(self) -> Collective {
        match self {
            Self::Collective(collective) | Self::Experts(ExpertCall { collective, .. }) => collective,
            Self::Uneven(_) => Collective::AllToAll,
            Self::Message => Collective::SendRecv,
        }
    }
}

impl Costs {
    pub fn kernel(&mut self, label: Label, time: Time) -> KernelId {
        self.kernels.push(Kernel { label, time });
        self.kernels.len() as KernelId - 1
    }

    pub fn call(&mut self, call: Call) -> CallId {
        self.calls.push(call);
        self.calls.len() as CallId - 1
    }

    /// `None` for an op that only steers its stream.
    pub fn label_of(&self, op: StreamOp) -> Option<Label> {
        match op {
            StreamOp::Compute(id) => Some(self.kernels[id as usize].label),
            StreamOp::Collective(id) | StreamOp::Send(id) | StreamOp::Receive(id) => {
                Some(self.calls[id as usize].label)
            }
            StreamOp::Wait(_, label) => Some(label),
            StreamOp::Signal(_) | StreamOp::Repeat(_) | StreamOp::End => None,
        }
    }

    pub fn uneven(&mut self, matrix: Arc<Matrix>) -> Exchange {
        let digest = BuildHasherDefault::<DefaultHasher>::new().hash_one(&matrix);
        self.matrices.entry(digest).or_insert(matrix);
        Exchange::Uneven(digest)
    }

    pub fn matrix(&self, exchange: Exchange) -> Option<Arc<Matrix>> {
        if let Exchange::Uneven(digest) = exchange { self.matrices.get(&digest).cloned() } else { None }
    }

    /// The share of its speed in a benchmark that a call keeps, by the index of its job's efficiency.
    pub fn share(&self, efficiency: Option<u32>) -> f64 {
        efficiency.map_or(1.0, |index| self.efficiencies[index as usize])
    }

    /// Whether calls of several efficiencies compete for the links.
    pub fn mixes_efficiencies(&self) -> bool {
        self.calls.iter().any(|call| call.efficiency != self.calls[0].efficiency)
    }
}

impl Graph {
    pub fn ranks(&self) -> Rank {
        self.role_of.len() as Rank
    }

    pub fn label(&mut self, name: &str, kind: TimeKind) -> Label {
        self.labels.push((name.into(), kind));
        self.labels.len() as Label - 1
    }

    /// If all that happens is that its ranks make one call together, at full speed: the call and its group.
    pub fn only_call(&self) -> Option<(&Call, &[Rank])> {
        let [streams] = &self.roles[..] else { return None };
        let [stream] = &streams[..] else { return None };
        let &[StreamOp::Collective(call)] = stream.ops() else { return None };
        let call =
            Some(&self.costs.calls[call as usize]).filter(|call| call.times == 1 && call.efficiency.is_none())?;
        let group = self.communicators[call.communicator as usize].groups().next()?;
        (group.len() == self.role_of.len()).then_some((call, group))
    }

    /// That all ranks run.
    pub fn operations(&self) -> u64 {
        let works =
            |(op, runs): (StreamOp, u64)| if matches!(op, StreamOp::Signal(_) | StreamOp::Wait(..)) { 0 } else { runs };
        let of_role = |streams: &Vec<Stream>| {
            streams.iter().flat_map(Stream::counted_ops).map(works).fold(0, u64::saturating_add)
        };
        let counts = Vec::from_iter(self.roles.iter().map(of_role));
        self.role_of.iter().map(|&role| counts[role as usize]).fold(0, u64::saturating_add)
    }

    /// The most time that one stream spends in kernels, which no network can shorten.
    pub fn longest_stream(&self) -> Time {
        let time = |(op, runs): (StreamOp, u64)| match op {
            StreamOp::Compute(kernel) => self.costs.kernels[kernel as usize].time * runs,
            _ => Time::ZERO,
        };
        self.roles.iter().flatten().map(|stream| stream.counted_ops().map(time).sum()).max().unwrap_or_default()
    }

    /// For each role, how often a rank starts each call that it starts at all.
    pub fn starts(&self) -> Vec<BTreeMap<CallId, u64>> {
        let of_role = |streams: &Vec<Stream>| {
            let mut starts = BTreeMap::new();
            for (op, runs) in streams.iter().flat_map(Stream::counted_ops) {
                if let StreamOp::Collective(call) | StreamOp::Send(call) = op {
                    let count: &mut u64 = starts.entry(call).or_default();
                    *count = count.saturating_add(runs);
                }
            }
            starts
        };
        self.roles.iter().map(of_role).collect()
    }
}
