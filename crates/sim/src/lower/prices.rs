//! What a lane's own steps cost.

use collsim_engine::{Code, Tag};
use collsim_fabric::Fabric;
use collsim_schedule::Work;
use collsim_system::System;
use collsim_terms::{Rank, Result};
use collsim_units::{Bandwidth, Bytes, Time};

use super::intern;
use crate::host::Batch;
use crate::{Cost, KernelCost, Plan};

#[derive(Clone, Copy)]
struct Fixed(Time, Tag);

#[derive(Clone, Copy)]
struct ByRate(Bandwidth, Tag);

pub(super) struct Prices<'a> {
    fabric: &'a Fabric,
    late: Tag,
    start: Vec<Fixed>,
    reduce: (Fixed, ByRate),
    /// A step, a copy and staging. Only NCCL's kernels have them.
    work: Option<(Fixed, ByRate, ByRate)>,
}

impl<'a> Prices<'a> {
    /// Gives each cost a tag, its index in `costs`.
    pub fn new(system: &'a System, plan: &Plan, batch: &Batch, costs: &mut Vec<Cost>) -> Result<Self> {
        let mut tag = |cost: Cost| intern(costs, cost) as Tag;
        let device = system.spec().device;
        let mut start = vec![Fixed(device.launch, tag(Cost::Launch)), Fixed(batch.event, tag(Cost::HostEvent))];
        let mut work = None;
        if let Some(nccl) = plan.nccl {
            let (own, (rate, rate_cost)) = (|cost| Cost::Kernel(nccl.kernel, cost), nccl.channel_rate());
            start.push(Fixed(nccl.costs.launch, tag(own(KernelCost::Launch))));
            start.push(Fixed(system.nccl()?.channel_launch * (nccl.channels - 1).into(), tag(Cost::ChannelLaunch)));
            work = Some((
                Fixed(nccl.costs.step, tag(own(KernelCost::Step))),
                ByRate(rate, tag(rate_cost)),
                ByRate(nccl.costs.network_bandwidth, tag(own(KernelCost::NetworkBandwidth))),
            ));
        }
        start.iter_mut().for_each(|Fixed(time, _)| *time = time.scaled(1.0 / f64::from(batch.grouped)));
        start.retain(|Fixed(time, _)| !time.is_zero());
        let reduce = (
            Fixed(device.reduce_latency, tag(Cost::ReduceLatency)),
            ByRate(device.reduce_bandwidth.unwrap_or(Bandwidth::UNLIMITED), tag(Cost::ReduceBandwidth)),
        );
        Ok(Self { fabric: system.fabric(), late: tag(Cost::Late), start, reduce, work })
    }

    pub fn start(&self, code: &mut Code, device: Rank) {
        code.pause(self.fabric.delay(device), self.late);
        self.start.iter().for_each(|&Fixed(time, tag)| _ = code.pause(time, tag));
    }

    pub fn reduce(&self, code: &mut Code, bytes: Bytes) {
        let (Fixed(latency, latency_tag), ByRate(rate, rate_tag)) = self.reduce;
        code.pause(latency, latency_tag).pause(rate.time_for(bytes), rate_tag);
    }

    pub fn work(&self, code: &mut Code, work: Work, bytes: Bytes) {
        match (self.work, work) {
            (Some((Fixed(time, tag), ..)), Work::Signal) => code.pause(time, tag),
            (Some((_, ByRate(rate, tag), _)), Work::Copy) | (Some((.., ByRate(rate, tag))), Work::Stage) => {
                code.pause(rate.time_for(bytes), tag)
            }
            _ => code,
        };
    }
}
