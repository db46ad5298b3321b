//! A row for each host that the logs name.

use std::collections::BTreeMap;

use collsim_measure::Run;
use serde::Serialize;

use crate::health::fleet::Fleet;
use crate::health::{Finding, SizeSeries, Verdict};

#[derive(Clone, Debug, Default, Serialize)]
pub struct HostHealth {
    pub host: String,
    pub verdict: Verdict,
    pub runs: usize,
    pub runs_slow: usize,
    pub runs_failed: usize,
    /// Of the fleet's, in the test that it does worst at. `None` where nothing compares with it.
    pub speed_pct: Option<f64>,
    /// The first host of those that it is slow together with.
    pub group: Option<String>,
}

/// The worst first. A run that is bad condemns a host only if that ran alone, or the fleet singles it out.
pub(crate) fn of<'a>(
    runs: &[(&str, &Run)],
    judged: impl Iterator<Item = (&'a SizeSeries<'a>, &'a Vec<Finding>)>,
    fleet: &Fleet,
) -> Vec<HostHealth> {
    let mut hosts = BTreeMap::<&str, HostHealth>::new();
    for (_, run) in runs {
        let has_failed = run.has_failed();
        for name in run.jobs_apart.as_ref().map_or(&run.hosts, |(_, hosts)| hosts) {
            let host = hosts.entry(name).or_insert_with(|| HostHealth { host: name.clone(), ..HostHealth::default() });
            (host.runs, host.runs_failed) = (host.runs + 1, host.runs_failed + usize::from(has_failed));
            if has_failed && run.nodes == Some(1) {
                host.verdict = Verdict::Unhealthy;
            }
        }
    }
    for (series, findings) in judged {
        let verdict = Some(Verdict::of(findings)).filter(|&it| it != Verdict::Unhealthy || series.largest().nodes == 1);
        for name in &series.run.hosts {
            hosts.entry(name).and_modify(|host| host.verdict = host.verdict.max(verdict.unwrap_or(host.verdict)));
        }
    }
    for (name, standing) in &fleet.standings {
        let Some(host) = hosts.get_mut(name) else { continue };
        (host.runs_slow, host.group) = (standing.runs_slow, standing.group.map(String::from));
        host.speed_pct = standing.speed.map(|speed| 100.0 * speed);
        host.verdict = standing.verdict.filter(|_| host.verdict != Verdict::Unhealthy).unwrap_or(host.verdict);
    }
    let mut hosts = Vec::from_iter(hosts.into_values());
    let (urgency, speed) = (
        |it: &HostHealth| (it.verdict != Verdict::Unhealthy, it.verdict),
        |it: &HostHealth| it.speed_pct.unwrap_or(100.0),
    );
    hosts.sort_by(|a, b| urgency(a).cmp(&urgency(b)).then(speed(a).total_cmp(&speed(b))));
    hosts
}
