//! Cutting a call into passes over NCCL's buffers.

use collsim_base::{Bytes, Error, Result};

use crate::schedule::{Lane, Stride, Stripe};

/// A run of equal passes over one stripe, or over several that are interleaved.
#[derive(Clone, Copy)]
pub(super) struct Passes {
    pub stripe: u32,
    count: u32,
}

/// Collects the stripes of a call.
#[derive(Default)]
pub(super) struct Stripes(pub Vec<Stripe>);

impl Stripes {
    /// Cuts `bytes` into full passes of `pass` bytes and a short last one. `split` makes each pass's stripes.
    pub fn cut<S: IntoIterator<Item = Stripe>>(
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
pub(super) fn lane_of(passes: &[Passes], pass: impl Fn(&mut Lane, u32)) -> Lane {
    let mut lane = Lane::new();
    for passes in passes {
        lane.repeat(passes.count, Stride::NEXT_COPY, |lane| pass(lane, passes.stripe));
    }
    lane
}
