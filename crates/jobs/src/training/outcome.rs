//! What a step in one layout comes to.

use std::sync::Arc;

use collsim_base::{Bytes, Fidelity, Micros, Rank, Time};
use collsim_sim::{NetworkUse, PacketTotals, Percentiles, Queues};
use collsim_workload::training::{Layout, Memory};
use serde::Serialize;

use crate::training::Breakdown;

#[derive(Clone, Debug, PartialEq)]
pub struct TrainingStep {
    pub layout: Layout,
    /// With several seeds, their mean.
    pub time: Time,
    /// Made to hold nine in ten measurements. There is none on a device of which nothing is known.
    pub interval: Option<[Time; 2]>,
    pub percentiles: Option<Percentiles>,
    /// That of the first seed, which the parts of each rank's time add up to.
    pub time_of_ranks: Time,
    pub tokens_per_second: f64,
    /// On each device, of those that the model needs.
    pub operations_per_second: f64,
    /// That as a share of its peak.
    pub mfu: Option<f64>,
    /// Whether every rank's peak leaves its device the reserve.
    pub fits: bool,
    pub fidelity: Fidelity,
    /// Of a run packet by packet.
    pub queues: Option<Arc<Queues>>,
    pub would_queue: bool,
    pub network: NetworkUse,
    /// Whether each stage was estimated at the pace of its slowest group.
    pub is_coarse: bool,
    /// Of each stage's ranks.
    pub memory: Vec<Memory>,
    /// With calibrated rates, what lies outside their range.
    pub(crate) extrapolations: Option<Vec<&'static str>>,
    /// Runs of ranks whose time goes alike: where each ends, and how it goes.
    pub(crate) times: Vec<(Rank, Breakdown)>,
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
    mfu: Option<f64>,
    step_low_us: Option<Micros>,
    step_high_us: Option<Micros>,
    tokens_per_s_per_gpu: f64,
    tflops_per_gpu: f64,
    energy_j: Option<f64>,
    #[serde(flatten)]
    percentiles: Option<Percentiles>,
    #[serde(flatten)]
    packets: Option<PacketTotals>,
}

impl TrainingStep {
    pub fn row(&self) -> StepRow<'_> {
        let [step_low_us, step_high_us] = self.interval_us();
        StepRow {
            step_low_us,
            step_high_us,
            parallel: self.layout,
            step_us: self.time.into(),
            fits: self.fits,
            tokens_per_s: self.tokens_per_second,
            extrapolated: self.extrapolations.as_ref().map(|outside| !outside.is_empty()),
            outside_calibration: self.outside_calibration(),
            fidelity: self.fidelity,
            mfu: self.mfu,
            tokens_per_s_per_gpu: self.tokens_per_second / f64::from(self.layout.ranks()),
            tflops_per_gpu: self.operations_per_second / 1e12,
            energy_j: self.network.energy_j,
            percentiles: self.percentiles,
            packets: self.queues.as_ref().map(|queues| queues.totals),
        }
    }

    pub fn interval_us(&self) -> [Option<Micros>; 2] {
        [0, 1].map(|end| self.interval.map(|it| it[end].into()))
    }

    pub fn outside_calibration(&self) -> &[&'static str] {
        self.extrapolations.as_deref().unwrap_or_default()
    }

    /// Of the fullest rank.
    pub fn peak_memory(&self) -> Bytes {
        Memory::fullest(&self.memory)
    }

    pub fn of_rank(&self, rank: Rank) -> (&Breakdown, &Memory) {
        let run = self.times.partition_point(|&(end, _)| end <= rank);
        (&self.times[run].1, &self.memory[self.layout.stage_of(rank) as usize])
    }

    /// Over the ranks.
    pub fn mean(&self, part: impl Fn(&Breakdown) -> Time) -> Time {
        let starts = [0].into_iter().chain(self.times.iter().map(|&(end, _)| end));
        let share = |ranks: Rank| f64::from(ranks) / f64::from(self.layout.ranks());
        self.times.iter().zip(starts).map(|((end, time), start)| part(time).scaled(share(end - start))).sum()
    }
}
