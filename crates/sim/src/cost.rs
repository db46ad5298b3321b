//! The things that time is spent on. Each is one key of the system file.

use collsim_collectives::nccl::Kernel;
use collsim_machine::System;
use strum::{Display, VariantArray};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cost {
    /// A fault's `delay`.
    Late,
    HostCall,
    HostPeerCall,
    HostSync,
    HostEvent,
    Launch,
    ReduceLatency,
    ReduceBandwidth,
    ChannelLaunch,
    Kernel(Kernel, KernelCost),
    Level(usize, LevelCost),
    /// A level, and which of its bridges.
    Bridge(usize, usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum KernelCost {
    Launch,
    Step,
    Fence,
    Ramp,
    TreeStep,
    Bandwidth,
    TreeBandwidth,
    PeerStep,
    PeerBandwidth,
    Efficiency,
    NetworkLatency,
    NetworkStep,
    Rendezvous,
    NetworkBandwidth,
    NetworkGap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display)]
#[strum(serialize_all = "snake_case")]
pub enum LevelCost {
    Latency,
    FlitTime,
    Bandwidth,
    SharedBandwidth,
}

impl Cost {
    /// All that the `[nccl]` section can hold.
    pub fn of_kernels() -> impl Iterator<Item = Self> {
        let of_kernel = |&kernel: &Kernel| KernelCost::VARIANTS.iter().map(move |&cost| Self::Kernel(kernel, cost));
        Kernel::VARIANTS.iter().flat_map(of_kernel).chain([Self::ChannelLaunch])
    }

    /// The key that stands for the rates of a `level` where those are not fitted themselves.
    pub fn efficiency_key(level: &str) -> String {
        format!("{level}.efficiency")
    }

    /// As `--set` takes it.
    pub fn key(self, system: &System) -> String {
        match self {
            Self::Late => "fault.delay".into(),
            Self::HostCall => "host.call".into(),
            Self::HostPeerCall => "host.peer_call".into(),
            Self::HostSync => "host.sync".into(),
            Self::HostEvent => "host.event".into(),
            Self::Launch => "device.launch".into(),
            Self::ReduceLatency => "device.reduce_latency".into(),
            Self::ReduceBandwidth => "device.reduce_bandwidth".into(),
            Self::ChannelLaunch => "nccl.channel_launch".into(),
            Self::Kernel(kernel, cost) => format!("nccl.{kernel}.{cost}"),
            Self::Level(level, cost) => format!("{}.{cost}", system.fabric().tiers()[level].level.name),
            Self::Bridge(level, kind) => {
                format!("{}.bridges.{kind}.bandwidth", system.fabric().tiers()[level].level.name)
            }
        }
    }

    /// Whether its key is a rate, so that more of it takes less time.
    pub fn is_rate(self) -> bool {
        use KernelCost::{Bandwidth, Efficiency, NetworkBandwidth, PeerBandwidth, TreeBandwidth};
        matches!(
            self,
            Self::ReduceBandwidth
                | Self::Kernel(_, Bandwidth | TreeBandwidth | PeerBandwidth | Efficiency | NetworkBandwidth)
                | Self::Bridge(..)
                | Self::Level(_, LevelCost::Bandwidth | LevelCost::SharedBandwidth)
        )
    }
}
