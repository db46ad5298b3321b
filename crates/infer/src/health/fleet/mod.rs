//! The same test on many sets of hosts: how fast each host is, and which are slow against the rest.

mod blame;
mod further;
mod trials;

use std::collections::{BTreeMap, BTreeSet};

use blame::{Blame, Charge, SuspectKind};
use collsim_measure::Run;
use serde::Serialize;
use trials::{Trial, Trials};

use crate::assume::wire::busbw;
use crate::health::finding::{listed, rate};
use crate::health::{Finding, Severity, SizeSeries, Standard, Verdict};

/// Of the fleet's bandwidth. One run that is less slow may be chance.
const PROBLEM_BELOW: f64 = 0.7;

/// The slowest run of two hosts, against the fleet.
#[derive(Clone, Debug, Serialize)]
pub struct HostPair {
    pub hosts: [String; 2],
    /// `None` if it failed.
    pub speed_pct: Option<f64>,
    pub is_slow: bool,
}

#[derive(Default)]
pub(crate) struct HostStanding<'a> {
    pub speed: Option<f64>,
    pub runs_slow: usize,
    pub group: Option<&'a str>,
    /// Unless nothing speaks against it.
    pub verdict: Option<Verdict>,
}

#[derive(Default)]
pub(crate) struct Fleet<'a> {
    pub findings: Vec<Finding>,
    pub standings: BTreeMap<&'a str, HostStanding<'a>>,
    pub pairs: Vec<HostPair>,
}

pub(crate) fn assess<'a>(runs: &[(&'a str, &'a Run)], all: &'a [SizeSeries], standard: &Standard) -> Fleet<'a> {
    let (mut fleet, mut slow_runs, mut pairs) = (Fleet::default(), Vec::new(), BTreeMap::<_, HostPair>::new());
    for trials in Trials::of_speed(all, standard.tolerances.host).into_iter().chain([Trials::of_success(runs)]) {
        let blame = Blame::of(&trials);
        fleet.add_speeds(&trials, &blame);
        blame.charges.iter().for_each(|charge| fleet.add_charge(charge, &trials, &blame));
        slow_runs.extend(trials.all.iter().filter(|trial| trials.is_slow(trial)).filter_map(slow_run));
        for trial in trials.all.iter().filter(|trial| trial.series.is_some() || trials.is_slow(trial)) {
            let [a, b] = trial.hosts else { continue };
            let hosts = [a.min(b), a.max(b)].map(String::clone);
            let pair = HostPair {
                hosts,
                speed_pct: trial.series.map(|_| 100.0 * trial.lead.exp()),
                is_slow: trials.is_slow(trial),
            };
            let known = pairs.entry(pair.hosts.clone()).or_insert_with(|| pair.clone());
            if pair.speed_pct < known.speed_pct {
                *known = pair;
            }
        }
    }
    fleet.findings.extend(slow_runs);
    Fleet { pairs: pairs.into_values().collect(), ..fleet }
}

impl<'a> Fleet<'a> {
    /// A host's speed is the median of its trials, without those that another host spoils.
    fn add_speeds(&mut self, trials: &Trials, blame: &Blame<'a, '_>) {
        let charged =
            blame.charges.iter().flat_map(|charge| charge.hosts.iter().map(|&host| (host, blame.lead(&charge.trials))));
        let charged = BTreeMap::from_iter(charged);
        for (index, (host, own)) in
            blame.hosts.iter().enumerate().filter(|(_, it)| trials.all[it.1[0]].series.is_some())
        {
            let speed = charged.get(host).copied().unwrap_or_else(|| blame.lead(&blame.open(index))).exp();
            let standing = self.standings.entry(host).or_default();
            standing.speed = standing.speed.into_iter().chain(speed.is_finite().then_some(speed)).reduce(f64::min);
            standing.runs_slow += own.iter().filter(|&&trial| trials.is_slow(&trials.all[trial])).count();
        }
    }

    fn add_charge(&mut self, charge: &Charge<'a>, trials: &Trials, blame: &Blame) {
        let verdict = Some(if charge.kind == SuspectKind::OneOf { Verdict::CannotJudge } else { Verdict::Unhealthy });
        let is_known = |host| self.standings.get(host).is_some_and(|it| it.verdict >= verdict);
        // With no good run to compare, a failure is no more one host's than another's.
        if charge.hosts.iter().all(is_known)
            || (charge.kind == SuspectKind::OneOf && !trials.all.iter().any(|it| trials.is_good(it)))
        {
            return;
        }
        for host in &charge.hosts {
            let standing = self.standings.entry(host).or_default();
            standing.verdict = standing.verdict.max(verdict);
            standing.group = standing.group.or((charge.kind == SuspectKind::Group).then_some(charge.hosts[0]));
        }
        self.findings.push(finding(charge, trials, blame));
    }
}

fn finding(Charge { kind, hosts, trials: own }: &Charge, trials: &Trials, blame: &Blame) -> Finding {
    let (first, speed, names) = (&trials.all[own[0]], blame.lead(own).exp(), listed(hosts));
    let how = first.series.map_or("fails".into(), |series| {
        let place = if series.largest().nodes == 1 { "inside the node" } else { "between nodes" };
        format!("has {:.0}% of the fleet's bandwidth {place}", 100.0 * speed)
    });
    let is_bad = |trial: &&Trial| !trials.is_good(trial) && trial.lead < blame.lead(own) / 2.0;
    let (bad, all_bad) =
        (own.iter().map(|&it| &trials.all[it]).filter(is_bad).count(), trials.all.iter().filter(is_bad).count());
    let (name, summary, message, next) = match kind {
        SuspectKind::Host => {
            let message = format!("{names} is in {bad} of the {all_bad} slow or failed sets of hosts, and {how}");
            ("suspect_host", format!("{names} {how}"), message, what_to_check(hosts[0], first))
        }
        SuspectKind::OneOf => {
            let good = trials.all.iter().filter(|trial| trials.is_good(trial)).flat_map(|trial| trial.hosts);
            let sound = BTreeSet::from_iter(good.map(String::as_str).filter(|host| !hosts.contains(host)));
            let summary = format!("one of {names} {how}");
            let next = further::runs(hosts, &Vec::from_iter(sound), first.hosts.len());
            ("suspect_hosts", summary.clone(), format!("{summary}, and no run tells them apart"), next)
        }
        SuspectKind::Group => {
            let summary = format!("the group of {names} {how}");
            let message =
                format!("{summary}: its {} hosts do well among themselves, and badly with others", hosts.len());
            ("slow_group", summary, message, "check what they share: a leaf switch's uplinks, and their routing".into())
        }
    };
    let finding = Finding::new(Severity::Problem, name, first.file, message).then(&next);
    let finding = Finding { summary: Some(summary), hosts: hosts.iter().map(|&it| it.into()).collect(), ..finding };
    if first.series.is_some() { finding.with("speed_pct", 100.0 * speed) } else { finding }
}

fn what_to_check(host: &str, trial: &Trial) -> String {
    match trial.series.map(|series| series.largest().nodes) {
        None => format!("read the kernel's log on {host}, and check its links"),
        Some(1) => format!("check the links and clocks of the GPUs of {host}"),
        Some(_) => {
            format!("check the NICs of {host}: their state and rate with `ibstat`, their PCIe links with `lspci -vv`")
        }
    }
}

fn slow_run(trial: &Trial) -> Option<Finding> {
    let (series, speed) = (trial.series?, trial.lead.exp());
    let (row, severity) = (series.largest(), if speed < PROBLEM_BELOW { Severity::Problem } else { Severity::Warning });
    let (own, hosts) = (rate(busbw(row)), listed(trial.hosts));
    let text = format!("busbw at {} is {own} on {hosts}, {:.0}% of the fleet's", series.size(row), 100.0 * speed);
    Some(series.finding(severity, "slow_run", row, text).with("speed_pct", 100.0 * speed))
}
