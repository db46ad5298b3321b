//! A workload on a system, ready to be run in any layout.

use std::sync::Arc;

use collsim_base::{Collective, Error, Fidelity, Rank, Result, Time};
use collsim_collectives::Algorithm;
use collsim_machine::{Rates, Spec, System};
use collsim_sim::{
    Allocation, AllocationRequest, NetworkUse, Options, Outcome, Placement, Record, Request, RoutedGraph, Scenario,
    Timing, Watch,
};
use collsim_workload::graph::{Graph, StreamOp};
use collsim_workload::training::shard::ModelShard;
use collsim_workload::training::{Accelerator, Defaults, Layout, Memory, Workload, step};

use crate::training::{Breakdown, StepEvent, TrainingStep, account};

const MAX_RANKS: Rank = 1 << 18;
/// Of stages times micro-batches, which the graph grows with.
const MAX_PASSES: u64 = 1 << 18;
/// Of layers times micro-batches, which a run and a timeline grow with.
const MAX_LAYERS: u64 = 1 << 24;
const MAX_LAYERS_IN_TIMELINE: u64 = 1 << 18;

/// How to run a step.
#[derive(Clone)]
pub struct TrainingSetup<'a> {
    pub defaults: Defaults,
    /// For the collectives that it has a form for; the system's serves the rest.
    pub algorithm: Option<Algorithm>,
    /// A packed or shuffled job goes into equal segments of NVLink racks, where there is room for that.
    pub placement: Placement,
    /// The first so many of the placement; otherwise all.
    pub ranks: Option<Rank>,
    pub options: Options<'a>,
}

impl<'a> TrainingSetup<'a> {
    pub fn new(defaults: Defaults) -> Self {
        let options = Options { fidelity: Fidelity::Auto, ..Options::default() };
        Self { defaults, algorithm: None, placement: Placement::Packed, ranks: None, options }
    }

    pub fn allocation(&self, system: &System) -> Result<Arc<Allocation>> {
        let ranks = self.ranks.unwrap_or(system.fabric().ranks());
        if ranks > MAX_RANKS && (self.ranks.is_some() || !matches!(self.placement, Placement::Listed(_))) {
            return Err(Error::too_large(format!("training is limited to {MAX_RANKS} ranks, and the job has {ranks}")));
        }
        let wanted = AllocationRequest {
            placement: self.placement.clone(),
            ranks: self.ranks,
            segments: self.ranks.map(|ranks| system.segments(ranks)).unwrap_or_default(),
        };
        Allocation::for_jobs(system, vec![wanted], self.algorithm.clone()).map(Arc::new)
    }
}

/// Threads may share it.
#[derive(Clone)]
pub struct Trainer<'a> {
    pub system: &'a System,
    pub(crate) workload: &'a Workload,
    pub(crate) device: Accelerator,
    allocation: Arc<Allocation>,
    options: Options<'a>,
}

/// A layout that is laid on the fabric, to be estimated at many rates.
pub struct Prepared {
    layout: Layout,
    graph: Graph,
    routed: RoutedGraph,
}

impl<'a> Trainer<'a> {
    pub fn new(system: &'a System, workload: &'a Workload, setup: &TrainingSetup<'a>) -> Result<Self> {
        let device = Accelerator::of(system, workload, &setup.defaults, None)?;
        Ok(Self::on(system, setup.allocation(system)?, workload, device, setup.options))
    }

    /// With an allocation of `system` that other workloads use too. A layout takes the first of its devices.
    pub fn on(
        system: &'a System,
        allocation: Arc<Allocation>,
        workload: &'a Workload,
        device: Accelerator,
        options: Options<'a>,
    ) -> Self {
        Self { system, workload, device, allocation, options: options.quiet() }
    }

    pub fn ranks(&self) -> Rank {
        self.allocation.devices().len() as Rank
    }

    /// Whether some group of `layout`'s tensor or expert traffic lies across NVLink domains, though it would fit into one.
    pub fn straddles(&self, layout: Layout) -> bool {
        let (domain, width) =
            (self.system.fabric().tiers()[0].members, layout.tp.max(layout.ep * layout.expert_tp(self.workload)));
        let is_split = |group: &[Rank]| group.iter().any(|device| device / domain != group[0] / domain);
        width <= domain && self.allocation.devices().chunks(width as usize).any(is_split)
    }

    pub fn pairs_passes(&self, layout: Layout) -> bool {
        ModelShard::new(self.workload, layout).pairs_passes()
    }

    pub fn device(&self) -> &Accelerator {
        &self.device
    }

    /// The one that runs `collective`.
    pub fn algorithm(&self, collective: Collective) -> Algorithm {
        self.allocation.algorithm(collective)
    }

    pub fn step(&self, layout: Layout) -> Result<TrainingStep> {
        self.step_at(&self.device.rates, layout)
    }

    /// With other rates than the system's.
    pub fn step_at(&self, rates: &Rates, layout: Layout) -> Result<TrainingStep> {
        self.evaluate(rates, layout, &self.options)
    }

    /// As one of the hundreds of a search. NCCL's channels and chunks make even a small job take a second.
    pub(super) fn screen(&self, layout: Layout) -> Result<TrainingStep> {
        let patience = if self.algorithm(Collective::AllReduce).is_nccl() { 0.0 } else { self.options.patience };
        self.evaluate(&self.device.rates, layout, &Options { patience, ..self.options })
    }

    fn evaluate(&self, rates: &Rates, layout: Layout, options: &Options) -> Result<TrainingStep> {
        let graph = self.graph(rates, layout)?;
        let prediction = Scenario::of_graph(self.system, &graph, &self.allocation, account::WATCH).evaluate(options);
        let prediction = prediction.map_err(|error| error.about(layout))?;
        self.step_of(layout, &graph, &prediction.outcome, prediction.timing())
    }

    /// The first seed's time at `rates`, on a system with a `change`.
    pub(super) fn time_if(&self, rates: &Rates, layout: Layout, change: impl FnOnce(&mut Spec)) -> Result<Time> {
        let graph = self.graph(rates, layout)?;
        Scenario::of_graph(self.system, &graph, &self.allocation, Watch::Nothing).time_if(change, &self.options)
    }

    /// The first seed's time at `rates`.
    pub(super) fn time_at(&self, rates: &Rates, layout: Layout) -> Result<Time> {
        let graph = self.graph(rates, layout)?;
        Scenario::of_graph(self.system, &graph, &self.allocation, Watch::Nothing).run(&self.options).map(|it| it.time)
    }

    pub fn prepare(&self, rates: &Rates, layout: Layout) -> Result<Prepared> {
        let graph = self.graph(rates, layout)?;
        let routed = RoutedGraph::of(self.system, &graph, &self.allocation, &self.options)
            .map_err(|error| error.about(layout))?;
        Ok(Prepared { layout, graph, routed })
    }

    /// The step at `rates`, which overlap the same kinds of traffic as those that it was prepared with.
    pub fn estimate(&self, Prepared { layout, graph, routed }: &Prepared, rates: &Rates) -> Result<TrainingStep> {
        let own = self.graph(rates, *layout)?;
        let outcome = routed.run(self.system, (graph, &own.costs), &self.allocation, account::WATCH, &self.options)?;
        self.step_of(*layout, &own, &outcome, Timing { time: outcome.time, ..Timing::default() })
    }

    /// Its time alone and, from the same run's critical path, the factor on that time at each of the rates `nearby`.
    pub fn time_and_slopes(&self, prepared: &Prepared, rates: &Rates, nearby: &[Rates]) -> Result<(Time, Vec<f64>)> {
        let (shard, options) =
            (ModelShard::new(self.workload, prepared.layout), Options { record: Record::CriticalPath, ..self.options });
        let costs = step::costs(shard, rates);
        let run =
            prepared.routed.run(self.system, (&prepared.graph, &costs), &self.allocation, Watch::Nothing, &options)?;
        Ok((run.time, nearby.iter().map(|rates| run.factor_at(&costs, &step::costs(shard, rates))).collect()))
    }

    /// For each stage.
    pub fn memory(&self, layout: Layout) -> Result<Vec<Memory>> {
        let shard = self.shard(layout)?;
        Ok((0..layout.pp).map(|stage| Memory::of(shard, stage, self.device.logit_bytes)).collect())
    }

    pub fn fits(&self, layout: Layout) -> bool {
        self.memory(layout).is_ok_and(|stages| Memory::fullest(&stages) <= self.device.room)
    }

    /// Of each stage's first rank, in order of time.
    pub fn timeline(&self, layout: Layout) -> Result<Vec<StepEvent>> {
        let (graph, micro_batches) = (self.graph(&self.device.rates, layout)?, layout.micro_batches(self.workload));
        if u64::from(micro_batches) * u64::from(self.workload.model.layers) > MAX_LAYERS_IN_TIMELINE {
            let message = format!("a timeline is limited to {MAX_LAYERS_IN_TIMELINE} layers × micro-batches");
            return Err(Error::too_large(message).about(layout).with_hint("lower the global batch"));
        }
        let watch = Watch::Log(&|op| !matches!(op, StreamOp::Wait(..) | StreamOp::Receive(_)));
        let outcome = Scenario::of_graph(self.system, &graph, &self.allocation, watch).run(&self.options)?;
        Ok(account::events(&graph, &outcome.ranks, layout))
    }

    pub fn graph(&self, rates: &Rates, layout: Layout) -> Result<Graph> {
        let graph = step::graph(self.shard(layout)?, rates);
        Ok(Graph { kernel_times: self.device.kernel_times(self.workload, layout, layout.nodes(self.system)), ..graph })
    }

    /// The call of a step that moves most bytes.
    pub fn heaviest_call(&self, layout: Layout) -> Option<Request> {
        self.allocation.heaviest_call(&self.graph(&self.device.rates, layout).ok()?)
    }

    fn shard(&self, layout: Layout) -> Result<ModelShard<'a>> {
        layout.check(self.workload, layout.ranks().min(self.ranks()))?;
        let (stages, micro_batches) = (layout.pp * layout.vp, layout.micro_batches(self.workload));
        if u64::from(micro_batches) * u64::from(stages) > MAX_PASSES {
            let message =
                format!("{layout}: {stages} stages × {micro_batches} micro-batches is above the limit of {MAX_PASSES}");
            return Err(Error::too_large(message).with_hint("the global batch counts sequences, not tokens"));
        }
        if u64::from(micro_batches) * u64::from(self.workload.model.layers) > MAX_LAYERS {
            return Err(Error::too_large(format!(
                "{layout}: layers × micro-batches is above the limit of {MAX_LAYERS}"
            )));
        }
        Ok(ModelShard::new(self.workload, layout))
    }

    fn step_of(&self, layout: Layout, graph: &Graph, run: &Outcome, timing: Timing) -> Result<TrainingStep> {
        let (workload, computing, mut end) = (self.workload, account::computing(graph), 0);
        let times = run.ranks.class_of.chunk_by(|a, b| a == b).map(|alike| {
            let readings = &run.ranks.classes[alike[0] as usize];
            end += alike.len() as Rank;
            let speed = self.system.fabric().compute_factor(self.allocation.devices()[readings.rank as usize]);
            let own = computing[layout.stage_of(readings.rank) as usize];
            (end, Breakdown::of(readings, if speed == 1.0 { own } else { own.scaled(1.0 / speed) }, run.time))
        });
        let memory = self.memory(layout)?;
        let tokens_per_second = f64::from(workload.global_batch) * f64::from(workload.sequence) / timing.time.seconds();
        let achieved = tokens_per_second * workload.model.operations(workload.sequence) / f64::from(layout.ranks());
        Ok(TrainingStep {
            layout,
            time: timing.time,
            interval: timing.interval,
            percentiles: timing.percentiles,
            time_of_ranks: run.time,
            tokens_per_second,
            operations_per_second: achieved,
            mfu: self.device.peak.map(|peak| achieved / peak.0),
            fits: Memory::fullest(&memory) <= self.device.room,
            fidelity: run.fidelity,
            queues: run.queues.clone(),
            would_queue: run.would_queue,
            network: NetworkUse::of(self.system.fabric(), &run.level_bytes, timing.time),
            is_coarse: run.ranks.is_coarse,
            memory,
            extrapolations: self.device.extrapolations(workload, layout, layout.nodes(self.system)),
            times: times.collect(),
        })
    }
}
