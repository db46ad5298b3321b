//! Graphs on the engine, where calls that overlap compete for links.
//!
//! Exactly, each call runs as the lanes of its schedule. In an estimate it runs as its footprint, and one rank stands
//! for all that behave alike.

mod allocation;
mod classes;
mod footprints;
mod lanes;
mod links;
mod routed;
mod shape;
mod traffic;

pub use allocation::Allocation;
use collsim_base::Result;
use collsim_machine::System;
use collsim_workload::graph::Graph;
pub use routed::RoutedGraph;

use crate::fidelity::Fidelities;
use crate::{Options, Outcome, Watch};

pub(crate) fn simulate(
    system: &System,
    graph: &Graph,
    allocation: &Allocation,
    watch: Watch,
    options: &Options,
) -> Result<Outcome> {
    let seconds = || lanes::seconds(system, graph, allocation, options.patience);
    let exact = |options: &Options| lanes::run(system, graph, allocation, watch, options);
    let estimate = || {
        RoutedGraph::of(system, graph, allocation, options)?.run(
            system,
            (graph, &graph.costs),
            allocation,
            watch,
            options,
        )
    };
    Fidelities { seconds: &seconds, can_save: true, exact: &exact, estimate: &estimate }.run(options)
}
