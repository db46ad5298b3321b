//! Cutting a call into passes over NCCL's buffers.

use collsim_base::{Bytes, Error, Rank, Result};

use crate::schedule::{CollectiveCall, Lane, Schedule, Stride, Stripe, even_parts};

/// A run of equal passes over one stripe, or over several that are interleaved.
#[derive(Clone, Copy)]
pub(super) struct Passes {
    pub stripe: u32,
    count: u32,
}

/// The stripes of a call, and each channel's passes over them.
pub(super) struct Stripes {
    call: CollectiveCall,
    pub all: Vec<Stripe>,
    passes: Vec<Vec<Passes>>,
}

impl Stripes {
    /// Cuts each channel's bytes into full passes, of a size that `pass` gives for those, and a short last one. `split`
    /// makes the stripes of a channel's pass.
    pub fn cut<S: IntoIterator<Item = Stripe>>(
        call: CollectiveCall,
        channels: u32,
        pass: impl Fn(Bytes) -> Result<Bytes>,
        split: impl Fn(usize, Bytes) -> S,
    ) -> Result<Self> {
        let (mut all, mut passes) = (Vec::new(), Vec::new());
        for (channel, bytes) in even_parts(call.size, channels).enumerate() {
            let pass = pass(bytes)?;
            let (full, rest) = (count_passes(bytes.0 / pass.0)?, Bytes(bytes.0 % pass.0));
            let runs = [(pass, full), (rest, u32::from(!rest.is_zero()))].into_iter().filter(|&(_, count)| count > 0);
            passes.push(Vec::from_iter(runs.map(|(bytes, count)| {
                let stripe = all.len() as u32;
                all.extend(split(channel, bytes).into_iter().map(|stripe| stripe.times(count)));
                Passes { stripe, count }
            })));
        }
        Ok(Self { call, all, passes })
    }

    /// A pass is one stripe of so many `blocks`, each the `chunk` for a channel's bytes.
    pub fn of_chunks(
        call: CollectiveCall,
        channels: u32,
        blocks: u32,
        chunk: impl Fn(Bytes) -> Result<Bytes>,
    ) -> Result<Self> {
        Self::cut(call, channels, |bytes| Ok(chunk(bytes)? * blocks.into()), |_, pass| [Stripe::new(pass, blocks)])
    }

    /// `add_lanes` adds those of an actor on a channel.
    pub fn schedule(
        self,
        add_lanes: impl Fn(Rank, u32, &[Passes], &mut Vec<Lane>) + Send + Sync + 'static,
    ) -> Schedule {
        Schedule::new(self.call, self.all, move |actor| {
            let mut lanes = Vec::with_capacity(2 * self.passes.len());
            self.passes.iter().zip(0..).for_each(|(passes, channel)| add_lanes(actor, channel, passes, &mut lanes));
            lanes
        })
    }
}

pub(super) fn count_passes(count: u64) -> Result<u32> {
    count.try_into().map_err(|_| Error::new("the size takes over 2^32 passes of NCCL's buffers"))
}

/// A lane that runs `pass` for each pass, given its first stripe.
pub(super) fn lane_of(passes: &[Passes], pass: impl Fn(&mut Lane, u32)) -> Lane {
    let mut lane = Lane::new();
    for passes in passes {
        lane.repeat(passes.count, Stride::NEXT_COPY, |lane| pass(lane, passes.stripe));
    }
    lane
}
