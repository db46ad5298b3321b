//! What a lane's own steps cost.

use collsim_base::{Bandwidth, Bytes, Result, Time};
use collsim_collectives::schedule::Work;
use collsim_engine::{Code, Tag};
use collsim_machine::{Cost, FusedCost, KernelCost, OverheadCost, Overheads, System};
use collsim_workload::graph::KernelId;
use rustc_hash::FxHashMap;

use crate::lower::Batch;
use crate::plan::{FusedLaunch, NcclLaunch, Placed, doublings};

/// Gathers costs that follow each other into one pause, and so one event, whose tag names what is in it.
#[derive(Default)]
pub(crate) struct Bill {
    due: Vec<(Cost, Time)>,
    tags: FxHashMap<Vec<(Cost, Time)>, Tag>,
    paid: Vec<Vec<(Cost, Time)>>,
}

/// What a pause was for.
pub(crate) enum Paid<'a> {
    Costs(&'a [(Cost, Time)]),
    Kernel(KernelId),
}

/// Marks the tag of a graph's kernel. Those are too many to list.
const KERNEL: Tag = 1 << 31;

impl Bill {
    pub(super) fn of_kernel(kernel: KernelId) -> Tag {
        KERNEL | kernel
    }

    pub(super) fn charge(&mut self, cost: Cost, time: Time) {
        if !time.is_zero() {
            self.due.push((cost, time));
        }
    }

    /// Pauses for what has been charged.
    pub(super) fn pay(&mut self, code: &mut Code) {
        if self.due.is_empty() {
            return;
        }
        let tag = self.tags.get(&self.due).copied().unwrap_or_else(|| {
            self.paid.push(self.due.clone());
            *self.tags.entry(self.due.clone()).or_insert(self.paid.len() as Tag - 1)
        });
        code.pause(self.due.drain(..).map(|(_, time)| time).sum(), tag);
    }

    pub fn paid(&self, tag: Tag) -> Paid<'_> {
        if tag >= KERNEL { Paid::Kernel(tag - KERNEL) } else { Paid::Costs(&self.paid[tag as usize]) }
    }
}

pub(super) struct Prices {
    start: Vec<(Cost, Time)>,
    reduce_latency: Time,
    reduce_bandwidth: Bandwidth,
    nccl: Option<NcclLaunch>,
    fused: Option<FusedLaunch>,
    /// With the place of their table.
    overheads: Option<(usize, Overheads)>,
    /// Of a throttled job's steps.
    slowdown: f64,
}

impl Prices {
    pub fn new(system: &System, job: &Placed, batch: &Batch) -> Result<Self> {
        let (device, plan, slowdown) = (system.spec().device, &job.plan, 1.0 / job.share());
        let mut start = vec![(Cost::Launch, device.launch), (Cost::HostEvent, batch.event)];
        if let Some(nccl) = plan.nccl {
            start.push((Cost::Kernel(nccl.kernel, KernelCost::Launch), nccl.costs.launch));
            start.push((Cost::ChannelLaunch, system.nccl().channel_launch * (nccl.channels - 1).into()));
        }
        if let Some(fused @ FusedLaunch { costs, domains, .. }) = plan.fused {
            let own = [
                (FusedCost::Launch, costs.launch),
                (FusedCost::NetworkLatency, costs.network_latency * u64::from(domains > 1)),
                (FusedCost::DoublingLatency, costs.doubling_latency.scaled(doublings(domains))),
            ];
            start.extend(own.map(|(cost, time)| (fused.cost(cost), time)));
        }
        let overheads = system.spec().overheads_of(&plan.algorithm);
        let overheads = overheads.filter(|(_, own)| !plan.is_nccl() && own.offload < Some(plan.schedule.call.size));
        start.extend(overheads.map(|(table, own)| (Cost::Overhead(table, OverheadCost::Launch), own.launch)));
        start.iter_mut().for_each(|(_, time)| *time = time.scaled(1.0 / f64::from(batch.grouped)));
        let reduce_bandwidth = device.reduce_bandwidth.unwrap_or(Bandwidth::UNLIMITED);
        Ok(Self {
            start,
            reduce_latency: device.reduce_latency,
            reduce_bandwidth,
            nccl: plan.nccl,
            fused: plan.fused,
            overheads,
            slowdown,
        })
    }

    pub fn start(&self, bill: &mut Bill) {
        self.start.iter().for_each(|&(cost, time)| bill.charge(cost, time));
    }

    pub fn reduce(&self, bill: &mut Bill, bytes: Bytes) {
        bill.charge(Cost::ReduceLatency, self.reduce_latency);
        bill.charge(Cost::ReduceBandwidth, self.slowed(self.reduce_bandwidth.time_for(bytes)));
    }

    pub fn has_overheads(&self) -> bool {
        self.overheads.is_some()
    }

    /// For a message of a rank whose processor serves so many `lanes` in turn.
    pub fn prepare(&self, bill: &mut Bill, bytes: Bytes, lanes: u64) {
        let Some((table, Overheads { message, ramp, ramp_size, bandwidth, .. })) = self.overheads else { return };
        let copying = bandwidth.unwrap_or(Bandwidth::UNLIMITED).time_for(bytes);
        bill.charge(Cost::Overhead(table, OverheadCost::Message), self.slowed(message * lanes));
        let ramped = (bytes.0 as f64 * lanes as f64 / ramp_size.0.max(1) as f64).min(1.0);
        bill.charge(Cost::Overhead(table, OverheadCost::Ramp), self.slowed(ramp.scaled(ramped)));
        bill.charge(Cost::Overhead(table, OverheadCost::Bandwidth), self.slowed(copying * lanes));
    }

    fn slowed(&self, time: Time) -> Time {
        if self.slowdown == 1.0 { time } else { time.scaled(self.slowdown) }
    }

    /// A guest's lanes list no such work, so its sends are priced: `earlier` have started since its last flush, near and far.
    pub fn send(&self, bill: &mut Bill, bytes: Bytes, is_far: bool, earlier: [u32; 2]) {
        let Some((nccl, guest)) = self.nccl.as_ref().and_then(|nccl| Some((nccl, nccl.guest?))) else { return };
        let each = Bytes((bytes.0 as f64 / guest.channels) as u64);
        if earlier == [0, 0] {
            self.work(bill, Work::Signal, each);
        }
        match (is_far, earlier) {
            (true, [_, far]) => {
                // Its channels hand their messages to the proxy side by side, and the NIC takes them one by one.
                let (costs, is_next_round) = (&nccl.costs, f64::from(far) % guest.channels.max(1.0) < 1.0);
                bill.charge(nccl.cost(KernelCost::NetworkStep), costs.network_step * is_next_round.into());
                bill.charge(
                    nccl.cost(KernelCost::Rendezvous),
                    costs.rendezvous * u64::from(is_next_round && each > costs.eager_size),
                );
                self.work(bill, Work::Queue(guest.gpus_per_nic - u32::from(far == 0)), Bytes::ZERO);
            }
            (false, [near, _]) => self.work(bill, Work::Peers(near.min(1)), Bytes::ZERO),
        }
    }

    fn fused_work(&self, bill: &mut Bill, fused: &FusedLaunch, work: Work, bytes: Bytes) {
        let copying = (fused.copy_rate.0.time_for(bytes), fused.copy_rate.1);
        let (time, cost) = match work {
            Work::Peers(peers) => (fused.costs.peer_step * peers.into(), FusedCost::PeerStep),
            Work::Drive(on_links) => copying.max((fused.link_rate.time_for(on_links), FusedCost::Efficiency)),
            _ => copying,
        };
        bill.charge(fused.cost(cost), self.slowed(time));
    }

    /// Only GPUs' kernels have a price for such work.
    pub fn work(&self, bill: &mut Bill, work: Work, bytes: Bytes) {
        self.fused.inspect(|fused| self.fused_work(bill, fused, work, bytes));
        let Some(nccl @ NcclLaunch { costs, rate: (rate, of_rate), step: (step, of_step), .. }) = &self.nccl else {
            return;
        };
        let mut charge = |cost: KernelCost, time: Time| bill.charge(nccl.cost(cost), self.slowed(time));
        match work {
            Work::Signal => {
                let ramped = bytes.min(costs.ramp_size).0 as f64 / costs.ramp_size.0.max(1) as f64;
                match nccl.is_tree {
                    true => charge(KernelCost::TreeStep, costs.tree_step),
                    false => charge(KernelCost::Ramp, costs.ramp.scaled(ramped)),
                }
                bill.charge(*of_step, self.slowed(*step));
            }
            Work::Peers(peers) => {
                let moving = costs.peer_bandwidth.unwrap_or(Bandwidth::UNLIMITED).time_for(bytes);
                charge(KernelCost::PeerStep, costs.peer_step * peers.into());
                charge(KernelCost::PeerBandwidth, moving * peers.into());
            }
            Work::Queue(messages) => {
                let queuing = costs.network_gap * messages.into();
                charge(KernelCost::NetworkGap, queuing);
                bill.charge(Cost::Stalls, self.slowed(queuing.scaled(nccl.stalls)));
            }
            Work::Stage => {
                charge(KernelCost::NetworkStep, costs.network_step);
                charge(KernelCost::Rendezvous, costs.rendezvous * u64::from(bytes > costs.eager_size));
                let staging = costs.network_bandwidth.time_for(bytes);
                charge(KernelCost::NetworkBandwidth, staging);
                bill.charge(Cost::Stalls, self.slowed(staging.scaled(nccl.stalls)));
            }
            _ => bill.charge(*of_rate, self.slowed(rate.time_for(bytes))),
        }
    }
}
