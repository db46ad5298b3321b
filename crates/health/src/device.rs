//! A log that is held against a system with other GPUs.

use collsim_calibrate::start::Generation;
use collsim_measure::Run;
use collsim_system::System;

use crate::{Finding, Severity};

pub fn find(file: &str, run: &Run, system: &System) -> Option<Finding> {
    let (device, described) = (run.gpu.as_ref()?, &system.nccl().ok().filter(|_| system.has_nccl_section())?.gpu);
    let [measured, expected] = [device, described].map(|name| Generation::of_device(name, system.catalog()));
    (measured?.name != expected?.name).then(|| {
        let message =
            format!("this ran on {device}, but {} has `{described}` GPUs: is it the right system?", system.name());
        Finding::new(Severity::Warning, "other_gpu", file, message).at(run.line)
    })
}
