//! How much of a profile's MPI time is waiting, where, and for whom.

use collsim_base::{Micros, counted};
use collsim_measure::{CallSite, Profile};

use crate::health::finding::duration;
use crate::health::{Finding, Severity};

/// Shares of the application's time that are surely waiting.
const PROBLEM_FROM: f64 = 0.25;
const WARNING_FROM: f64 = 0.05;

/// A site's time over the ranks that the report lists, and bounds on the part that is transfer.
struct Split<'a> {
    site: &'a CallSite,
    time: Micros,
    /// Every call at the site's fastest.
    least_transfer: Micros,
    /// Every rank at the pace of the fastest rank.
    most_transfer: Micros,
    /// The ranks that spent the least and the most time there.
    ranks: [u32; 2],
}

impl<'a> Split<'a> {
    /// `None` unless the report shows the site on two ranks.
    fn of(site: &'a CallSite) -> Option<Self> {
        if let Some(spread) = site.spread.filter(|spread| spread.ranks > 1 && site.ranks.is_empty()) {
            let all = |each: Micros| Micros(each.0 * f64::from(spread.ranks));
            let (time, most_transfer, ranks) = (all(spread.mean), all(spread.min), [spread.min_rank, spread.max_rank]);
            return Some(Self { site, time, least_transfer: Micros(0.0), most_transfer, ranks });
        }
        let mut by_pace: Vec<_> = site.ranks.iter().collect();
        by_pace.sort_by(|a, b| a.1.mean.0.total_cmp(&b.1.mean.0));
        let [(&first, fastest), .., (&last, _)] = by_pace[..] else { return None };
        let calls: f64 = site.ranks.values().map(|rank| rank.count as f64).sum();
        let shortest = site.ranks.values().map(|rank| rank.min.0).fold(fastest.mean.0, f64::min);
        Some(Self {
            site,
            time: Micros(site.ranks.values().map(|rank| rank.time().0).sum()),
            least_transfer: Micros(shortest * calls),
            most_transfer: Micros(fastest.mean.0 * calls),
            ranks: [first, last],
        })
    }

    fn waiting(&self) -> f64 {
        (self.time.0 - self.most_transfer.0).max(0.0)
    }
}

pub fn find(file: &str, profile: &Profile) -> Vec<Finding> {
    let splits: Vec<_> = profile.sites.iter().filter_map(Split::of).collect();
    let sum = |part: fn(&Split) -> f64| splits.iter().map(part).sum::<f64>();
    let time = sum(|it| it.time.0);
    if time <= 0.0 {
        let message = "the report shows no call site on two ranks, so waiting cannot be told from transfer".into();
        return vec![Finding::new(Severity::Warning, "not_judged", file, message)];
    }
    let transfer = [sum(|it| it.least_transfer.0), sum(|it| it.most_transfer.0)];
    let (least, most) = (100.0 * sum(|it| it.waiting()) / time, 100.0 * (1.0 - transfer[0] / time));
    let in_mpi = profile.total.filter(|total| total.application.0 > 0.0).map(|it| it.mpi.0 / it.application.0);
    let severity = match in_mpi.unwrap_or(0.0) * least / 100.0 {
        share if share >= PROBLEM_FROM => Severity::Problem,
        share if share >= WARNING_FROM => Severity::Warning,
        _ => Severity::Note,
    };
    let is_partial = profile.total.is_some_and(|total| time < 0.9 * total.mpi.0);
    let scope = if is_partial { " at the ranks and sites that the report lists" } else { "" };
    let overall = in_mpi.map(|share| format!("; MPI is {:.1}% of the run", 100.0 * share)).unwrap_or_default();
    let [total, low, high] = [time, transfer[0], transfer[1]].map(|us| duration(Micros(us)));
    let message = format!(
        "of {total} in MPI{scope}, {}-{}% is waiting for other ranks and {low} to {high} is transfer{overall}",
        least.floor(),
        most.ceil()
    );
    let waiting = Finding::new(severity, "waiting", file, message);
    let waiting = waiting.with("least_waiting_pct", least).with("most_waiting_pct", most);
    let limits = "a profile has no order of calls and no timestamps, so no run time is predicted from it".into();
    let limits = Finding::new(Severity::Note, "no_prediction", file, limits);
    [Some(waiting), late_rank(file, profile, &splits, severity), Some(limits)].into_iter().flatten().collect()
}

/// Where no rank can leave before all have come, the one that spends the least time came last.
fn late_rank(file: &str, profile: &Profile, splits: &[Split], severity: Severity) -> Option<Finding> {
    let waits_for_all = |call: &str| call == "Barrier" || call.starts_with("All") || call.starts_with("Reduce_scatter");
    let candidates = splits.iter().filter(|split| waits_for_all(&split.site.call) && split.waiting() > 0.0);
    let worst = candidates.max_by(|a, b| a.waiting().total_cmp(&b.waiting()))?;
    let ([late, early], listed) = (worst.ranks, worst.site.ranks.len());
    let is_partial = listed > 0 && profile.ranks.is_some_and(|ranks| listed < ranks as usize);
    let among =
        if is_partial { format!("of the {listed} listed, ", listed = counted(listed, "rank")) } else { String::new() };
    let (site, lost) = (name(worst.site), duration(Micros(worst.waiting())));
    let message =
        format!("{among}rank {late} arrives late at {site}: the others wait {lost}, rank {early} the longest");
    let finding = Finding::new(severity, "late_rank", file, message);
    Some(finding.with_whole("late_rank", late.into()).with("waiting_us", worst.waiting()))
}

pub fn name(site: &CallSite) -> String {
    let ids: Vec<_> = site.ids.iter().take(4).map(u32::to_string).collect();
    let place = site.stack.first().map(|place| format!(", {place}")).unwrap_or_default();
    format!("{} (site {}{place})", site.call, ids.join("/"))
}
