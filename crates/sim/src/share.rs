//! The pieces that a time is made of.

use collsim_base::Time;
use collsim_machine::{Cost, FusedCost, KernelCost, Link, OverheadCost};
use collsim_workload::graph::{CallId, KernelId};
use strum::{Display, IntoStaticStr, VariantArray};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Part {
    /// Before the first step and after the last, on host or device.
    Launch,
    /// What does not grow with the size of a message.
    Latency,
    /// Moving bytes, at the rate of a message that has its route to itself.
    Transfer,
    /// What sharing links adds to that.
    Contention,
    Reduction,
    /// The kernels of a graph.
    Compute,
}

/// What time is spent on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Cost(Cost),
    Kernel(KernelId),
    /// One of a graph that runs as its footprint.
    Call(CallId),
}

/// A piece of the critical path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share {
    pub part: Part,
    /// Empty outside the algorithm's phases.
    pub phase: &'static str,
    pub cause: Cause,
    /// After folding, one of the links that behave alike.
    pub link: Option<Link>,
    pub time: Time,
}

impl Share {
    pub(crate) fn of_launch(cost: Cost, time: Time) -> Self {
        Self { part: Part::Launch, phase: "", cause: Cause::Cost(cost), link: None, time }
    }

    pub fn cost(&self) -> Option<Cost> {
        if let Cause::Cost(cost) = self.cause { Some(cost) } else { None }
    }
}

pub(crate) fn part_of(cost: Cost) -> Part {
    use KernelCost::{NetworkGap, NetworkStep, PeerStep, Ramp, Rendezvous, Step, TreeStep};
    match cost {
        Cost::ReduceLatency | Cost::ReduceBandwidth => Part::Reduction,
        Cost::Kernel(_, Step | Ramp | TreeStep | PeerStep | NetworkStep | Rendezvous | NetworkGap) => Part::Latency,
        Cost::Overhead(_, OverheadCost::Message | OverheadCost::Ramp) | Cost::Jitter | Cost::Stalls => Part::Latency,
        Cost::Fused(_, FusedCost::PeerStep | FusedCost::NetworkLatency | FusedCost::DoublingLatency) => Part::Latency,
        _ if cost.is_rate() => Part::Transfer,
        _ => Part::Launch,
    }
}

/// Divides `time` by weight, to the picosecond.
pub(crate) fn apportion<T>(time: Time, weighted: Vec<(T, f64)>) -> impl Iterator<Item = (T, Time)> {
    let total: f64 = weighted.iter().map(|(_, weight)| weight).sum();
    let (mut weight_so_far, mut given) = (0.0, Time::ZERO);
    let parts = weighted.into_iter().map(move |(item, weight)| {
        weight_so_far += weight;
        let due = if weight_so_far >= total { time } else { time.scaled(weight_so_far / total).min(time) };
        (item, due - std::mem::replace(&mut given, due))
    });
    parts.filter(|(_, time)| !time.is_zero())
}
