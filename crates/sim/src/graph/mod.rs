//! Graphs on the engine, where calls that overlap compete for links.
//!
//! Exactly, each call runs as the lanes of its schedule. In an estimate it runs as its footprint, and one rank stands
//! for all that behave alike.

mod classes;
mod flows;
mod footprint;
mod lanes;
mod links;
mod program;
mod shape;
mod traffic;

use classes::Classes;
use collsim_base::{Collective, Error, Fidelity, Rank, Result, Time};
use collsim_engine::{Failure, Record};
use collsim_machine::{Link, System};
use collsim_workload::graph::{Call, Costs, Graph, Label, Op};
use flows::Footprints;
use footprint::{Demand, Lab};
use program::{Assembly, Calls};

use crate::exact::on_engine;
use crate::{Algorithm, Confidence, Options, Simulation, predict};

/// So many flows take about a second.
const FEW_FLOWS: f64 = 5e6;

/// Each is planned by itself.
const FEW_CALLS: usize = 20_000;

/// A job's devices on a system. It remembers what it has measured of calls, and threads may share it.
pub struct Runner<'a> {
    system: &'a System,
    /// Of each rank.
    devices: Vec<Rank>,
    lab: Lab<'a>,
    options: Options<'a>,
}

/// What to keep of a run.
#[derive(Clone, Copy)]
pub struct Watch<'a> {
    /// The meters that run while a stream, by its number, is in an op with a label. Each rank has its own.
    pub meters: &'a dyn Fn(usize, Op, Label) -> [Option<u32>; 2],
    /// One for each op that a meter runs in.
    pub intervals: bool,
    pub critical_path: bool,
}

impl Default for Watch<'_> {
    fn default() -> Self {
        Self { meters: &|_, _, _| [None; 2], intervals: false, critical_path: false }
    }
}

#[derive(Clone, Debug)]
pub struct GraphRun {
    pub time: Time,
    /// As in [`Confidence`](crate::Confidence), for a graph that is one call.
    pub interval: Option<[Time; 2]>,
    /// Exact or estimated.
    pub fidelity: Fidelity,
    /// Whether an estimate had too many unlike ranks to run each, so that groups went at the pace of the slowest.
    pub is_coarse: bool,
    /// For each rank, which of the `readings` is its own.
    pub class_of: Vec<u32>,
    pub readings: Vec<Readings>,
    /// The time that the critical path spends in each kernel.
    pub in_kernels: Vec<Time>,
    /// And in moving the bytes of each call, in an estimate.
    in_calls: Vec<Time>,
}

impl GraphRun {
    /// By how much its critical path would grow, had it run with the costs `then` and not with those of `now`.
    pub fn factor_at(&self, now: &Costs, then: &Costs) -> f64 {
        let kernels = now.kernels.iter().zip(&then.kernels).map(|(now, then)| then.time.us() / now.time.us());
        let work =
            |costs: &Costs, call: &Call| call.size.0 as f64 * f64::from(call.times) / costs.share(call.efficiency);
        let calls = now.calls.iter().zip(&then.calls).map(|(old, new)| work(then, new) / work(now, old));
        let parts = self.in_kernels.iter().zip(kernels).chain(self.in_calls.iter().zip(calls));
        let growth = parts.filter(|(time, _)| !time.is_zero()).map(|(time, factor)| time.us() * (factor - 1.0));
        1.0 + growth.sum::<f64>() / self.time.us()
    }
}

/// The meters of the ranks that `rank` is the first of.
#[derive(Clone, Debug, Default)]
pub struct Readings {
    pub rank: Rank,
    /// Of their last stream.
    pub end: Time,
    totals: Vec<Time>,
    /// A meter, a start and an end.
    pub intervals: Vec<(u32, Time, Time)>,
}

impl Readings {
    fn set_total(&mut self, meter: u32, time: Time) {
        self.totals.resize(self.totals.len().max(meter as usize + 1), Time::ZERO);
        self.totals[meter as usize] = time;
    }

    pub fn total(&self, meter: u32) -> Time {
        self.totals.get(meter as usize).copied().unwrap_or_default()
    }
}

/// A graph whose calls have their footprints on a fabric.
pub struct Laid {
    graph: Graph,
    classes: Classes,
    footprints: Footprints,
}

impl<'a> Runner<'a> {
    /// `algorithm` runs the collectives that it has a form for.
    pub fn new(
        system: &'a System,
        devices: Vec<Rank>,
        algorithm: Option<Algorithm>,
        options: Options<'a>,
    ) -> Result<Self> {
        Ok(Self { system, lab: Lab::new(system, &devices, algorithm, options)?, devices, options })
    }

    pub fn devices(&self) -> &[Rank] {
        &self.devices
    }

    /// The one that runs `collective`.
    pub fn algorithm(&self, collective: Collective) -> Result<Algorithm> {
        self.lab.algorithm(collective)
    }

    /// At the fidelity of the options. The graph takes the first of the devices.
    pub fn run(&self, graph: Graph, watch: &Watch) -> Result<GraphRun> {
        match graph.only_call() {
            Some((op, call, group)) => self.run_call(&graph, (op, call, group), watch),
            None => self.run_at(self.fidelity_for(&graph)?, graph, watch),
        }
    }

    /// A graph that is one call needs no streams, so it is timed as any single call is, with all the shortcuts of that.
    fn run_call(&self, graph: &Graph, (op, call, group): (Op, &Call, &[Rank]), watch: &Watch) -> Result<GraphRun> {
        let devices = group.iter().map(|&rank| self.devices[rank as usize]).collect();
        let request = self.lab.request(Demand::of(&graph.costs, call), devices)?;
        let (Simulation { time, fidelity, .. }, Confidence { interval, .. }) =
            predict(self.system, &request, &self.options)?;
        let mut readings = Readings { end: time, ..Readings::default() };
        for meter in (watch.meters)(0, op, call.label).into_iter().flatten() {
            readings.set_total(meter, time);
            readings.intervals.extend(watch.intervals.then_some((meter, Time::ZERO, time)));
        }
        let (class_of, readings, in_kernels, in_calls) = (vec![0; group.len()], vec![readings], Vec::new(), Vec::new());
        Ok(GraphRun { time, interval, fidelity, is_coarse: false, class_of, readings, in_kernels, in_calls })
    }

    /// As one of hundreds of runs. NCCL's channels and chunks make even a small job take a second, so `auto` estimates those.
    pub fn screen(&self, graph: Graph, watch: &Watch) -> Result<GraphRun> {
        let may_estimate = self.options.fidelity == Fidelity::Auto && self.options.shortcuts;
        match may_estimate && self.algorithm(Collective::AllReduce)?.is_nccl() {
            true => self.run_at(Fidelity::Estimated, graph, watch),
            false => self.run(graph, watch),
        }
    }

    /// Exact or estimated.
    fn fidelity_for(&self, graph: &Graph) -> Result<Fidelity> {
        let is_exact = match self.options.fidelity {
            Fidelity::Auto if self.options.shortcuts => {
                graph.costs.calls.len() <= FEW_CALLS && lanes::have_fewer_flows(self, graph, FEW_FLOWS)?
            }
            fidelity => fidelity != Fidelity::Estimated,
        };
        Ok(if is_exact { Fidelity::Exact } else { Fidelity::Estimated })
    }

    pub fn run_at(&self, fidelity: Fidelity, graph: Graph, watch: &Watch) -> Result<GraphRun> {
        if fidelity == Fidelity::Exact {
            return lanes::run(self, &graph, watch);
        }
        let laid = self.lay(graph)?;
        self.estimate(&laid, &laid.graph.costs, watch)
    }

    /// The bytes that `graph` puts on each link.
    pub fn loads(&self, graph: &Graph) -> Result<Vec<(Link, f64)>> {
        traffic::Loads::of(self, graph).map(|loads| loads.totals(graph))
    }

    pub fn lay(&self, graph: Graph) -> Result<Laid> {
        let (classes, footprints) = Footprints::of(self, &graph)?;
        Ok(Laid { graph, classes, footprints })
    }

    /// With other `costs` than the graph was laid with, if need be. Its calls then keep their routes.
    pub fn estimate(
        &self,
        Laid { graph, classes, footprints }: &Laid,
        costs: &Costs,
        watch: &Watch,
    ) -> Result<GraphRun> {
        let mut assembly = Assembly::new(Default::default(), costs, watch);
        let mut flows = footprints.flows(&self.lab, costs, &mut assembly);
        let run = self.execute(assembly, graph, classes, &mut flows, 0.0)?;
        Ok(GraphRun { fidelity: Fidelity::Estimated, ..run })
    }

    /// The share `done` of the work has gone into the `assembly`.
    fn execute(
        &self,
        mut assembly: Assembly,
        graph: &Graph,
        classes: &Classes,
        calls: &mut dyn Calls,
        done: f64,
    ) -> Result<GraphRun> {
        for (&rank, class) in classes.firsts.iter().zip(0..) {
            let late = self.system.fabric().delay(self.devices[rank as usize]);
            assembly.add(class, &graph.roles[graph.role_of[rank as usize] as usize], late, calls)?;
            self.options.proceed()?;
        }
        let (limits, watch) = (self.options.limits, assembly.watch);
        let record = if watch.critical_path { Record::CriticalPath } else { Record::Nothing };
        let ((builder, legend), options) = (assembly.finish(), Options { record, ..self.options });
        let outcome =
            builder.finish_within(limits.hops()).and_then(|it| on_engine(&it, done, watch.intervals, &options));
        let outcome = outcome.map_err(|failure| match failure {
            Failure::Stuck(_) => Error::new("the ranks do not make the same calls, and wait for each other for ever")
                .with_hint("if a trace stands for ranks that are missing, give one rank's, or all"),
            other => limits.error(other),
        })?;
        Ok(legend.read(&outcome, classes))
    }
}
