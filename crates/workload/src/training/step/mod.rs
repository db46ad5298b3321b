//! A step as a graph.

mod kernels;
mod layer;
mod order;
mod plan;
mod replicas;
mod streams;
mod task;
mod traffic;

use collsim_machine::Rates;
pub(crate) use order::{PassKind, Turn, early_rounds};
use plan::StagePlan;
pub use task::{Pass, StepStream, Task};

use crate::graph::{Costs, Graph, KernelTimes, Label, TimeKind};
use crate::training::shard::ModelShard;

pub fn graph(shard: ModelShard, rates: &Rates) -> Graph {
    let (plan, layout) = (StagePlan::new(shard, rates), shard.layout);
    Graph {
        kernel_times: KernelTimes::Assumed,
        roles: (0..layout.pp).map(|stage| streams::of_stage(&plan, stage)).collect(),
        role_of: (0..layout.ranks()).map(|rank| layout.stage_of(rank)).collect(),
        communicators: plan.traffic.communicators(),
        costs: plan.traffic.costs,
        labels: (0..Task::LABELS).map(label).collect(),
    }
}

fn label(label: Label) -> (String, TimeKind) {
    let (task, pass) = Task::of(label);
    let kind = match task {
        Task::Dispatch => TimeKind::Host,
        _ if task.computes() => TimeKind::Compute,
        _ => TimeKind::Communication,
    };
    (task.name_in(pass), kind)
}

/// Those of [`graph`]. They keep their order while no share of overlap becomes 0 or 1.
pub fn costs(shard: ModelShard, rates: &Rates) -> Costs {
    StagePlan::new(shard, rates).traffic.costs
}
