//! A row for each host that the logs name.

use std::collections::BTreeMap;

use collsim_measure::Run;
use serde::Serialize;

use crate::fleet::Fleet;
use crate::{Finding, Series, Verdict};

#[derive(Clone, Debug, Serialize)]
pub struct Host {
    pub host: String,
    pub verdict: Verdict,
    pub runs: usize,
    pub slow_runs: usize,
    pub failed_runs: usize,
    /// Of the fleet's, in the test that it does worst at. `None` where nothing compares with it.
    pub speed_pct: Option<f64>,
    /// The first host of those that it is slow together with.
    pub group: Option<String>,
}

/// A run that is bad condemns a host only if that ran alone, or the fleet singles it out.
pub(crate) fn of<'a>(
    runs: &[(&str, &Run)],
    judged: impl Iterator<Item = (&'a Series<'a>, &'a Vec<Finding>)>,
    fleet: &Fleet,
) -> Vec<Host> {
    let mut hosts = BTreeMap::<&str, Host>::new();
    for (_, run) in runs {
        let has_failed = run.failure.is_some() || !run.wrong_results.is_empty();
        for name in run.jobs_apart.as_ref().map_or(&run.hosts, |(_, hosts)| hosts) {
            let host = hosts.entry(name).or_insert_with(|| {
                let (runs, slow_runs, failed_runs, speed_pct, group) = Default::default();
                Host {
                    host: name.clone(),
                    verdict: Verdict::CannotJudge,
                    runs,
                    slow_runs,
                    failed_runs,
                    speed_pct,
                    group,
                }
            });
            (host.runs, host.failed_runs) = (host.runs + 1, host.failed_runs + usize::from(has_failed));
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
        (host.slow_runs, host.group) = (standing.slow_runs, standing.group.map(String::from));
        host.speed_pct = standing.speed.map(|speed| 100.0 * speed);
        host.verdict = standing.verdict.filter(|_| host.verdict != Verdict::Unhealthy).unwrap_or(host.verdict);
    }
    hosts.into_values().collect()
}
