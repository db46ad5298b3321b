//! Which parameter matters most, found by simulating again with each one twice as good.

use std::collections::BTreeSet;

use collsim_sim::{Cost, LevelCost, Options, Record, Request, Simulation, simulate};
use collsim_system::{Setting, System};
use collsim_units::{Bandwidth, Micros, Time};
use rayon::prelude::*;
use serde::Serialize;
use toml::Value;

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

/// Tries the parameters that the critical path pays for, and the faults. No other can shorten it.
pub(crate) fn try_changes(system: &System, request: &Request, before: &Simulation, options: &Options) -> Vec<WhatIf> {
    let costs: BTreeSet<Cost> = before.shares.iter().map(|share| share.cost).collect();
    let changes: Vec<_> = milder_faults(system).chain(costs.into_iter().filter_map(|it| cheaper(system, it))).collect();
    let options = Options { record: Record::Nothing, progress: None, ..*options };
    let attempt = |Change { key, doubles, settings }| {
        let time = simulate(&system.with(&settings).ok()?, request, &options).ok()?.time;
        let saving_pct = percent(before.time - time, before.time) - percent(time - before.time, before.time);
        Some(WhatIf { key, change: if doubles { "double" } else { "halve" }, time_us: time.into(), saving_pct })
    };
    let mut outcomes: Vec<_> = changes.into_par_iter().filter_map(attempt).collect();
    outcomes.sort_by(|a, b| b.saving_pct.total_cmp(&a.saving_pct));
    outcomes
}

pub(crate) fn percent(part: Time, whole: Time) -> f64 {
    if whole.is_zero() { 0.0 } else { 100.0 * part.us() / whole.us() }
}

fn cheaper(system: &System, cost: Cost) -> Option<Change> {
    let (key, doubles) = (cost.key(system), cost.is_rate());
    let own = system.get(&key).and_then(|value| twice_as_good(&value, doubles));
    // A share cannot pass the whole.
    let own = own.map(|value| Setting::new(&key, value.as_float().map_or(value, |share| share.min(1.0).into())));
    let listed = match cost {
        Cost::Level(level, cost) => better_graph_links(system, level, cost, doubles),
        _ => None,
    };
    let settings: Vec<_> = own.into_iter().chain(listed).collect();
    (!settings.is_empty()).then_some(Change { key, doubles, settings })
}

/// A graph's links may have values of their own, which the level's key does not reach.
fn better_graph_links(system: &System, level: usize, cost: LevelCost, is_rate: bool) -> Option<Setting> {
    let key = format!("level.{level}.links");
    let mut links = system.get(&key)?;
    for value in links.as_array_mut()?.iter_mut().filter_map(|link| link.get_mut(cost.to_string())) {
        *value = twice_as_good(value, is_rate)?;
    }
    Some(Setting::new(key, links))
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
    Some(match value {
        Value::Float(factor) => (2.0 * factor).into(),
        _ if is_rate => value.as_str()?.parse::<Bandwidth>().ok()?.scaled(2.0).to_string().into(),
        _ => value.as_str()?.parse::<Time>().ok()?.scaled(0.5).to_string().into(),
    })
}
