//! The links that jobs have in common.

use std::collections::BTreeMap;

use collsim_base::Micros;
use collsim_machine::{Fabric, Link};
use serde::Serialize;

use crate::replay::Job;

const SHOWN: usize = 5;

#[derive(Clone, Debug, Serialize)]
pub struct Meeting {
    pub link: String,
    /// The other jobs on it.
    pub with: Vec<String>,
    /// That it needs for the bytes of all, and this job's share of those.
    pub busy_us: Micros,
    pub own_pct: f64,
}

/// For each job, from its `loads`: how many links it shares, and the busiest.
pub(crate) fn of(fabric: &Fabric, jobs: &[Job], loads: &[Vec<(Link, f64)>]) -> Vec<(usize, Vec<Meeting>)> {
    let mut users = BTreeMap::<Link, Vec<(usize, f64)>>::new();
    for (job, own) in loads.iter().enumerate() {
        own.iter().for_each(|&(link, bytes)| users.entry(link).or_default().push((job, bytes)));
    }
    let of_job = |(job, own): (usize, &Vec<(Link, f64)>)| {
        let total = |link: &Link| users[link].iter().map(|(_, bytes)| bytes).sum::<f64>();
        let busy = |link: &Link| 1e6 * total(link) / fabric.capacity(*link).bytes_per_second() as f64;
        let mut shared = Vec::from_iter(
            own.iter().filter(|(link, _)| users[link].len() > 1).map(|&(link, bytes)| (busy(&link), link, bytes)),
        );
        shared.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        let meeting = |&(busy, link, bytes): &(f64, Link, f64)| Meeting {
            link: fabric.describe(link),
            with: users[&link]
                .iter()
                .filter(|(other, _)| *other != job)
                .map(|(other, _)| jobs[*other].name.clone())
                .collect(),
            busy_us: Micros(busy),
            own_pct: 100.0 * bytes / total(&link),
        };
        (shared.len(), shared.iter().take(SHOWN).map(meeting).collect())
    };
    loads.iter().enumerate().map(of_job).collect()
}
