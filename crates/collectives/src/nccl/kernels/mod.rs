//! NCCL's kernels as lanes, a file each.

mod all_pairs;
mod collnet;
mod gpu;
mod nvls;
pub(crate) mod p2p;
mod passes;
mod pat;
mod paths;
mod reducers;
mod ring;
mod tree;

use std::num::NonZeroU16;

use collsim_base::{Protocol, Result};
use gpu::{Gpu, Gpus};
use paths::Paths;
pub use tree::tree_height;

use crate::nccl::protocol::SLOTS;
use crate::nccl::{Algorithm, Communicator};
use crate::schedule::{Call, Growth, Schedule};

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
