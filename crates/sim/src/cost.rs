//! The things that time is spent on. Each is one key of the system file.

use collsim_nccl::Kernel;
use collsim_system::System;
use collsim_terms::named_enum;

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
}

named_enum! {
    pub enum KernelCost as "kernel cost" {
        Launch = "launch",
        Step = "step",
        Ramp = "ramp",
        TreeStep = "tree_step",
        Bandwidth = "bandwidth",
        TreeBandwidth = "tree_bandwidth",
        NetworkLatency = "network_latency",
        NetworkBandwidth = "network_bandwidth",
        NetworkGap = "network_gap",
    }
}

named_enum! {
    pub enum LevelCost as "level cost" {
        Latency = "latency",
        FlitTime = "flit_time",
        Bandwidth = "bandwidth",
        SharedBandwidth = "shared_bandwidth",
    }
}

impl Cost {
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
        }
    }

    /// Whether its key is a rate, so that more of it takes less time.
    pub fn is_rate(self) -> bool {
        use KernelCost::{Bandwidth, NetworkBandwidth, TreeBandwidth};
        matches!(
            self,
            Self::ReduceBandwidth
                | Self::Kernel(_, Bandwidth | TreeBandwidth | NetworkBandwidth)
                | Self::Level(_, LevelCost::Bandwidth | LevelCost::SharedBandwidth)
        )
    }
}
