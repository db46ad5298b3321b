//! A log that is held against a system with other GPUs.

use collsim_machine::System;
use collsim_measure::Run;

use crate::assume::Generation;
use crate::health::{Finding, Severity};

pub fn find(file: &str, run: &Run, system: &System) -> Option<Finding> {
    let (device, described) = (run.gpu.as_ref()?, &system.spec().nccl.as_ref()?.gpu);
    let [measured, expected] = [device, described].map(|name| Generation::of_device(name, system.catalog()));
    // A card's name does not say whether bridges join it to others.
    let has_bridges = !system.fabric().tiers()[0].level.bridges.is_empty();
    (measured.filter(|it| it.has_gpu_links || !has_bridges)?.name != expected?.name).then(|| {
        let message =
            format!("this ran on {device}, but {} has `{described}` GPUs: is it the right system?", system.name());
        Finding::new(Severity::Warning, "other_gpu", file, message).at(run.line)
    })
}
