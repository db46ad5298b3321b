//! What is believed of a machine's costs before its data is seen.

use std::collections::BTreeMap;

use collsim_collectives::nccl::KernelFamily;
use collsim_machine::{Cost, FusedCost, KernelCost, LevelCost, OverheadCost, System};
use strum::VariantArray;

use crate::calibrate::posterior::Prior;

/// Costs with one cause. On a machine where some of them are high, the others are likely to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, VariantArray)]
pub(super) enum Family {
    Launch,
    Step,
    Rate,
    NetworkLatency,
    NetworkGap,
    /// Flags and small chunks hold LL and LL128 back on a network, which says little of its rate in bulk.
    FlaggedRate,
    BulkRate,
    /// The overheads of different algorithms.
    SoftwareLaunch,
    SoftwareMessage,
    SoftwareRate,
    SoftwareRamp,
}

impl Family {
    pub fn of(cost: Cost) -> Option<Self> {
        use KernelCost::*;
        Some(match cost {
            Cost::Overhead(_, OverheadCost::Launch) => Self::SoftwareLaunch,
            Cost::Overhead(_, OverheadCost::Message) => Self::SoftwareMessage,
            Cost::Overhead(_, OverheadCost::Ramp) => Self::SoftwareRamp,
            Cost::Overhead(_, OverheadCost::Bandwidth) => Self::SoftwareRate,
            // These show the bare cost of a launch. The others' also hold what their first and last steps cost more.
            Cost::Kernel(KernelFamily::Ll | KernelFamily::PeerToPeer, Launch) => Self::Launch,
            Cost::Kernel(_, Step | Fence | Ramp | TreeStep | PeerStep) => Self::Step,
            Cost::Kernel(_, Bandwidth | TreeBandwidth | PeerBandwidth) => Self::Rate,
            Cost::Kernel(_, NetworkLatency | Rendezvous) => Self::NetworkLatency,
            Cost::Kernel(_, NetworkStep | NetworkGap) => Self::NetworkGap,
            Cost::Kernel(KernelFamily::Ll | KernelFamily::Ll128, NetworkBandwidth) => Self::FlaggedRate,
            Cost::Kernel(_, NetworkBandwidth) => Self::BulkRate,
            _ => return None,
        })
    }

    /// The others go with the network and its software.
    pub fn is_of_gpu(self) -> bool {
        matches!(self, Self::Launch | Self::Step | Self::Rate)
    }

    /// The standard deviation of the logarithm of the factor that its members share.
    pub fn sigma(self) -> f64 {
        match self {
            Self::Launch => 0.35,
            Self::Step => 0.4,
            Self::Rate => 0.3,
            Self::NetworkLatency => 1.3,
            Self::NetworkGap => 0.8,
            Self::FlaggedRate => 0.6,
            Self::BulkRate => 0.3,
            Self::SoftwareLaunch | Self::SoftwareMessage | Self::SoftwareRate | Self::SoftwareRamp => 1.5,
        }
    }
}

/// Where a pool has made the usual [`sigma`] narrower.
pub(super) type Sigmas = BTreeMap<Cost, f64>;

/// The standard deviation of the logarithm of a cost, beyond what its family shares. An efficiency moves by its odds.
pub(super) fn sigma(cost: Cost, system: &System) -> f64 {
    use KernelCost::*;
    let on_gpus = system.has_gpus();
    match cost {
        // NCCL's kernels add far more to a hop than its links do, and have their own costs for that.
        Cost::Level(_, LevelCost::Latency) if on_gpus => 0.4,
        Cost::Level(_, LevelCost::FlitTime) if on_gpus => 1.2,
        // What a NIC gets of its nominal rate differs far more between machines than what a GPU's link does.
        Cost::Level(0, LevelCost::Efficiency) => 0.6,
        Cost::Level(_, LevelCost::Efficiency) => 1.2,
        // Where software has its own costs, a link's rate is that of its data sheet.
        Cost::Level(_, LevelCost::Bandwidth) if !system.spec().overheads.is_empty() => 0.1,
        // Links differ most between machines. Sums are a small part of any time, so a loose prior would let them take
        // the blame for other errors.
        Cost::Level(..) | Cost::Bridge(..) => 2.0,
        Cost::ReduceLatency | Cost::ReduceBandwidth => 0.3,
        Cost::Overhead(_, OverheadCost::Launch) => 1.5,
        Cost::ChannelLaunch => 0.7,
        Cost::Jitter => 0.9,
        Cost::Stalls => 1.1,
        Cost::HostCall => 0.5,
        Cost::HostPeerCall => 0.4,
        Cost::Kernel(KernelFamily::Ll | KernelFamily::PeerToPeer, Launch) => 0.2,
        Cost::Kernel(_, NetworkStep | Rendezvous) => 1.0,
        Cost::Kernel(_, Efficiency | Bandwidth | PeerBandwidth) => 0.3,
        Cost::Kernel(_, NetworkGap) => 0.5,
        Cost::Kernel(_, NetworkLatency) => 0.4,
        Cost::Kernel(..) => 0.6,
        Cost::Fused(_, FusedCost::DoublingLatency) => 0.5,
        Cost::Fused(..) => 0.7,
        _ => 1.0,
    }
}

/// The share of some row that a cost must start as, for the rows to move it. A smaller one would take the blame for other
/// errors, and then spoil the calls that do depend on it. Those that every small call pays would spoil most.
pub(super) fn least_share(cost: Cost) -> f64 {
    let is_of_every_call =
        matches!(cost, Cost::HostCall | Cost::HostPeerCall) || Family::of(cost) == Some(Family::Launch);
    if is_of_every_call { 0.15 } else { 0.03 }
}

/// The degrees of freedom of a cost's prior. Its tails are Student's, since most machines are usual in most ways and far
/// from it in a few. Networks hold more surprises than GPUs do, and sums next to none.
pub(super) fn degrees_of_freedom(cost: Cost) -> f64 {
    match cost {
        Cost::ReduceLatency | Cost::ReduceBandwidth | Cost::Jitter | Cost::Stalls => Prior::NORMAL,
        _ if Family::of(cost).is_some_and(Family::is_of_gpu) => 16.0,
        _ => 10.0,
    }
}
