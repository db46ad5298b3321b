//! What NCCL's tuner chooses for a call, and how that differs between two systems.

use std::fmt;

use collsim_base::{Protocol, counted};
use collsim_machine::System;

use crate::{Request, plan};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NcclDecision {
    pub algorithm: String,
    pub protocol: Protocol,
    pub channels: u32,
}

impl NcclDecision {
    /// `None` unless NCCL plans the call, and can. Nothing is simulated.
    pub fn of(system: &System, request: &Request) -> Option<Self> {
        let plan = request.algorithm.is_nccl().then(|| plan(system, request))?.ok()?;
        let launch = plan.nccl?;
        Some(Self { algorithm: plan.algorithm.name().into(), protocol: launch.protocol, channels: launch.channels })
    }
}

impl fmt::Display for NcclDecision {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ({}, {})", self.algorithm, self.protocol, counted(self.channels, "channel"))
    }
}

/// The tuner goes by a formula of its own, so a better machine can get a worse plan, and a worse one a better.
#[derive(Clone, Debug)]
pub struct PlanChange {
    before: NcclDecision,
    after: NcclDecision,
}

impl PlanChange {
    pub fn between(before: NcclDecision, after: NcclDecision) -> Option<Self> {
        (before != after).then_some(Self { before, after })
    }

    /// The least is the one most worth telling of: another algorithm, then another protocol, then other channels.
    pub fn likeness(&self) -> (bool, bool) {
        (self.before.algorithm == self.after.algorithm, self.before.protocol == self.after.protocol)
    }
}

impl fmt::Display for PlanChange {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "from {} to {}", self.before, self.after)
    }
}
