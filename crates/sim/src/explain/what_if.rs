//! Which parameter matters most, found by simulating again with each one twice as good.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use collsim_base::{Fidelity, Micros, Result, Time};
use collsim_machine::{Cost, LevelCost, Spec, System};
use rayon::prelude::*;
use serde::Serialize;

use crate::{Options, Outcome, Request, Scenario};

/// Flows and lanes that take about as long as starting the program.
const SHORT_RUN: u64 = 10_000;
const TRIED_AFTER_A_LONG_RUN: usize = 2;
/// Each costs a simulation without shortcuts.
const MOST_FAULTS: usize = 16;

#[derive(Clone, Debug, Serialize)]
pub struct WhatIf {
    /// As a setting names it.
    pub key: String,
    /// `double` or `halve`.
    pub change: &'static str,
    pub time_us: Micros,
    pub saving_pct: f64,
}

/// A number of the system, to be made twice as good.
#[derive(Clone, Copy)]
enum Knob {
    /// All of its numbers, or that of one dimension.
    Cost(Cost, Option<usize>),
    /// These two are of a fault.
    Slowness(usize),
    Delay(usize),
}

impl Knob {
    fn doubles(self) -> bool {
        matches!(self, Self::Slowness(_)) || matches!(self, Self::Cost(cost, _) if cost.is_rate())
    }

    fn key(self, system: &System) -> String {
        match self {
            Self::Cost(cost, None) => cost.key(system),
            Self::Cost(cost, Some(dimension)) => format!("{}.{dimension}", cost.key(system)),
            Self::Slowness(fault) => format!("fault.{fault}.bandwidth_factor"),
            Self::Delay(fault) => format!("fault.{fault}.delay"),
        }
    }

    fn turn(self, spec: &mut Spec) {
        let factor = if self.doubles() { 2.0 } else { 0.5 };
        match self {
            Self::Cost(cost, None) => spec.scale(cost, factor),
            Self::Cost(cost, Some(dimension)) => spec.quantities(cost)[dimension].scale(factor),
            Self::Slowness(fault) => spec.faults[fault].bandwidth_factor.iter_mut().for_each(|it| *it *= factor),
            Self::Delay(fault) => spec.faults[fault].delay.iter_mut().for_each(|it| *it = it.scaled(factor)),
        }
    }
}

/// Tries the parameters that the critical path pays for, and the faults. No other can shorten it. After a long run it
/// tries only the likeliest, and names the others. Those keep the algorithm that ran, since another may take far longer.
pub(crate) fn try_changes(
    system: &System,
    request: &Request,
    before: &Outcome,
    options: &Options,
) -> Result<(Vec<WhatIf>, Vec<String>)> {
    let on_gpus = before.protocol.map(|_| system.with_gpus()).transpose()?;
    let system = on_gpus.as_ref().unwrap_or(system);
    let mut costs = BTreeMap::<Cost, Time>::new();
    for share in &before.shares {
        share.cost().filter(|&it| it != Cost::Late).inspect(|&cost| *costs.entry(cost).or_default() += share.time);
    }
    let (mut costs, mut faults) = (Vec::from_iter(costs), Vec::from_iter(of_faults(system)));
    let is_long = before.fidelity == Fidelity::Estimated
        || before.effort.flows_simulated
            + before.effort.lanes as u64
            + before.packet_totals().map_or(0, |it| it.packets)
            > SHORT_RUN;
    if is_long {
        costs.sort_by_key(|&(_, time)| Reverse(time));
        faults.sort_by(|a, b| a.1.total_cmp(&b.1));
    }
    let (mut faults, costs) =
        (faults.into_iter().map(|it| it.0), costs.into_iter().flat_map(|it| of_cost(system, it.0)));
    let mut knobs = Vec::from_iter(faults.by_ref().take(if is_long { 1 } else { usize::MAX }).chain(costs));
    knobs.extend(faults);
    let mut untried = knobs.split_off(if is_long { knobs.len().min(TRIED_AFTER_A_LONG_RUN) } else { knobs.len() });
    let ran = before.algorithm.clone().filter(|_| is_long && before.tuner_time.is_some());
    let pinned = ran.map(|algorithm| Request { algorithm, protocol: before.protocol, ..request.clone() });
    let scenario = Scenario::of_call(system, pinned.as_ref().unwrap_or(request));
    let options = Options { fidelity: before.fidelity, ..*options };
    let attempt = |knob: Knob| {
        let time = scenario.time_if(|spec| knob.turn(spec), &options).map_err(|_| knob)?;
        let saving_pct = percent(before.time - time, before.time) - percent(time - before.time, before.time);
        let change = if knob.doubles() { "double" } else { "halve" };
        Ok(WhatIf { key: knob.key(system), change, time_us: time.into(), saving_pct })
    };
    let mut outcomes = Vec::new();
    for outcome in Vec::from_par_iter(knobs.into_par_iter().map(attempt)) {
        outcome.map_or_else(|knob| untried.push(knob), |it| outcomes.push(it));
    }
    options.proceed()?;
    outcomes.sort_by(|a, b| b.saving_pct.total_cmp(&a.saving_pct));
    Ok((outcomes, untried.into_iter().map(|knob| knob.key(system)).collect()))
}

pub(crate) fn percent(part: Time, whole: Time) -> f64 {
    if whole.is_zero() { 0.0 } else { 100.0 * part.us() / whole.us() }
}

/// One that is given by dimension is also tried for each alone.
fn of_cost(system: &System, cost: Cost) -> impl Iterator<Item = Knob> {
    let dimensions = match cost {
        Cost::Level(level, LevelCost::Bandwidth) => system.spec().levels[level].bandwidth.listed().len(),
        Cost::Level(level, LevelCost::Latency) => system.spec().levels[level].latency.listed().len(),
        _ => 0,
    };
    [None].into_iter().chain((0..dimensions).map(Some)).map(move |dimension| Knob::Cost(cost, dimension))
}

/// Each with what it would leave of a link's bandwidth; 1 for a delay.
fn of_faults(system: &System) -> impl Iterator<Item = (Knob, f64)> {
    system.spec().faults.iter().take(MOST_FAULTS).enumerate().flat_map(|(index, fault)| {
        let slowness = fault.bandwidth_factor.map(|factor| (Knob::Slowness(index), 2.0 * factor));
        slowness.into_iter().chain(fault.delay.map(|_| (Knob::Delay(index), 1.0)))
    })
}
