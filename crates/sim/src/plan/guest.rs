//! A schedule that is not NCCL's, on GPUs. Kernels like NCCL's run it, as MSCCL does, and it pays for them.

use collsim_base::{Error, Rank, Result, Time};
use collsim_collectives::nccl::wire_factor;
use collsim_collectives::schedule::{Lane, Step};
use collsim_machine::{Fabric, System};

use super::nccl;
use super::placed::{Guest, NcclLaunch};
use crate::{Plan, Request};

/// The `bare` plan among `group`, with all of NCCL's channels and the protocol that suits its messages best.
pub(crate) fn hosted(system: &System, request: &Request, bare: Plan, group: Option<&[Rank]>) -> Result<Plan> {
    let (communicator, rank) = (nccl::communicator(system, group)?, bare.schedule.call.root);
    let (lanes, mut offers) = (bare.schedule.lanes(rank), Vec::new());
    for offer in communicator.hosts_of(&bare.schedule, request.protocol)? {
        let channels = f64::from(offer.channels) / lanes.len().max(1) as f64;
        let guest = Some(Guest { channels, gpus_per_nic: communicator.gpus_per_nic() });
        offers.extend(nccl::priced(system, request, offer)?.nccl.map(|kernels| NcclLaunch { guest, ..kernels }));
    }
    let node =
        |rank: Rank| group.and_then(|it| it.get(rank as usize)).unwrap_or(&rank) / system.fabric().tiers()[0].members;
    let rough = |kernels: &NcclLaunch| {
        let of_lane = |lane| rough_time(system.fabric(), &bare, kernels, lane, |peer| node(peer) != node(rank));
        kernels.costs.launch + lanes.iter().map(of_lane).max().unwrap_or_default()
    };
    let best = offers.into_iter().min_by_key(rough).ok_or_else(|| Error::new("NCCL_PROTO leaves no protocol"))?;
    Ok(Plan { nccl: Some(best), ..bare })
}

/// Of a lane whose sends never wait for others'. It only picks the protocol, as NCCL's tuner does by its formula.
fn rough_time(
    fabric: &Fabric,
    plan: &Plan,
    kernels: &NcclLaunch,
    lane: &Lane,
    is_remote: impl Fn(Rank) -> bool,
) -> Time {
    let (NcclLaunch { costs, rate: (rate, _), step: (step, _), .. }, mut latency) = (kernels, Time::ZERO);
    let channels = kernels.guest.map_or(1.0, |guest| guest.channels);
    let of_step = |(each, runs): (&Step, u64)| match each {
        Step::Start { to, chunks } => {
            let (level, rate, own) = match is_remote(to.rank) {
                true => (1, costs.network_bandwidth, costs.network_latency + costs.network_step),
                false => (0, *rate, costs.fence),
            };
            let level = &fabric.tiers()[level.min(fabric.tiers().len() - 1)].level;
            let link = level.bandwidth.least().scaled(level.efficiency / wire_factor(kernels.protocol));
            latency = latency.max(own);
            rate.scaled(channels).min(link).time_for(plan.schedule.bytes(chunks)) * runs
        }
        Step::Flush => (*step + std::mem::take(&mut latency)) * runs,
        _ => Time::ZERO,
    };
    lane.counted_steps().map(of_step).sum()
}
