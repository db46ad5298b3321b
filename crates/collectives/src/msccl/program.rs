//! What an MSCCL file holds.

use std::ops::RangeInclusive;

use collsim_base::{Bytes, Collective, Rank};

/// The collectives that the format has names for, as Azure's executor and RCCL spell them.
pub(crate) const COLLECTIVES: [(&str, Collective); 6] = [
    ("allreduce", Collective::AllReduce),
    ("allgather", Collective::AllGather),
    ("reducescatter", Collective::ReduceScatter),
    ("alltoall", Collective::AllToAll),
    ("broadcast", Collective::Broadcast),
    ("reduce", Collective::Reduce),
];

pub(crate) const OPERATIONS: [(&str, Operation); 9] = [
    ("s", Operation::Send),
    ("r", Operation::Receive),
    ("rcs", Operation::ReceiveSend),
    ("rrc", Operation::ReceiveAdd),
    ("rrs", Operation::AddInPassing),
    ("rrcs", Operation::ReceiveAddSend),
    ("cpy", Operation::Copy),
    ("re", Operation::Add),
    ("nop", Operation::Wait),
];

pub(crate) const AREAS: [(&str, Area); 3] = [("i", Area::Input), ("o", Area::Output), ("s", Area::Scratch)];

/// A collective algorithm as MSCCL's runtime takes it.
#[derive(Clone, Debug)]
pub struct MscclProgram {
    pub(crate) name: String,
    pub(crate) collective: Collective,
    /// In the whole buffer.
    pub(crate) chunks: u32,
    pub(crate) in_place: bool,
    /// The calls that a runtime uses it for.
    pub(crate) sizes: RangeInclusive<Bytes>,
    pub(crate) gpus: Vec<Vec<ThreadBlock>>,
    /// What the text that it was read from does in a way that some runtime's parser does not take.
    pub(crate) liberties: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct ThreadBlock {
    pub send: Option<Rank>,
    pub receive: Option<Rank>,
    pub channel: u32,
    pub steps: Vec<MscclInstruction>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct MscclInstruction {
    pub operation: Operation,
    pub source: Address,
    pub target: Address,
    pub count: u32,
    /// As written; `signals::waits` says what it comes to.
    pub after: Option<StepId>,
    /// `hasdep`.
    pub signals: bool,
    /// Where it starts in the text that it was read from.
    pub offset: usize,
}

/// A step on the same GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct StepId {
    pub block: usize,
    pub step: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Address {
    pub area: Area,
    pub chunk: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Area {
    #[default]
    Input,
    Output,
    Scratch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Send,
    Receive,
    ReceiveSend,
    ReceiveAdd,
    /// Sends the sum and stores nothing.
    AddInPassing,
    ReceiveAddSend,
    Copy,
    Add,
    Wait,
}

impl Operation {
    pub fn sends(self) -> bool {
        matches!(self, Self::Send | Self::ReceiveSend | Self::AddInPassing | Self::ReceiveAddSend)
    }

    pub fn receives(self) -> bool {
        !matches!(self, Self::Send | Self::Copy | Self::Add | Self::Wait)
    }

    pub fn reads(self) -> bool {
        !matches!(self, Self::Receive | Self::ReceiveSend | Self::Wait)
    }

    pub fn writes(self) -> bool {
        !matches!(self, Self::Send | Self::AddInPassing | Self::Wait)
    }
}

impl MscclProgram {
    pub fn ranks(&self) -> Rank {
        self.gpus.len() as Rank
    }

    /// Whether `area` holds only the GPU's own share of the chunks.
    pub(crate) fn is_one_share(&self, area: Area) -> bool {
        matches!(
            (self.collective, area),
            (Collective::AllGather, Area::Input) | (Collective::ReduceScatter, Area::Output)
        )
    }

    pub(crate) fn share(&self) -> u32 {
        self.chunks / self.ranks()
    }
}
