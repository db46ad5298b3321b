//! What is believed of a machine's costs before its data is seen.

use std::collections::BTreeMap;

use collsim_collectives::nccl::KernelFamily;
use collsim_machine::{Cost, KernelCost, LevelCost};

/// Costs with one cause. On a machine where some of them are high, the others are likely to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Family {
    Launch,
    Step,
    Rate,
    NetworkLatency,
    NetworkGap,
    NetworkRate,
}

impl Family {
    pub const ALL: [Self; 6] =
        [Self::Launch, Self::Step, Self::Rate, Self::NetworkLatency, Self::NetworkGap, Self::NetworkRate];

    pub fn of(cost: Cost) -> Option<Self> {
        use KernelCost::*;
        let Cost::Kernel(kernel, cost) = cost else { return None };
        Some(match cost {
            // These show the bare cost of a launch. The others' also hold what their first and last steps cost more.
            Launch if matches!(kernel, KernelFamily::Ll | KernelFamily::PeerToPeer) => Self::Launch,
            Step | Fence | Ramp | TreeStep | PeerStep => Self::Step,
            Bandwidth | TreeBandwidth | PeerBandwidth => Self::Rate,
            NetworkLatency | Rendezvous => Self::NetworkLatency,
            NetworkStep | NetworkGap => Self::NetworkGap,
            NetworkBandwidth => Self::NetworkRate,
            Launch | Efficiency => return None,
        })
    }

    /// The others go with the network and its software.
    pub fn is_of_gpu(self) -> bool {
        matches!(self, Self::Launch | Self::Step | Self::Rate)
    }

    /// The standard deviation of the logarithm of the factor that its members share.
    pub fn spread(self) -> f64 {
        match self {
            Self::Launch => 0.35,
            Self::Step => 0.4,
            Self::Rate => 0.3,
            Self::NetworkLatency => 1.3,
            Self::NetworkGap => 0.8,
            Self::NetworkRate => 0.6,
        }
    }
}

/// Where a pool has made the usual [`spread`] narrower.
pub(super) type Spreads = BTreeMap<Cost, f64>;

/// The standard deviation of the logarithm of a cost, beyond what its family shares.
pub(super) fn spread(cost: Cost, of_nccl: bool) -> f64 {
    use KernelCost::*;
    match cost {
        // NCCL's kernels add far more to a hop than its links do, and have their own costs for that.
        Cost::Level(_, LevelCost::Latency) if of_nccl => 0.4,
        // Links differ most between machines. Sums are a small part of any time, so a loose prior would let them take
        // the blame for other errors.
        Cost::Level(..) | Cost::Bridge(..) => 2.0,
        Cost::ReduceLatency | Cost::ReduceBandwidth => 0.3,
        Cost::ChannelLaunch => 0.7,
        Cost::HostCall => 0.5,
        Cost::Kernel(KernelFamily::Ll | KernelFamily::PeerToPeer, Launch) => 0.2,
        Cost::Kernel(_, NetworkStep | Rendezvous) => 1.0,
        Cost::Kernel(_, Efficiency) => 0.3,
        Cost::Kernel(_, Bandwidth | PeerBandwidth) => 0.3,
        Cost::Kernel(_, NetworkGap) => 0.5,
        Cost::Kernel(_, NetworkLatency) => 0.4,
        Cost::Kernel(..) => 0.6,
        _ => 1.0,
    }
}

/// The share of some row that a cost must have for the rows to move it. A fixed cost that is a small part of every row
/// would only be blamed for other errors, and then spoil the small sizes. Those that all kernels pay would spoil most.
pub(super) fn least_share(cost: Cost) -> f64 {
    match cost {
        Cost::HostCall | Cost::HostPeerCall => 0.1,
        _ if Family::of(cost) == Some(Family::Launch) => 0.1,
        Cost::ChannelLaunch => 0.05,
        Cost::Kernel(_, KernelCost::Launch | KernelCost::NetworkLatency) => 0.02,
        _ => 0.0,
    }
}

/// The degrees of freedom of a cost's prior. Its tails are Student's, since most machines are usual in most ways and far
/// from it in a few. Networks hold more surprises than GPUs do, and sums next to none.
pub(super) fn freedom(cost: Cost) -> f64 {
    match cost {
        Cost::ReduceLatency | Cost::ReduceBandwidth => 1000.0,
        _ if Family::of(cost).is_some_and(Family::is_of_gpu) => 16.0,
        _ => 5.0,
    }
}

/// How unlikely it is to be `z` standard deviations off, as a residual, and the slope of that.
pub(super) fn surprise(z: f64, freedom: f64) -> (f64, f64) {
    let value = (freedom * (z * z / freedom).ln_1p()).sqrt().copysign(z);
    (value, if value == 0.0 { 1.0 } else { z / (1.0 + z * z / freedom) / value })
}
