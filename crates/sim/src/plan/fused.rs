//! Showing fused kernels the machine, and what they cost on its GPUs.

use collsim_base::{Bandwidth, Collective, Error, OptionName, Rank, Result};
use collsim_collectives::Algorithm;
use collsim_collectives::fused::{ExpertTraffic, Fused, FusedKernel, shots};
use collsim_collectives::schedule::CollectiveCall;
use collsim_collectives::schedule::algorithms::check_form;
use collsim_machine::{Fabric, FusedCost, System, Topology};

use super::FusedLaunch;
use super::layout::node_sizes;
use crate::{Plan, Request};

/// The ranks of each NVLink domain of `group`, or of all.
fn domain_sizes(fabric: &Fabric, group: Option<&[Rank]>) -> Vec<u32> {
    let whole = fabric.tiers()[0].members;
    group.map_or_else(|| vec![whole; (fabric.ranks() / whole) as usize], |group| node_sizes(fabric, group))
}

/// `group` is in ascending order.
pub(crate) fn expert_traffic(fabric: &Fabric, request: &Request, group: Option<&[Rank]>) -> Result<ExpertTraffic> {
    let no_tokens = || {
        Error::new(format!("a {} moves tokens, so a size does not describe it", request.collective))
            .with_hint(format!("`collsim run` times it, given {} and the model's figures", OptionName::Tokens))
    };
    let (gating, sizes) = (request.gating.ok_or_else(no_tokens)?, domain_sizes(fabric, group));
    let call = CollectiveCall::new(request.collective, sizes.iter().sum(), request.size, 0);
    ExpertTraffic::new(call, gating, request.dtype, &sizes)
}

pub(super) fn plan(
    system: &System,
    request: &Request,
    (call, asked): (CollectiveCall, Fused),
    group: Option<&[Rank]>,
) -> Result<Plan> {
    check_form(asked.into(), asked.collectives(), call.collective)?;
    let (fabric, settings) = (system.fabric(), &system.nccl().fused);
    let (sizes, sms) =
        (domain_sizes(fabric, group), request.gating.and_then(|it| it.sms).unwrap_or(settings.sms).get());
    let (domains, traffic) = (sizes.len() as u32, || expert_traffic(fabric, request, group));
    let of_experts = |[dispatch, combine]: [FusedKernel; 2]| {
        if call.collective == Collective::Dispatch { dispatch } else { combine }
    };
    let is_small = call.ranks <= 2 || call.size * call.ranks.into() < settings.one_shot_below;
    let (algorithm, kernel, schedule) = match asked {
        Fused::ExpertDirect => {
            (asked, of_experts([FusedKernel::DirectDispatch, FusedKernel::DirectCombine]), traffic()?.direct())
        }
        Fused::ExpertRelay => {
            (asked, of_experts([FusedKernel::RelayDispatch, FusedKernel::RelayCombine]), traffic()?.relayed(sms))
        }
        _ if domains > 1 && system.has_gpus() => {
            let message = format!("`{}` runs inside one NVLink domain, and the job spans {domains}", request.algorithm);
            return Err(Error::new(message).with_hint(format!("choose `nccl`, or fewer {}", OptionName::Ranks)));
        }
        Fused::OneShot => (asked, FusedKernel::OneShot, shots(call, true)),
        Fused::FewestShots if is_small => (Fused::OneShot, FusedKernel::OneShot, shots(call, true)),
        Fused::TwoShot | Fused::FewestShots => (Fused::TwoShot, FusedKernel::TwoShot, shots(call, false)),
    };
    let (costs, node) = (settings.costs(kernel), &fabric.tiers()[0]);
    let of_links =
        |links: u32| node.level.bandwidth.least().scaled(f64::from(links * node.planes()) * costs.efficiency);
    let link_rate = match node.level.topology {
        Topology::Switch => of_links(1),
        Topology::Full => of_links(sizes[0].max(2) - 1),
        _ => Bandwidth::UNLIMITED,
    };
    let (of_one, cost) = match costs.network_sm_bandwidth.filter(|_| domains > 1) {
        None => (costs.sm_bandwidth, FusedCost::SmBandwidth),
        across => (across, FusedCost::NetworkSmBandwidth),
    };
    let copy_rate = (of_one.map_or(Bandwidth::UNLIMITED, |rate| rate.scaled(sms.into())), cost);
    let fused = system.has_gpus().then_some(FusedLaunch { kernel, costs, domains, link_rate, copy_rate });
    Ok(Plan { schedule, algorithm: Algorithm::Fused(algorithm), nccl: None, fused, relays: None })
}
