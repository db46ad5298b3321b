//! Graphs on the engine, where calls that overlap compete for links.
//!
//! Exactly, each call runs as the lanes of its schedule. In an estimate it runs as its footprint, and one rank stands
//! for all that behave alike.

mod classes;
mod footprints;
mod lab;
mod laid;
mod lanes;
mod links;
mod shape;
mod traffic;

use collsim_base::Result;
use collsim_machine::System;
use collsim_workload::graph::Graph;
pub use lab::Lab;
pub use laid::Laid;

use crate::fidelity::Fidelities;
use crate::{Options, Outcome, Watch};

pub(crate) fn simulate(system: &System, graph: &Graph, lab: &Lab, watch: Watch, options: &Options) -> Result<Outcome> {
    let seconds = || lanes::seconds(system, graph, lab, options.patience);
    let exact = |options: &Options| lanes::run(system, graph, lab, watch, options);
    let estimate = || Laid::of(system, graph, lab, options)?.run(system, (graph, &graph.costs), lab, watch, options);
    Fidelities { seconds: &seconds, can_save: true, exact: &exact, estimate: &estimate }.run(options)
}
