//! Which NICs a message between two GPU nodes takes.
//!
//! A GPU uses its own NIC, or reaches another through a GPU of its own job that has it. Whatever change of rail is left falls
//! to the network. The next NIC takes over all the work of a dead one, as in a job that starts without that,
//! and gives it at most half of its rate.

use collsim_base::{Error, Rank, Result};
use collsim_collectives::schedule::Peer;
use collsim_machine::{Fabric, RailChange, Steering};

use crate::plan::Placed;

/// `devices` are those of the sender and the receiver, and `wished` is what the schedule asks for.
pub(super) fn steer(
    fabric: &Fabric,
    job: &Placed,
    (sender, to): (Rank, Peer),
    devices: [Rank; 2],
    wished: Steering,
) -> Result<Steering> {
    // The chips of a package pass on any job's messages.
    let is_fused = job.plan.fused.is_some();
    let change = (job.plan.nccl.is_some() || is_fused).then(|| fabric.rail_change_between(devices));
    let Some(change) = change.flatten() else { return Ok(wished) };
    let (gpus, is_send) =
        (fabric.tiers()[0].members, job.plan.is_nccl() && job.plan.schedule.call.collective.is_point_to_point());
    // A send that stays on its sender's rail has no PXN. No receiver relays one, and nobody the write of a fused kernel.
    let has_relay = [!(is_send && to.rail == Some(sender)), !is_send].map(|has| has && !is_fused);
    let own = devices.map(|device| device % gpus);
    let places = match wished.rail {
        Some(rail) if has_relay[0] || (is_fused && change == RailChange::NotModelled) => [rail % gpus; 2],
        None if change != RailChange::AtSpine => [own[1]; 2],
        _ => own,
    };

    let nic = |place: u32| fabric.nearest_port(1, place, wished.choice);
    let device = |end: usize, place: u32| devices[end] - own[end] + place;
    let reaches = |end: usize, place: u32| {
        let has = |place: u32| place == own[end] || (has_relay[end] && job.may_relay(device(end, place)));
        has(place) || (0..gpus).any(|other| has(other) && nic(other) == nic(place))
    };
    let from = |first: u32| (0..gpus).map(move |step| (first + step) % gpus);
    // Where all are dead, the router looks for another way or names the rank that is cut off.
    let live = |ends: &[usize], first: u32| {
        from(first).find(|&place| ends.iter().all(|&end| fabric.has_live_port(device(end, place)))).unwrap_or(first)
    };
    let usual = match change {
        RailChange::AtLeaf | RailChange::AtSpine => {
            [0, 1].map(|end| if reaches(end, places[end]) { places[end] } else { own[end] })
        }
        RailChange::NotModelled => [places[0]; 2],
        RailChange::Never => {
            let shared = from(places[0]).find(|&place| reaches(0, place) && reaches(1, place));
            [shared.ok_or_else(|| no_shared_rail(devices, own.map(nic), (!is_fused).then_some(has_relay[0])))?; 2]
        }
    };
    let [exit, rail] = match change {
        RailChange::AtLeaf | RailChange::AtSpine => [0, 1].map(|end| live(&[end], usual[end])),
        RailChange::NotModelled | RailChange::Never => [live(&[0, 1], usual[0]); 2],
    };
    let lost = [0, 1].map(|end| Some(device(end, usual[end])).filter(|&device| !fabric.has_live_port(device)));
    Ok(Steering { rail: Some(rail), exit: (exit != rail).then_some(exit), lost, ..wished })
}

/// Only NCCL can have PXN.
fn no_shared_rail([from, to]: [Rank; 2], [own, other]: [u32; 2], has_pxn: Option<bool>) -> Error {
    let (cause, remedy) = match has_pxn {
        None => ("this kernel writes straight to its receiver", "choose `expert-relay`, which keeps to the rails"),
        Some(true) => ("no GPU of the job can relay between them", "give the job the same GPUs on every node"),
        Some(false) => {
            ("without PXN no GPU relays between them", "turn PXN on with NCCL_PXN_DISABLE=0, which needs NVLink")
        }
    };
    let rails = format!("device {from} is on rail {own} and device {to} on rail {other}");
    Error::new(format!("the job cannot connect: {rails}, the network does not join its rails, and {cause}"))
        .with_hint(format!(r#"{remedy}; or join the rails with rails = "optimised""#))
}
