//! Runs of one kind on different hosts, each against the fleet's usual result.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use collsim_base::{Bytes, median, quantile};
use collsim_measure::{Measurement, Run};

use crate::health::SizeSeries;
use crate::health::noise::{deviation, drop_of};

/// Smaller sizes vary too much with the software.
const COMPARED_FROM: Bytes = Bytes::mib(16);
/// Noise is taken to be this where there are fewer trials than show it.
const UNKNOWN_NOISE: (f64, usize) = (0.04, 8);
/// Noise alone is so far out about once in three million trials.
const DEVIATIONS: f64 = 5.0;
/// Sound hosts differ by less.
const LEAST_TOLERANCE: f64 = 0.08;
const FAILED: f64 = -1.0;

pub struct Trial<'a> {
    pub file: &'a str,
    pub hosts: &'a [String],
    /// The logarithm of its bandwidth over the fleet's.
    pub lead: f64,
    /// Unless only success counts.
    pub series: Option<&'a SizeSeries<'a>>,
}

/// Trials that test the same parts of a host.
pub struct Trials<'a> {
    pub all: Vec<Trial<'a>>,
    noise: f64,
    tolerance: Option<f64>,
}

impl<'a> Trials<'a> {
    /// One for each collective, inside nodes and between them.
    pub fn of_speed(all: &'a [SizeSeries], tolerance: Option<f64>) -> Vec<Self> {
        let compared =
            |series: &'a SizeSeries| series.rows.iter().rev().take(3).filter(|row| row.size >= COMPARED_FROM);
        let named = || all.iter().filter(|series| names_all_hosts(series.run));
        let speed = |row: &Measurement| -row.time.0.ln();
        let mut results = HashMap::<_, (Vec<f64>, BTreeSet<&[String]>)>::new();
        for (series, row) in named().flat_map(|series| compared(series).map(move |row| (series, row))) {
            let (speeds, hosts) = results.entry((series.setup, row.size)).or_default();
            speeds.push(speed(row));
            hosts.insert(&series.run.hosts);
        }
        let comparable = results.into_iter().filter(|(_, (_, hosts))| hosts.len() > 1);
        let usual: HashMap<_, _> = comparable.map(|(test, (speeds, _))| (test, usual(speeds))).collect();
        let mut kinds = BTreeMap::<_, Vec<Trial>>::new();
        for series in named() {
            let lead =
                median(compared(series).filter_map(|row| Some(speed(row) - usual.get(&(series.setup, row.size))?)));
            let trial =
                lead.map(|lead| Trial { file: series.file, hosts: &series.run.hosts, lead, series: Some(series) });
            kinds.entry((series.largest().nodes == 1, series.largest().collective)).or_default().extend(trial);
        }
        kinds
            .into_values()
            .map(|all| Self { noise: noise(all.iter().map(|it| it.lead).collect()), all, tolerance })
            .collect()
    }

    /// Of the runs on several hosts.
    pub fn of_success(runs: &[(&'a str, &'a Run)]) -> Self {
        let tried = runs.iter().filter(|(_, run)| run.hosts.len() > 1 && names_all_hosts(run));
        let lead = |run: &Run| if run.has_failed() { FAILED } else { 0.0 };
        let all = tried.map(|&(file, run)| Trial { file, hosts: &run.hosts, lead: lead(run), series: None });
        Self { all: all.collect(), noise: 0.0, tolerance: None }
    }

    /// The lead below which the median of so many trials is slow.
    pub fn limit(&self, trials: usize) -> f64 {
        // A median scatters a quarter more than a mean.
        let by_noise = DEVIATIONS * self.noise * (1.25 / (trials as f64).sqrt()).min(1.0);
        -self.tolerance.map_or(by_noise.max(drop_of(LEAST_TOLERANCE)), drop_of)
    }

    pub fn is_slow(&self, trial: &Trial) -> bool {
        trial.lead < self.limit(1)
    }

    /// Nearer to the fleet than to being slow.
    pub fn is_good(&self, trial: &Trial) -> bool {
        trial.lead > self.limit(1) / 2.0
    }
}

fn names_all_hosts(run: &Run) -> bool {
    run.nodes == Some(run.hosts.len() as u32) && run.jobs_apart.is_none()
}

fn noise(leads: Vec<f64>) -> f64 {
    if leads.len() < UNKNOWN_NOISE.1 { UNKNOWN_NOISE.0 } else { deviation(leads) }
}

/// The middle of the fastest cluster, since most runs may be slow: one slow host of three spoils two of their three pairs.
fn usual(speeds: Vec<f64>) -> f64 {
    let floor = quantile(speeds.iter().copied(), 0.75).unwrap_or(f64::NAN) - 4.0 * noise(speeds.clone());
    median(speeds.into_iter().filter(|&speed| speed >= floor)).unwrap_or(floor)
}
