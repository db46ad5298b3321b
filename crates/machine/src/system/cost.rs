//! The things that time is spent on. Each is one key of the system file.

use collsim_base::{Bandwidth, Time};
use collsim_collectives::fused::{FusedCosts, FusedKernel};
use collsim_collectives::nccl::{KernelCosts, KernelFamily};
use strum::{Display, VariantArray};

use super::{Spec, System};
use crate::fabric::Level;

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
    Jitter,
    Stalls,
    Kernel(KernelFamily, KernelCost),
    Fused(FusedKernel, FusedCost),
    Level(usize, LevelCost),
    /// A level, and which of its bridges.
    Bridge(usize, usize),
    /// By the place of its table among the `overheads`.
    Overhead(usize, OverheadCost),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum OverheadCost {
    Launch,
    Message,
    Ramp,
    Bandwidth,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum LevelCost {
    Latency,
    FlitTime,
    Bandwidth,
    SharedBandwidth,
    /// It stands for all rates of the level.
    Efficiency,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum FusedCost {
    Launch,
    PeerStep,
    Efficiency,
    SmBandwidth,
    NetworkSmBandwidth,
    NetworkLatency,
    DoublingLatency,
}

/// A number of a machine.
pub enum Quantity<'a> {
    Time(&'a mut Time),
    Rate(&'a mut Bandwidth),
    Share(&'a mut f64),
}

impl Quantity<'_> {
    /// In microseconds, in GB/s, or as a share.
    pub fn get(&self) -> f64 {
        match self {
            Self::Time(time) => time.us(),
            Self::Rate(rate) => rate.gb_s(),
            Self::Share(share) => **share,
        }
    }

    pub fn set(&mut self, value: f64) {
        match self {
            Self::Time(time) => **time = Time::from_us(value),
            Self::Rate(rate) => **rate = Bandwidth::from_gb_s(value),
            Self::Share(share) => **share = value.min(1.0),
        }
    }

    pub fn scale(&mut self, factor: f64) {
        match self {
            Self::Time(time) => **time = time.scaled(factor),
            Self::Rate(rate) => **rate = rate.scaled(factor),
            Self::Share(share) => **share = (**share * factor).min(1.0),
        }
    }
}

impl Cost {
    /// Those of NCCL's kernels.
    pub fn of_kernels() -> impl Iterator<Item = Self> {
        let of_kernel =
            |&kernel: &KernelFamily| KernelCost::VARIANTS.iter().map(move |&cost| Self::Kernel(kernel, cost));
        KernelFamily::VARIANTS.iter().flat_map(of_kernel).chain([Self::ChannelLaunch, Self::Jitter, Self::Stalls])
    }

    /// All that `system` can have, but for faults.
    pub fn all(system: &System) -> impl Iterator<Item = Self> {
        let Spec { levels, overheads, .. } = system.spec();
        let of_levels = levels.iter().enumerate().flat_map(|(index, level)| {
            let bridges = (0..level.bridges.len()).map(move |kind| Self::Bridge(index, kind));
            LevelCost::VARIANTS.iter().map(move |&cost| Self::Level(index, cost)).chain(bridges)
        });
        let of_table = |table: usize| OverheadCost::VARIANTS.iter().map(move |&cost| Self::Overhead(table, cost));
        let of_host = [Self::HostCall, Self::HostPeerCall, Self::HostSync, Self::HostEvent];
        let of_device = [Self::Launch, Self::ReduceLatency, Self::ReduceBandwidth];
        let of_fused = |&kernel: &FusedKernel| FusedCost::VARIANTS.iter().map(move |&cost| Self::Fused(kernel, cost));
        let of_kernels = Self::of_kernels().chain(FusedKernel::VARIANTS.iter().flat_map(of_fused));
        of_host
            .into_iter()
            .chain(of_device)
            .chain(of_levels)
            .chain((0..overheads.len()).flat_map(of_table))
            .chain(of_kernels.filter(|_| system.has_gpus()))
    }

    /// As a setting names it.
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
            Self::Jitter => "nccl.jitter".into(),
            Self::Stalls => "nccl.stalls".into(),
            Self::Kernel(kernel, cost) => format!("nccl.{kernel}.{cost}"),
            Self::Fused(kernel, cost) => format!("nccl.fused.{kernel}.{cost}"),
            Self::Level(level, cost) => format!("{}.{cost}", system.fabric().tiers()[level].level.name),
            Self::Overhead(table, cost) => {
                format!("overheads.{}.{cost}", system.spec().overheads.keys().nth(table).map_or("", String::as_str))
            }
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
                | Self::Fused(_, FusedCost::Efficiency | FusedCost::SmBandwidth | FusedCost::NetworkSmBandwidth)
                | Self::Bridge(..)
                | Self::Overhead(_, OverheadCost::Bandwidth)
                | Self::Level(_, LevelCost::Bandwidth | LevelCost::SharedBandwidth | LevelCost::Efficiency)
        )
    }
}

impl Spec {
    /// The numbers that set `cost`: at most one, except that a level has one for each dimension or own link, in that order.
    pub fn quantities(&mut self, cost: Cost) -> Vec<Quantity<'_>> {
        use Quantity::{Rate, Share, Time};
        let one = match cost {
            Cost::Late => return self.faults.iter_mut().filter_map(|it| it.delay.as_mut()).map(Time).collect(),
            Cost::HostCall => Some(Time(&mut self.host.call)),
            Cost::HostPeerCall => Some(Time(&mut self.host.peer_call)),
            Cost::HostSync => Some(Time(&mut self.host.sync)),
            Cost::HostEvent => Some(Time(&mut self.host.event)),
            Cost::Launch => Some(Time(&mut self.device.launch)),
            Cost::ReduceLatency => Some(Time(&mut self.device.reduce_latency)),
            Cost::ReduceBandwidth => self.device.reduce_bandwidth.as_mut().map(Rate),
            Cost::ChannelLaunch => self.nccl.as_mut().map(|nccl| Time(&mut nccl.channel_launch)),
            Cost::Jitter => self.nccl.as_mut().map(|nccl| Share(&mut nccl.jitter)),
            Cost::Stalls => self.nccl.as_mut().map(|nccl| Share(&mut nccl.stalls)),
            Cost::Kernel(kernel, cost) => self.nccl.as_mut().and_then(|nccl| cost.of(nccl.costs_mut(kernel))),
            Cost::Fused(kernel, cost) => self.nccl.as_mut().and_then(|nccl| cost.of(nccl.fused.costs_mut(kernel))),
            Cost::Bridge(level, kind) => Some(Rate(&mut self.levels[level].bridges[kind].bandwidth)),
            Cost::Overhead(table, cost) => self.overheads.values_mut().nth(table).and_then(|table| match cost {
                OverheadCost::Launch => Some(Time(&mut table.launch)),
                OverheadCost::Message => Some(Time(&mut table.message)),
                OverheadCost::Ramp => Some(Time(&mut table.ramp)),
                OverheadCost::Bandwidth => table.bandwidth.as_mut().map(Rate),
            }),
            Cost::Level(level, cost) => {
                let Level { latency, bandwidth, links, flit_time, shared_bandwidth, efficiency, .. } =
                    &mut self.levels[level];
                match cost {
                    LevelCost::Latency => {
                        let own = links.iter_mut().filter_map(|link| link.latency.as_mut());
                        return latency.values_mut().iter_mut().chain(own).map(Time).collect();
                    }
                    LevelCost::Bandwidth => {
                        let own = links.iter_mut().filter_map(|link| link.bandwidth.as_mut());
                        return bandwidth.values_mut().iter_mut().chain(own).map(Rate).collect();
                    }
                    LevelCost::FlitTime => Some(Time(flit_time)),
                    LevelCost::SharedBandwidth => shared_bandwidth.as_mut().map(Rate),
                    LevelCost::Efficiency => Some(Share(efficiency)),
                }
            }
        };
        Vec::from_iter(one)
    }

    pub fn scale(&mut self, cost: Cost, factor: f64) {
        self.quantities(cost).iter_mut().for_each(|quantity| quantity.scale(factor));
    }

    /// Sets the first of its numbers, in the units of [`Quantity::get`].
    pub fn set(&mut self, cost: Cost, value: f64) {
        self.quantities(cost).iter_mut().take(1).for_each(|quantity| quantity.set(value));
    }
}

impl System {
    /// The first of its numbers, in the units of [`Quantity::get`].
    pub fn value(&self, cost: Cost) -> Option<f64> {
        self.spec().clone().quantities(cost).first().map(Quantity::get)
    }
}

impl KernelCost {
    fn of(self, costs: &mut KernelCosts) -> Option<Quantity<'_>> {
        use Quantity::{Rate, Share, Time};
        Some(match self {
            Self::Launch => Time(&mut costs.launch),
            Self::Step => Time(&mut costs.step),
            Self::Fence => Time(&mut costs.fence),
            Self::Ramp => Time(&mut costs.ramp),
            Self::TreeStep => Time(&mut costs.tree_step),
            Self::Bandwidth => Rate(&mut costs.bandwidth),
            Self::TreeBandwidth => Rate(costs.tree_bandwidth.as_mut()?),
            Self::PeerStep => Time(&mut costs.peer_step),
            Self::PeerBandwidth => Rate(costs.peer_bandwidth.as_mut()?),
            Self::Efficiency => Share(costs.efficiency.as_mut()?),
            Self::NetworkLatency => Time(&mut costs.network_latency),
            Self::NetworkStep => Time(&mut costs.network_step),
            Self::Rendezvous => Time(&mut costs.rendezvous),
            Self::NetworkBandwidth => Rate(&mut costs.network_bandwidth),
            Self::NetworkGap => Time(&mut costs.network_gap),
        })
    }
}

impl FusedCost {
    fn of(self, costs: &mut FusedCosts) -> Option<Quantity<'_>> {
        use Quantity::{Rate, Share, Time};
        Some(match self {
            Self::Launch => Time(&mut costs.launch),
            Self::PeerStep => Time(&mut costs.peer_step),
            Self::Efficiency => Share(&mut costs.efficiency),
            Self::SmBandwidth => Rate(costs.sm_bandwidth.as_mut()?),
            Self::NetworkSmBandwidth => Rate(costs.network_sm_bandwidth.as_mut()?),
            Self::NetworkLatency => Time(&mut costs.network_latency),
            Self::DoublingLatency => Time(&mut costs.doubling_latency),
        })
    }
}
