//! A system without the weaknesses that a fit has learnt of one machine, or that a default allows for.

use collsim_base::Result;
use collsim_machine::{Setting, System};
use collsim_sim::Cost;

use super::Generation;
use super::machine::{NETWORK_EFFICIENCY, USUAL_EFFICIENCY};

/// On one channel, the step sets a send-receive's pace, and the default leaves it 14 GB/s. This one leaves it the 17
/// that the B200 cluster under `validation/` measures. Sound clusters get no such rate from each of several channels.
const SEND_STEP: [&str; 2] = ["nccl.p2p.step", "2.8 us"];

/// What `system` gives a call when it is sound. `None` if nothing is known but the system itself.
pub fn sound(system: &System, sends_on_one_channel: bool) -> Result<Option<System>> {
    if !system.has_nccl_section() {
        return Ok(None);
    }
    let unfitted = system.spec().calibration.is_some().then(|| without_fit(system)).transpose()?;
    let (hardware, [key, step]) = (unfitted.as_ref().unwrap_or(system), SEND_STEP);
    match sends_on_one_channel && !hardware.states(key) {
        true => hardware.with(&[Setting::new(key, step)]).map(Some),
        false => Ok(unfitted),
    }
}

/// The hardware of `system` with at least the usual efficiencies, and with the usual costs of its GPU's kernels. Keys
/// that were set after the fit stay.
fn without_fit(system: &System) -> Result<System> {
    let of_gpu = Generation::of_device(&system.nccl()?.gpu, system.catalog()).and_then(|it| it.node.efficiency);
    let efficiencies = system.fabric().tiers().iter().enumerate().map(|(index, tier)| {
        let usual = if index == 0 { of_gpu.unwrap_or(USUAL_EFFICIENCY) } else { NETWORK_EFFICIENCY };
        Setting::new(Cost::efficiency_key(&tier.level.name), tier.level.efficiency.max(usual))
    });
    let fitted =
        Cost::of_kernels().map(|cost| cost.key(system)).chain(["nccl.tuner.shifts".into(), "calibration".into()]);
    let settings = efficiencies.chain(fitted.filter(|key| system.states(key)).map(Setting::unset));
    system.with(&Vec::from_iter(settings.filter(|it| !system.edited_keys().contains(&it.key))))
}
