//! NCCL's kernels as lanes, a file each.

mod all_pairs;
mod collnet;
mod gpu;
mod nvls;
pub(crate) mod p2p;
mod pat;
mod paths;
mod reducers;
mod ring;
mod tree;

use std::num::NonZeroU16;

use collsim_base::{Bytes, Error, Protocol, Result};
use gpu::{Gpu, Gpus};
use paths::Paths;
pub use tree::tree_height;

use crate::nccl::protocol::SLOTS;
use crate::nccl::{Algorithm, Communicator};
use crate::schedule::{Call, Growth, Lane, Schedule, Stride, Stripe};

pub(crate) fn collective(
    nccl: &Communicator,
    call: Call,
    algorithm: Algorithm,
    protocol: Protocol,
    channels: u32,
) -> Result<Schedule> {
    if call.ranks == 1 {
        return Ok(Schedule::single(call, 1, |_, _| {}));
    }
    let mut schedule = match algorithm {
        Algorithm::Ring if call.collective.has_root() => ring::pipeline(nccl, call, protocol, channels),
        Algorithm::Ring => ring::circulate(nccl, call, protocol, channels),
        Algorithm::Tree => tree::all_reduce(nccl, call, protocol, channels),
        Algorithm::CollnetChain => collnet::chain(nccl, call, channels),
        Algorithm::CollnetDirect => collnet::direct(nccl, call, channels),
        Algorithm::Nvls | Algorithm::NvlsTree => nvls::through_switch(nccl, call, algorithm, channels),
        Algorithm::AllPairs => Ok(all_pairs::all_reduce(nccl, call, channels)),
        Algorithm::Pat => pat::binomial(nccl, call, channels),
    }?;
    schedule.growth = match algorithm {
        Algorithm::Ring if call.collective.has_root() => Some(Growth::Chain),
        Algorithm::Ring => Some(Growth::Ring),
        Algorithm::Tree | Algorithm::NvlsTree => Some(Growth::Tree),
        _ => None,
    };
    schedule.slots = schedule.slots.or(NonZeroU16::new(SLOTS));
    Ok(schedule)
}

/// A run of equal passes over one stripe, or over several that are interleaved.
#[derive(Clone, Copy)]
struct Passes {
    stripe: u32,
    count: u32,
}

/// Collects the stripes of a call.
#[derive(Default)]
struct Stripes(Vec<Stripe>);

impl Stripes {
    /// Cuts `bytes` into full passes of `pass` bytes and a short last one. `split` makes each pass's stripes.
    fn cut<S: IntoIterator<Item = Stripe>>(
        &mut self,
        bytes: Bytes,
        pass: Bytes,
        split: impl Fn(Bytes) -> S,
    ) -> Result<Vec<Passes>> {
        let full = u32::try_from(bytes.0 / pass.0)
            .map_err(|_| Error::new("the size takes over 2^32 passes of NCCL's buffers"))?;
        let rest = Bytes(bytes.0 % pass.0);
        let runs = [(pass, full), (rest, u32::from(!rest.is_zero()))].into_iter().filter(|&(_, count)| count > 0);
        let passes = runs.map(|(bytes, count)| {
            let stripe = self.0.len() as u32;
            self.0.extend(split(bytes).into_iter().map(|stripe| stripe.times(count)));
            Passes { stripe, count }
        });
        Ok(passes.collect())
    }
}

/// A lane that runs `pass` for each pass, given its first stripe.
fn lane_of(passes: &[Passes], pass: impl Fn(&mut Lane, u32)) -> Lane {
    let mut lane = Lane::new();
    for passes in passes {
        lane.repeat(passes.count, Stride::NEXT_COPY, |lane| pass(lane, passes.stripe));
    }
    lane
}
