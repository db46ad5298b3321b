//! The same test on several sets of hosts: which are slow, and which host they share.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use collsim_calibrate::start::wire::{busbw, is_large};
use collsim_measure::Run;

use crate::finding::rate;
use crate::{Finding, Series, Severity};

/// Of the fastest hosts' bandwidth.
const SLOW_BELOW: f64 = 0.7;

type Hosts<'a> = BTreeSet<&'a str>;
/// Each set of hosts, with a file in which it failed or was slow, if there is one.
type Outcomes<'a> = BTreeMap<Hosts<'a>, Option<&'a str>>;

pub fn find(runs: &[(&str, &Run)], all: &[Series]) -> Vec<Finding> {
    let mut outcomes = Outcomes::new();
    for &(file, run) in runs.iter().filter(|(_, run)| !run.hosts.is_empty()) {
        let bad = outcomes.entry(hosts(run)).or_default();
        *bad = bad.or((run.failure.is_some() || !run.wrong_results.is_empty()).then_some(file));
    }
    let comparable = || all.iter().filter(|series| !series.run.hosts.is_empty() && is_large(series.largest()));
    let mut fastest = HashMap::new();
    for series in comparable() {
        let best = fastest.entry((series.setup, series.largest().size)).or_insert(series);
        *best = if series.largest().time.0 < best.largest().time.0 { series } else { best };
    }
    let mut findings = Vec::new();
    for series in comparable() {
        let (row, best) = (series.largest(), fastest[&(series.setup, series.largest().size)]);
        if best.largest().time.0 < SLOW_BELOW * row.time.0 {
            let (own, other) = (series.run.hosts.join(", "), best.run.hosts.join(", "));
            let (low, high) = (rate(busbw(row)), rate(busbw(best.largest())));
            let text = format!("busbw at {} is {low} on {own}, against {high} on {other}", row.size);
            findings.push(series.finding(Severity::Problem, "slow_run", row, text));
            outcomes.insert(hosts(series.run), Some(series.file));
        }
    }
    findings.extend(suspects(&outcomes));
    findings
}

fn hosts(run: &Run) -> Hosts<'_> {
    run.hosts.iter().map(String::as_str).collect()
}

/// A host is cleared by a good run with another. Of the rest, those are suspect that no other host could stand in for.
fn suspects(outcomes: &Outcomes) -> Vec<Finding> {
    let sets = || outcomes.iter().filter(|(hosts, _)| hosts.len() > 1);
    let cleared: Hosts = sets().filter(|(_, bad)| bad.is_none()).flat_map(|(hosts, _)| hosts).copied().collect();
    let bad: Vec<_> = sets().filter_map(|(hosts, file)| Some((hosts - &cleared, (*file)?))).collect();
    let mut shared: BTreeMap<&str, (usize, bool, &str)> = BTreeMap::new();
    for (hosts, file) in &bad {
        for host in hosts {
            let (count, is_alone, _) = shared.entry(host).or_insert((0, false, file));
            (*count, *is_alone) = (*count + 1, *is_alone || hosts.len() == 1);
        }
    }
    let suspects =
        shared.into_iter().filter(|&(_, (count, is_alone, _))| is_alone || (count > 1 && count == bad.len()));
    let finding = |(host, (count, _, file))| {
        let message =
            format!("{host} is in {count} of the {} slow or failed sets of hosts, and in no good one", bad.len());
        Finding::new(Severity::Problem, "suspect_host", file, message)
    };
    suspects.map(finding).collect()
}
