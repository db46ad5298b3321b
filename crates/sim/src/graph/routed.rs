//! A graph whose calls have their footprints on a fabric.

use collsim_base::{Fidelity, Result};
use collsim_machine::System;
use collsim_workload::graph::{Costs, Graph};

use super::Allocation;
use super::classes::Classes;
use super::footprints::Footprints;
use super::traffic::Loads;
use crate::crowding::Crowding;
use crate::execute::{Execution, Streams};
use crate::tally::Tally;
use crate::{LevelBytes, Options, Outcome, Ranks, Watch};

pub struct RoutedGraph {
    classes: Classes,
    footprints: Footprints,
    crowding: Crowding,
    level_bytes: LevelBytes,
}

impl RoutedGraph {
    pub fn of(system: &System, graph: &Graph, allocation: &Allocation, options: &Options) -> Result<Self> {
        let loads = Loads::of(system, graph, allocation, options)?;
        let pace = |device| (system.fabric().delay(device), system.fabric().compute_factor(device).to_bits());
        let classes = Classes::of(graph, &loads, |rank| pace(allocation.devices()[rank]));
        let totals = loads.totals(graph);
        let (level_bytes, crowding) = (totals.iter().copied().collect(), Crowding::of(system.fabric(), || totals));
        Ok(Self { footprints: Footprints::of(graph, loads, &classes), classes, crowding, level_bytes })
    }

    /// With other `costs` than the `graph` was laid with, if need be. Its calls then keep their routes.
    pub fn run(
        &self,
        system: &System,
        (graph, costs): (&Graph, &Costs),
        allocation: &Allocation,
        watch: Watch,
        options: &Options,
    ) -> Result<Outcome> {
        let Classes { class_of, firsts, is_coarse, .. } = &self.classes;
        let streams = Streams { graph, costs, firsts, devices: allocation.devices(), watch };
        let execution = Execution::new(system, &[], &[], Tally::default(), options)?;
        let outcome = execution.run_streams(streams, &mut self.footprints.flows(allocation, costs, options))?;
        let ranks = Ranks { class_of: class_of.clone(), is_coarse: *is_coarse, ..outcome.ranks };
        Ok(Outcome {
            fidelity: Fidelity::Estimated,
            ranks,
            level_bytes: self.level_bytes.clone(),
            would_queue: self.crowding.matters(outcome.time),
            ..outcome
        })
    }
}
