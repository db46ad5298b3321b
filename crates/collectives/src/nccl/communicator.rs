//! NCCL as it is set up, and what a caller may ask of it.

use collsim_base::{Dtype, NcclAlgorithm, Op, Protocol, Rank};

use crate::nccl::machine::NcclMachine;
use crate::nccl::search::ChannelGraphs;
use crate::nccl::settings::Settings;

/// What the caller fixes; the tuner chooses the rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wish {
    pub algorithm: Option<NcclAlgorithm>,
    pub protocol: Option<Protocol>,
    pub dtype: Dtype,
    pub op: Op,
}

/// NCCL, set up on one machine.
pub struct NcclCommunicator<'a> {
    pub(super) settings: &'a Settings,
    pub(super) machine: NcclMachine,
    pub graphs: ChannelGraphs,
    /// The nodes and ranks that it cuts its chunks for.
    pub(super) tuned_for: (u32, Rank),
}

impl<'a> NcclCommunicator<'a> {
    pub fn new(settings: &'a Settings, machine: NcclMachine) -> Self {
        let (graphs, tuned_for) = (ChannelGraphs::search(settings, &machine), (machine.nodes, machine.ranks()));
        Self { settings, machine, graphs, tuned_for }
    }

    /// The GPUs that send through one NIC.
    pub fn gpus_per_nic(&self) -> u32 {
        self.machine.gpus_per_nic()
    }
}
