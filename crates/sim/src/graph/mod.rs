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

use collsim_base::{Result, Time};
use collsim_machine::System;
use collsim_workload::graph::Graph;
pub use lab::Lab;
pub use laid::Laid;

use crate::{Done, Options, Outcome, Ranks, Readings, Watch};

pub(crate) fn simulate(system: &System, graph: &Graph, lab: &Lab, watch: Watch, options: &Options) -> Result<Outcome> {
    // One call needs no streams, and so has all the shortcuts of a lone one.
    if let Some((request, (op, call, _))) = lab.only_call(graph).zip(graph.only_call()) {
        let outcome = crate::simulate(system, &request, options)?;
        let mut readings = Readings { end: outcome.time, ..Readings::default() };
        for meter in watch.meters(0, op, call.label).into_iter().flatten() {
            readings.set_total(meter, outcome.time);
            readings.log.extend(watch.keeps_log().then_some(Done {
                stream: 0,
                op,
                start: Time::ZERO,
                end: outcome.time,
            }));
        }
        let ranks = Ranks { class_of: vec![0; graph.role_of.len()], classes: vec![readings], is_coarse: false };
        return Ok(Outcome { ranks, ..outcome });
    }
    match options.wants_estimate(|| lanes::seconds(system, graph, lab, options.patience))? {
        true => Laid::of(system, graph, lab, options)?.run(system, (graph, &graph.costs), lab, watch, options),
        false => lanes::run(system, graph, lab, watch, options),
    }
}
