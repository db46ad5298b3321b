//! A workload on a system, ready to be run in any layout.

use collsim_engine::{Outcome, Record};
use collsim_sim::{Algorithm, Options, OverSeeds, Placement};
use collsim_system::{Rates, System};
use collsim_terms::{Collective, Error, Fidelity, Rank, Result};
use collsim_units::{Bytes, Micros, Time};
use serde::Serialize;

use crate::stage::{Pricing, Shard};
use crate::traffic::Traffic;
use crate::{Breakdown, Defaults, Device, Event, Layout, Memory, Workload, account, pipeline};

const MAX_RANKS: Rank = 1 << 15;
/// Of stages times micro-batches, which the timeline grows with.
const MAX_PASSES: u64 = 1 << 18;

/// How to run a step.
#[derive(Clone)]
pub struct Setup<'a> {
    pub defaults: Defaults,
    /// For the collectives that it has a form for; the system's serves the rest.
    pub algorithm: Option<Algorithm>,
    pub placement: Placement,
    /// The first so many of the placement; otherwise all.
    pub ranks: Option<Rank>,
    pub options: Options<'a>,
}

impl Setup<'_> {
    pub fn new(defaults: Defaults) -> Self {
        Self { defaults, algorithm: None, placement: Placement::Packed, ranks: None, options: Options::default() }
    }
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Step {
    pub layout: Layout,
    pub time: Time,
    pub tokens_per_second: f64,
    /// Whether every rank's peak is within its device's memory.
    pub fits: bool,
    /// With calibrated rates, what lies outside their range: `nodes`, `dp`, `tp`, `pp`, `cp`, `sequence` or `model`.
    extrapolations: Option<Vec<&'static str>>,
    pub stages: Vec<Stage>,
    /// Where `time` is the mean of several seeds: that of the first, which `stages` are of, and the percentiles.
    seeds: Option<(Time, [Time; 2])>,
}

/// A step as users see it.
#[derive(Clone, Copy, Serialize)]
pub struct StepRow<'a> {
    parallel: Layout,
    step_us: Micros,
    fits: bool,
    tokens_per_s: f64,
    extrapolated: Option<bool>,
    outside_calibration: &'a [&'static str],
    fidelity: Fidelity,
    #[serde(skip_serializing_if = "Option::is_none")]
    time_p5_us: Option<Micros>,
    #[serde(skip_serializing_if = "Option::is_none")]
    time_p95_us: Option<Micros>,
}

/// What holds for each rank of a pipeline stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stage {
    pub time: Breakdown,
    pub memory: Memory,
}

impl Step {
    pub fn row(&self) -> StepRow<'_> {
        StepRow {
            parallel: self.layout,
            step_us: self.time.into(),
            fits: self.fits,
            tokens_per_s: self.tokens_per_second,
            extrapolated: self.extrapolations.as_ref().map(|outside| !outside.is_empty()),
            outside_calibration: self.outside_calibration(),
            fidelity: Fidelity::Exact,
            time_p5_us: self.percentiles().map(|[low, _]| low.into()),
            time_p95_us: self.percentiles().map(|[_, high]| high.into()),
        }
    }

    pub fn average(&mut self, OverSeeds { mean, percentiles }: OverSeeds) {
        self.tokens_per_second *= self.time.us() / mean.us();
        self.seeds = Some((std::mem::replace(&mut self.time, mean), percentiles));
    }

    pub fn percentiles(&self) -> Option<[Time; 2]> {
        self.seeds.map(|(_, percentiles)| percentiles)
    }

    /// What the parts of each stage add up to.
    pub fn time_of_stages(&self) -> Time {
        self.seeds.map_or(self.time, |(first, _)| first)
    }

    pub fn outside_calibration(&self) -> &[&'static str] {
        self.extrapolations.as_deref().unwrap_or_default()
    }

    /// Of the fullest rank.
    pub fn peak_memory(&self) -> Bytes {
        self.stages.iter().map(|stage| stage.memory.peak()).max().unwrap_or(Bytes::ZERO)
    }

    pub fn ranks(&self) -> impl Iterator<Item = (Rank, &Stage)> {
        (0..self.layout.ranks()).map(|rank| (rank, &self.stages[self.layout.stage_of(rank) as usize]))
    }
}

/// It remembers the collectives that it has simulated, and threads may share it.
pub struct Trainer<'a> {
    system: &'a System,
    ranks: Rank,
    workload: &'a Workload,
    device: Device,
    traffic: Traffic<'a>,
    options: Options<'a>,
}

impl<'a> Trainer<'a> {
    pub fn new(system: &'a System, workload: &'a Workload, setup: &Setup<'a>) -> Result<Self> {
        let places = setup.placement.places(system.fabric(), setup.ranks)?;
        let ranks = places.as_ref().map_or(system.fabric().ranks(), |places| places.len() as Rank);
        if ranks > MAX_RANKS {
            return Err(Error::too_large(format!("training is limited to {MAX_RANKS} ranks, and the job has {ranks}")));
        }
        let (device, traffic) = (Device::of(system, workload, &setup.defaults)?, Traffic::new(system, places, setup)?);
        Ok(Self { system, ranks, workload, device, traffic, options: setup.options })
    }

    pub fn ranks(&self) -> Rank {
        self.ranks
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The one that runs `collective`.
    pub fn algorithm(&self, collective: Collective) -> Result<Algorithm> {
        self.traffic.algorithm(collective)
    }

    /// Every valid one, of which there is at least one.
    pub fn layouts(&self) -> Result<Vec<Layout>> {
        let ranks = self.ranks;
        Some(Layout::all(self.workload, ranks)).filter(|layouts| !layouts.is_empty()).ok_or_else(|| {
            Error::new(format!("no layout splits {} over {ranks} ranks", self.workload.name)).with_hint(
                "dp must divide the batch, tp the KV heads, pp the layers and cp the sequence; \
                 change the nodes or the global batch",
            )
        })
    }

    pub fn step(&self, layout: Layout) -> Result<Step> {
        self.step_at(&self.device.rates, layout)
    }

    /// With other rates than the system's.
    pub fn step_at(&self, rates: &Rates, layout: Layout) -> Result<Step> {
        let Outcome { time, timeline, .. } = self.run(rates, layout, Record::Everything)?;
        let events = account::events(&timeline, layout.pp as usize);
        let stage = |(events, memory): (&Vec<Event>, Memory)| Stage { time: Breakdown::of(events, time), memory };
        let stages: Vec<_> = events.iter().zip(self.memory(layout)?).map(stage).collect();
        Ok(Step {
            layout,
            time,
            tokens_per_second: f64::from(self.workload.global_batch) * f64::from(self.workload.sequence)
                / time.seconds(),
            fits: stages.iter().all(|stage| stage.memory.peak() <= self.device.memory),
            extrapolations: self.device.extrapolations(self.workload, layout, layout.nodes(self.system)),
            stages,
            seeds: None,
        })
    }

    /// The time of [`Trainer::step_at`] alone, which the engine finds faster.
    pub fn time_at(&self, rates: &Rates, layout: Layout) -> Result<Time> {
        self.run(rates, layout, Record::Nothing).map(|outcome| outcome.time)
    }

    /// For each stage.
    pub fn memory(&self, layout: Layout) -> Result<Vec<Memory>> {
        Ok(self.shards(layout)?.into_iter().map(Memory::of).collect())
    }

    /// Stage by stage, in order of time.
    pub fn timeline(&self, layout: Layout) -> Result<Vec<Event>> {
        let outcome = self.run(&self.device.rates, layout, Record::Everything)?;
        Ok(account::events(&outcome.timeline, layout.pp as usize).concat())
    }

    fn shards(&self, layout: Layout) -> Result<Vec<Shard<'a>>> {
        layout.check(self.workload, self.ranks)?;
        Ok((0..layout.pp).map(|stage| Shard { workload: self.workload, layout, stage }).collect())
    }

    fn run(&self, rates: &Rates, layout: Layout, record: Record) -> Result<Outcome> {
        self.options.proceed()?;
        let shards = self.shards(layout)?;
        let micro_batches = shards[0].micro_batches();
        if u64::from(micro_batches) * u64::from(layout.pp) > MAX_PASSES {
            let message = format!("{layout}: pp × {micro_batches} micro-batches is above the limit of {MAX_PASSES}");
            return Err(Error::too_large(message).with_hint("the global batch counts sequences, not tokens"));
        }
        let costs = shards.into_iter().map(|shard| Pricing { shard, rates, traffic: &self.traffic }.stage());
        let costs = costs.collect::<Result<Vec<_>>>();
        let outcome = costs.and_then(|costs| pipeline::run(&costs, micro_batches, record, self.options.shortcuts));
        outcome.map_err(|error| error.about(layout))
    }
}
