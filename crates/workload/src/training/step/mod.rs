//! A step as a graph.

mod kernels;
mod order;
mod plan;
mod streams;
mod task;
mod traffic;

use collsim_machine::Rates;
pub(crate) use order::{Turn, rounds};
use plan::Plan;
pub use task::{Pass, Stream, Task};

use crate::graph::{Costs, Graph, Kind, Label};
use crate::training::shard::Shard;

pub fn graph(shard: Shard, rates: &Rates) -> Graph {
    let (plan, layout) = (Plan::new(shard, rates), shard.layout);
    Graph {
        roles: (0..layout.pp).map(|stage| streams::of_stage(&plan, stage)).collect(),
        role_of: (0..layout.ranks()).map(|rank| layout.stage_of(rank)).collect(),
        communicators: plan.traffic.communicators(),
        costs: plan.traffic.costs,
        labels: (0..Task::LABELS).map(label).collect(),
    }
}

fn label(label: Label) -> (String, Kind) {
    let (task, pass) = Task::of(label);
    let kind = if task.computes() {
        Kind::Compute
    } else if task == Task::Dispatch {
        Kind::Host
    } else {
        Kind::Communication
    };
    (task.name_in(pass), kind)
}

/// Those of [`graph`]. They keep their order while no share of overlap becomes 0 or 1.
pub fn costs(shard: Shard, rates: &Rates) -> Costs {
    Plan::new(shard, rates).traffic.costs
}
