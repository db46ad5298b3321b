//! A step as a graph.

mod kernels;
mod order;
mod plan;
mod streams;
mod traffic;

use collsim_machine::Rates;
pub(crate) use order::{Turn, rounds};
use plan::Plan;
use strum::{Display, IntoStaticStr, VariantArray};

use crate::graph::{Costs, Graph, Kind, Label};
use crate::training::shard::Shard;

/// Those of a rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Stream {
    Device,
    /// For the calls that run beside one kernel.
    #[strum(to_string = "side stream")]
    Side,
    Host,
    #[strum(to_string = "gathering stream")]
    Gather,
    #[strum(to_string = "reducing stream")]
    Reduce,
    #[strum(to_string = "sending stream")]
    Send,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Pass {
    Forward,
    Backward,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Task {
    Attention,
    #[strum(to_string = "matrix products")]
    Matmuls,
    #[strum(to_string = "norms and activations")]
    Elementwise,
    #[strum(to_string = "head and loss")]
    Head,
    Optimizer,
    #[strum(to_string = "tensor parallel")]
    Tensor,
    #[strum(to_string = "context parallel")]
    Context,
    #[strum(to_string = "expert parallel")]
    Expert,
    #[strum(to_string = "pipeline send")]
    Send,
    #[strum(to_string = "gradient reduction")]
    Gradients,
    #[strum(to_string = "weight gathering")]
    Parameters,
    Dispatch,
}

impl Task {
    pub const LABELS: Label = (Self::VARIANTS.len() * Pass::VARIANTS.len()) as Label;

    pub fn computes(self) -> bool {
        matches!(self, Self::Attention | Self::Matmuls | Self::Elementwise | Self::Head | Self::Optimizer)
    }

    pub fn name_in(self, pass: Pass) -> String {
        match self {
            Self::Gradients | Self::Parameters | Self::Optimizer => self.to_string(),
            _ => format!("{pass}: {self}"),
        }
    }

    pub(crate) fn label(self, pass: Pass) -> Label {
        2 * self as Label + pass as Label
    }

    pub fn of(label: Label) -> (Self, Pass) {
        (Self::VARIANTS[label as usize / 2], Pass::VARIANTS[label as usize % 2])
    }
}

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
