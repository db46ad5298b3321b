//! Which parameter matters most, found by simulating again with each one twice as good.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use collsim_base::{Fidelity, Micros, Time};
use collsim_machine::{Setting, System, scaled};
use rayon::prelude::*;
use serde::Serialize;
use toml::Value;

use crate::{Cost, LevelCost, Options, Record, Request, Simulation, simulate};

/// Flows and lanes that take about as long as starting the program.
const SHORT_RUN: u64 = 10_000;
const TRIED_AFTER_A_LONG_RUN: usize = 2;

#[derive(Clone, Debug, Serialize)]
pub struct WhatIf {
    /// As `--set` takes it.
    pub key: String,
    /// `double` or `halve`.
    pub change: &'static str,
    pub time_us: Micros,
    pub saving_pct: f64,
}

struct Change {
    key: String,
    doubles: bool,
    settings: Vec<Setting>,
}

impl Change {
    /// What it sets a fault's bandwidth to; 1 for a delay.
    fn factor(&self) -> f64 {
        self.settings.first().and_then(|setting| setting.value.as_ref()?.as_float()).unwrap_or(1.0)
    }
}

/// Tries the parameters that the critical path pays for, and the faults. No other can shorten it. After a long run it
/// tries only the likeliest, and names the others.
pub(crate) fn try_changes(
    system: &System,
    request: &Request,
    before: &Simulation,
    options: &Options,
) -> (Vec<WhatIf>, Vec<String>) {
    let mut costs = BTreeMap::<Cost, Time>::new();
    before.shares.iter().for_each(|share| *costs.entry(share.cost).or_default() += share.time);
    let (mut costs, mut faults) = (Vec::from_iter(costs), Vec::from_iter(milder_faults(system)));
    let is_long = before.fidelity == Fidelity::Estimated
        || before.effort.flows_simulated + before.effort.lanes as u64 > SHORT_RUN;
    if is_long {
        costs.sort_by_key(|&(_, time)| Reverse(time));
        faults.sort_by(|a, b| a.factor().total_cmp(&b.factor()));
    }
    let other_faults = faults.split_off(if is_long { faults.len().min(1) } else { faults.len() });
    let mut changes = Vec::from_iter(
        faults.into_iter().chain(costs.into_iter().flat_map(|(it, _)| cheaper(system, it))).chain(other_faults),
    );
    let untried = changes.split_off(if is_long { changes.len().min(TRIED_AFTER_A_LONG_RUN) } else { changes.len() });
    let options = Options { record: Record::Nothing, progress: None, fidelity: before.fidelity, ..*options };
    let attempt = |Change { key, doubles, settings }| {
        let time = simulate(&system.with(&settings).ok()?, request, &options).ok()?.time;
        let saving_pct = percent(before.time - time, before.time) - percent(time - before.time, before.time);
        Some(WhatIf { key, change: if doubles { "double" } else { "halve" }, time_us: time.into(), saving_pct })
    };
    let mut outcomes: Vec<_> = changes.into_par_iter().filter_map(attempt).collect();
    outcomes.sort_by(|a, b| b.saving_pct.total_cmp(&a.saving_pct));
    (outcomes, untried.into_iter().map(|change| change.key).collect())
}

pub(crate) fn percent(part: Time, whole: Time) -> f64 {
    if whole.is_zero() { 0.0 } else { 100.0 * part.us() / whole.us() }
}

/// A key that is given by dimension is also tried for each alone.
fn cheaper(system: &System, cost: Cost) -> Vec<Change> {
    let (key, doubles) = (cost.key(system), cost.is_rate());
    let alone = |key: String| {
        let value = system.get(&key).and_then(|value| twice_as_good(&value, doubles))?;
        // A share cannot pass the whole.
        let settings = vec![Setting::new(&key, value.as_float().map_or(value, |share| share.min(1.0).into()))];
        Some(Change { key, doubles, settings })
    };
    let Cost::Level(level, cost @ (LevelCost::Bandwidth | LevelCost::Latency)) = cost else {
        return Vec::from_iter(alone(key));
    };
    let dimensions = 0..system.get(&key).as_ref().and_then(Value::as_array).map_or(0, Vec::len);
    let each = Vec::from_iter(dimensions.filter_map(|dimension| alone(format!("{key}.{dimension}"))));
    let settings = system.scaling(level, &cost.to_string(), if doubles { 2.0 } else { 0.5 });
    (!settings.is_empty()).then_some(Change { key, doubles, settings }).into_iter().chain(each).collect()
}

fn milder_faults(system: &System) -> impl Iterator<Item = Change> {
    /// Each costs a simulation without shortcuts.
    const MOST_FAULTS: usize = 16;
    let faults = system.document().get("fault").and_then(Value::as_array).into_iter().flatten().take(MOST_FAULTS);
    faults.enumerate().flat_map(|(index, fault)| {
        [("bandwidth_factor", true), ("delay", false)].into_iter().filter_map(move |(name, doubles)| {
            let (key, value) = (format!("fault.{index}.{name}"), twice_as_good(fault.get(name)?, doubles)?);
            Some(Change { settings: vec![Setting::new(&key, value)], key, doubles })
        })
    })
}

fn twice_as_good(value: &Value, is_rate: bool) -> Option<Value> {
    scaled(value, if is_rate { 2.0 } else { 0.5 })
}
