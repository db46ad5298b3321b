//! A system without the weaknesses that a fit has learnt of one machine, or that a default allows for.

use collsim_base::Result;
use collsim_collectives::nccl::KernelFamily;
use collsim_machine::{Cost, KernelCost, LevelCost, System};

use super::Generation;
use super::machine::{NETWORK_EFFICIENCY, USUAL_EFFICIENCY};

/// On one channel, the step sets a send-receive's pace, and the default leaves it 14 GB/s. This one leaves it the 17
/// that the B200 cluster under `validation/` measures. Sound clusters get no such rate from each of several channels.
const SEND_STEP_US: f64 = 2.8;

/// What `system` gives a call when it is sound. `None` if nothing is known but the system itself.
pub fn sound(system: &System, sends_on_one_channel: bool) -> Result<Option<System>> {
    if !system.has_gpus() {
        return Ok(None);
    }
    let unfitted = system.spec().calibration.is_some().then(|| without_fit(system)).transpose()?;
    let (hardware, step) =
        (unfitted.as_ref().unwrap_or(system), Cost::Kernel(KernelFamily::PeerToPeer, KernelCost::Step));
    match sends_on_one_channel && hardware.value(step) == hardware.with_usual_nccl()?.value(step) {
        true => hardware.edit(|spec| spec.set(step, SEND_STEP_US)).map(Some),
        false => Ok(unfitted),
    }
}

/// The hardware of `system` with at least the usual efficiencies, and with the usual costs of its GPU's kernels. Keys
/// that were set after the fit stay.
fn without_fit(system: &System) -> Result<System> {
    let of_gpu = Generation::of_device(&system.nccl().gpu, system.catalog()).and_then(|it| it.node.efficiency);
    let efficiencies = system.spec().levels.iter().enumerate().map(|(index, level)| {
        let usual = if index == 0 { of_gpu.unwrap_or(USUAL_EFFICIENCY) } else { NETWORK_EFFICIENCY };
        (Cost::Level(index, LevelCost::Efficiency), level.efficiency.max(usual))
    });
    let usual = system.with_usual_nccl()?;
    let values = efficiencies.chain(Cost::of_kernels().filter_map(|cost| Some((cost, usual.value(cost)?))));
    let fitted = values.filter(|(cost, _)| !system.spec().changes.contains(&cost.key(system)));
    system.edit(|spec| {
        fitted.for_each(|(cost, value)| spec.set(cost, value));
        spec.nccl.iter_mut().for_each(|nccl| nccl.tuner.shifts.clear());
        spec.calibration = None;
    })
}
