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

use collsim_base::{NcclAlgorithm, Protocol, Result};
use gpu::{GpuSeat, GpuSeats};
use paths::NodePaths;
pub use tree::tree_height;

use crate::nccl::NcclCommunicator;
use crate::nccl::protocol::SLOTS;
use crate::schedule::{CollectiveCall, Schedule};

pub(crate) fn collective(
    nccl: &NcclCommunicator,
    call: CollectiveCall,
    algorithm: NcclAlgorithm,
    protocol: Protocol,
    channels: u32,
) -> Result<Schedule> {
    if call.ranks == 1 {
        return Ok(Schedule::single(call, 1, |_, _| {}));
    }
    let mut schedule = match algorithm {
        NcclAlgorithm::Ring if call.collective.has_root() => ring::pipeline(nccl, call, protocol, channels),
        NcclAlgorithm::Ring => ring::circulate(nccl, call, protocol, channels),
        NcclAlgorithm::Tree => tree::all_reduce(nccl, call, protocol, channels),
        NcclAlgorithm::CollnetChain => collnet::chain(nccl, call, channels),
        NcclAlgorithm::CollnetDirect => collnet::direct(nccl, call, channels),
        NcclAlgorithm::Nvls | NcclAlgorithm::NvlsTree => nvls::through_switch(nccl, call, algorithm, channels),
        NcclAlgorithm::AllPairs => Ok(all_pairs::all_reduce(nccl, call, channels)),
        NcclAlgorithm::Pat => pat::binomial(nccl, call, channels),
    }?;
    schedule.slots = schedule.slots.or(NonZeroU16::new(SLOTS));
    Ok(schedule)
}
