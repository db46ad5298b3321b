use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use collsim_base::{Collective, Rank, Result, Source};
use collsim_collectives::schedule::algorithms::Custom;
use collsim_collectives::schedule::{Buffer, Chunks, CollectiveCall, Schedule, Stride};

/// A way to carry out collectives.
#[derive(Clone, Debug)]
pub struct Algorithm(pub(super) collsim_collectives::Algorithm);

impl Algorithm {
    /// By a name from `collsim list algorithms`.
    pub fn named(name: &str) -> Result<Self> {
        name.parse().map(Self)
    }

    /// The schedule in an MSCCL XML file. One that cannot run to its end is refused, with the place.
    pub fn from_msccl(path: impl AsRef<Path>) -> Result<Self> {
        let custom = collsim_collectives::msccl::Loaded::read(&Source::read(path.as_ref())?)?.unless_stalled()?;
        Ok(Self(collsim_collectives::Algorithm::Custom(custom)))
    }

    /// One of your own, for any number of ranks. `write` is called for each rank, and says what that rank does.
    ///
    /// ```
    /// use collsim::{Algorithm, Bytes, Collective, Request, System, Verdict};
    ///
    /// let ring = Algorithm::new("my-ring", Collective::AllGather, |lane| {
    ///     let (me, ranks) = (lane.rank(), lane.ranks());
    ///     // Each round passes on the block received in the round before.
    ///     lane.repeat(ranks - 1, -1, |lane| {
    ///         lane.send(me + 1, me..me + 1).receive(me - 1, me - 1..me);
    ///     });
    /// });
    /// let request = Request::new(Bytes::mib(1)).algorithm(ring);
    /// assert_eq!(System::load("sip6")?.verify(&request)?, Verdict::Correct);
    /// # Ok::<(), collsim::Error>(())
    /// ```
    pub fn new(name: &str, collective: Collective, write: impl Fn(&mut Lane) + Send + Sync + 'static) -> Self {
        let write = Arc::new(write);
        let build = move |call: CollectiveCall, _: &_| {
            let write = Arc::clone(&write);
            Schedule::single(call, call.ranks, move |steps, rank| {
                let mut lane = Lane { steps: std::mem::take(steps), call, rank };
                if collective == Collective::AllToAll {
                    let own = Chunks::block(rank.into());
                    lane.steps.copy(own.clone(), own.in_buffer(Buffer::Output));
                }
                write(&mut lane);
                *steps = lane.steps;
            })
        };
        Self(collsim_collectives::Algorithm::Custom(Custom::new(name, collective, None, build)))
    }

    /// What results call it.
    pub fn name(&self) -> &str {
        self.0.name()
    }
}

/// What one rank does, step by step.
///
/// The buffer is cut into as many equal blocks as there are ranks. Ranks and blocks wrap round, so `-1` is the last.
/// The k-th send from one rank to another meets the k-th receive there.
///
/// Collectives work in place, except all-to-all and send-receive, which send from an input buffer and receive into an
/// output buffer. A rank's own block of an all-to-all is copied for it.
#[derive(Debug)]
pub struct Lane {
    steps: collsim_collectives::schedule::Lane,
    call: CollectiveCall,
    rank: Rank,
}

impl Lane {
    /// The rank whose steps these are.
    pub fn rank(&self) -> i64 {
        self.rank.into()
    }

    /// How many ranks there are, and so how many blocks.
    pub fn ranks(&self) -> i64 {
        self.call.ranks.into()
    }

    /// The root of a broadcast or reduce.
    pub fn root(&self) -> i64 {
        self.call.root.into()
    }

    /// Sends `blocks`, and waits until their last byte has left.
    pub fn send(&mut self, to: i64, blocks: Range<i64>) -> &mut Self {
        self.start(to, blocks).flush()
    }

    /// Starts a send and carries on, so that several run at once.
    pub fn start(&mut self, to: i64, blocks: Range<i64>) -> &mut Self {
        self.steps.start(self.peer(to), self.chunks(blocks));
        self
    }

    /// Waits until all started sends have left.
    pub fn flush(&mut self) -> &mut Self {
        self.steps.flush();
        self
    }

    /// Waits for a message, which replaces `blocks`.
    pub fn receive(&mut self, from: i64, blocks: Range<i64>) -> &mut Self {
        self.steps.receive(self.peer(from), self.results(blocks));
        self
    }

    /// Waits for a message, and adds it to `blocks`.
    pub fn receive_and_add(&mut self, from: i64, blocks: Range<i64>) -> &mut Self {
        self.steps.receive_and_add(self.peer(from), self.results(blocks));
        self
    }

    /// Runs the steps of `body` so many times, moving their blocks on by `shift` each round. Unlike a loop in Rust, it
    /// takes no memory for its rounds, and can be fast-forwarded. At most two may be nested.
    pub fn repeat(&mut self, times: i64, shift: i64, body: impl FnOnce(&mut Self)) -> &mut Self {
        let (call, rank) = (self.call, self.rank);
        let times = times.clamp(0, u32::MAX.into()) as u32;
        self.steps.repeat(times, Stride::blocks(shift.rem_euclid(call.ranks.into())), |steps| {
            let mut lane = Self { steps: std::mem::take(steps), call, rank };
            body(&mut lane);
            *steps = lane.steps;
        });
        self
    }

    fn peer(&self, rank: i64) -> Rank {
        rank.rem_euclid(self.ranks()) as Rank
    }

    fn chunks(&self, blocks: Range<i64>) -> Chunks {
        let count = blocks.end.saturating_sub(blocks.start).clamp(0, self.ranks());
        Chunks::run(blocks.start.rem_euclid(self.ranks()), count as u32)
    }

    fn results(&self, blocks: Range<i64>) -> Chunks {
        self.chunks(blocks).in_buffer(if self.call.is_in_place() { Buffer::Input } else { Buffer::Output })
    }
}
