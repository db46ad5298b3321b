//! A calibrated system without what its fit has learnt of one machine's weaknesses.

use collsim_sim::Cost;
use collsim_system::{Setting, System};
use collsim_terms::Result;

use super::Generation;
use super::machine::{NETWORK_EFFICIENCY, USUAL_EFFICIENCY};

/// The hardware of `system` with at least the usual efficiencies, and with the usual costs of its GPU's kernels. Keys
/// that were set after the fit stay. `None` if it was not fitted, or has no GPUs whose usual costs are known.
pub fn sound(system: &System) -> Result<Option<System>> {
    if system.spec().calibration.is_none() || !system.has_nccl_section() {
        return Ok(None);
    }
    let of_gpu = Generation::of_device(&system.nccl()?.gpu, system.catalog()).and_then(|it| it.node.efficiency);
    let efficiencies = system.fabric().tiers().iter().enumerate().map(|(index, tier)| {
        let usual = if index == 0 { of_gpu.unwrap_or(USUAL_EFFICIENCY) } else { NETWORK_EFFICIENCY };
        Setting::new(Cost::efficiency_key(&tier.level.name), tier.level.efficiency.max(usual))
    });
    let fitted =
        Cost::of_kernels().map(|cost| cost.key(system)).chain(["nccl.tuner.shifts".into(), "calibration".into()]);
    let settings = efficiencies.chain(fitted.filter(|key| system.states(key)).map(Setting::unset));
    system.with(&Vec::from_iter(settings.filter(|it| !system.edited_keys().contains(&it.key)))).map(Some)
}
