use std::num::NonZeroU16;
use std::sync::Arc;

use collsim_base::{Bytes, Matrix, Rank};

use super::Stride;
use super::call::CollectiveCall;
use crate::schedule::{Blocks, Chunks, Lane, Peer, Sends, Step};

/// A part of the buffer on which the whole collective is carried out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stripe {
    /// Of each copy.
    pub bytes: Bytes,
    /// A multiple of the rank count, for a collective with a block for each rank.
    pub blocks: u32,
    /// Equal stripes that a loop goes through.
    pub copies: u32,
    /// The rank that each share of the blocks belongs to, where they are not in rank order.
    pub owners: Option<Arc<[Rank]>>,
}

impl Stripe {
    pub fn new(bytes: Bytes, blocks: u32) -> Self {
        Self { bytes, blocks: blocks.max(1), copies: 1, owners: None }
    }

    #[must_use]
    pub fn times(self, copies: u32) -> Self {
        Self { copies, ..self }
    }

    #[must_use]
    pub fn owned_by(self, owners: Arc<[Rank]>) -> Self {
        Self { owners: Some(owners), ..self }
    }
}

/// `size` in `parts` parts that differ by at most a byte, the larger first.
pub fn even_parts(size: Bytes, parts: u32) -> impl Iterator<Item = Bytes> {
    let parts = u64::from(parts);
    (0..parts).map(move |part| Bytes(size.0 / parts + u64::from(part < size.0 % parts)))
}

/// A switch that runs lanes: the one of `level` that is over a rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReducingSwitch {
    pub level: usize,
    pub over: Rank,
}

/// What runs lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Actor {
    Rank(Rank),
    Switch(ReducingSwitch),
}

/// How the time of a schedule grows with its ranks, where a smaller one can stand for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Growth {
    /// In proportion to its steps, while its blocks keep their size.
    Ring,
    /// Each rank sends to all others: in proportion to a rank's peers, likewise.
    Exchange,
    /// By what each further hop of its depth adds, while the buffer keeps its size.
    Tree,
    /// A pipeline along a ring: by what each node adds, likewise.
    Chain,
}

/// How a call is carried out. A rank's lanes are made when they are asked for, so a schedule for a million ranks
/// takes no more room than one for two.
#[derive(Clone)]
pub struct Schedule {
    pub call: CollectiveCall,
    pub stripes: Vec<Stripe>,
    /// Whether results end up in the input buffer or the output buffer.
    pub in_place: bool,
    /// The messages that a connection holds before its sender has to wait. `None` for no limit.
    pub slots: Option<NonZeroU16>,
    /// As peers, they are numbered after the ranks.
    pub switches: Arc<[ReducingSwitch]>,
    /// Of an uneven all-to-all, whose `call` has the size of the largest row.
    pub matrix: Option<Arc<Matrix>>,
    pub growth: Option<Growth>,
    /// Of a chain or a tree: how often a rank's data has yet to go from node to node, to the chain's end or the tree's root.
    pub hops_to_go: Option<Arc<dyn Fn(Rank) -> u32 + Send + Sync>>,
    /// Where it routes its own messages: the ranks that those of a sender to a peer pass, and then their receiver. The channel
    /// of each picks among the parallel ways to it.
    pub stops: Option<Arc<Stops>>,
    lanes: Arc<dyn Fn(Rank) -> Vec<Lane> + Send + Sync>,
}

type Stops = dyn Fn(Rank, Peer) -> Vec<Peer> + Send + Sync;

impl Schedule {
    pub fn new(
        call: CollectiveCall,
        stripes: Vec<Stripe>,
        lanes: impl Fn(Rank) -> Vec<Lane> + Send + Sync + 'static,
    ) -> Self {
        Self {
            call,
            stripes,
            in_place: call.is_in_place(),
            slots: None,
            switches: Arc::default(),
            matrix: None,
            growth: None,
            hops_to_go: None,
            stops: None,
            lanes: Arc::new(lanes),
        }
    }

    /// One stripe of `blocks` blocks, and one lane for each rank, which `write` fills.
    pub fn single(call: CollectiveCall, blocks: u32, write: impl Fn(&mut Lane, Rank) + Send + Sync + 'static) -> Self {
        Self::new(call, vec![Stripe::new(call.size, blocks)], move |rank| {
            let mut lane = Lane::new();
            write(&mut lane, rank);
            vec![lane]
        })
    }

    /// Of a schedule for two ranks, only what `sender` sends to the other.
    #[must_use]
    pub fn sent_by(self, sender: Rank) -> Self {
        self.edited(move |rank, step| {
            let is_kept = match &step {
                Step::Start { to, .. } => rank == sender || to.rank == rank,
                Step::Receive { from, .. } => rank != sender || from.rank == rank,
                _ => true,
            };
            is_kept.then_some(step)
        })
    }

    /// Of an all-to-all that sends each block straight to its receiver, the same with the sizes of `matrix`.
    pub(crate) fn resized(self, matrix: Arc<Matrix>) -> Self {
        let sends = Sends { call: self.call, matrix: Some(matrix.clone()) };
        let whole =
            move |from, to| Some(sends.between(from, to)).filter(|it| !it.is_zero()).map(|it| sends.part(from, to, it));
        Self { matrix: Some(matrix), ..self }.edited(move |rank, step| match step {
            Step::Start { to, .. } => whole(rank, to.rank).map(|[chunks, _]| Step::Start { to, chunks }),
            Step::Receive { from, add, .. } => {
                whole(from.rank, rank).map(|[_, into]| Step::Receive { from, into, add })
            }
            other => Some(other),
        })
    }

    /// The most copies of a stripe that a loop goes through.
    pub fn passes(&self) -> u32 {
        self.stripes.iter().map(|stripe| stripe.copies).max().unwrap_or(1)
    }

    /// Only for its time: the same with at most so many [passes](Self::passes).
    #[must_use]
    pub fn shortened(self, passes: u32) -> Self {
        self.edited(move |_, step| match step {
            Step::Repeat { times, stride: stride @ Stride::NEXT_COPY } => {
                Some(Step::Repeat { times: times.min(passes), stride })
            }
            other => Some(other),
        })
    }

    fn edited(self, edit: impl Fn(Rank, Step) -> Option<Step> + Send + Sync + 'static) -> Self {
        let lanes = self.lanes.clone();
        let edited = move |rank| lanes(rank).into_iter().map(|lane| lane.edited(|step| edit(rank, step))).collect();
        Self { lanes: Arc::new(edited), ..self }
    }

    #[must_use]
    pub fn growing(self, growth: Option<Growth>) -> Self {
        Self { growth, ..self }
    }

    /// Ranks and switches.
    pub fn actors(&self) -> u32 {
        self.call.ranks + self.switches.len() as u32
    }

    /// `number` is below [`Self::actors`].
    pub fn actor(&self, number: Rank) -> Actor {
        match number.checked_sub(self.call.ranks) {
            Some(switch) => Actor::Switch(self.switches[switch as usize]),
            None => Actor::Rank(number),
        }
    }

    pub fn lanes(&self, actor: Rank) -> Vec<Lane> {
        (self.lanes)(actor)
    }

    /// What `chunks` hold on average, if the stripe's bytes do not divide evenly.
    pub fn mean_bytes(&self, chunks: &Chunks) -> f64 {
        if let Blocks::Part { bytes, .. } = chunks.blocks {
            return bytes.0 as f64;
        }
        let share = |stripe: &Stripe| stripe.bytes.0 as f64 * f64::from(chunks.count()) / f64::from(stripe.blocks);
        self.stripes.get(chunks.stripe as usize).map_or(0.0, share)
    }

    /// What a step is timed by: its share of the stripe, rounded up. So it is the same for all rounds of a loop.
    pub fn bytes(&self, chunks: &Chunks) -> Bytes {
        if let Blocks::Part { bytes, .. } = chunks.blocks {
            return bytes;
        }
        let share = |stripe: &Stripe| {
            let (count, blocks) = (u64::from(chunks.count()), u64::from(stripe.blocks));
            if count == 1 {
                return Bytes(stripe.bytes.0.div_ceil(blocks));
            }
            Bytes(stripe.bytes.0 / blocks) * count + Bytes((stripe.bytes.0 % blocks * count).div_ceil(blocks))
        };
        self.stripes.get(chunks.stripe as usize).map_or(Bytes::ZERO, share)
    }
}
