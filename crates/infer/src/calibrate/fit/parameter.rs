//! The keys that a fit may move, and how far.

use collsim_machine::{Cost, KernelCost, LevelCost, Spec, System};

use super::prior::{self, Family};

/// A parameter stays within this factor of its start.
const REACH: f64 = 1000.0;
/// Where an efficiency starts that the file leaves at 1, from which it could not be moved.
const HIGHEST_START: f64 = 0.95;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Time,
    Rate,
    Efficiency,
}

/// A key, moved by a number that is 0 at its start. Its prior is centred on its family's.
#[derive(Clone, Debug)]
pub(super) struct Parameter {
    pub cost: Cost,
    pub key: String,
    kind: Kind,
    /// In microseconds, GB/s or as a share.
    start: f64,
    /// The prior's standard deviation.
    pub spread: f64,
    pub freedom: f64,
    pub family: Option<Family>,
    /// False if it is too small a part of every row to be told from the model's error. The rows then do not move it.
    pub is_felt: bool,
    /// The least share of some row that it needs for that.
    pub least_share: f64,
}

impl Parameter {
    /// The parameter that sets `cost`, if the system has a value for it.
    ///
    /// NCCL's search and tuner read nominal rates, so there a link's efficiency is fitted and its rate left alone.
    pub fn for_cost(system: &System, cost: Cost, of_nccl: bool) -> Option<Self> {
        let level = if let Cost::Level(level, _) = cost { Some(&system.spec().levels[level]) } else { None };
        let has_one_rate = !of_nccl && level.is_some_and(|it| it.links.is_empty() && it.bandwidth.listed().is_empty());
        let (cost, spread) = match cost {
            // What a NIC gets of its nominal rate differs far more between machines than what a GPU's link does.
            Cost::Level(level, LevelCost::Bandwidth | LevelCost::SharedBandwidth) if !has_one_rate => {
                (Cost::Level(level, LevelCost::Efficiency), if level == 0 { 0.6 } else { 1.2 })
            }
            Cost::Level(_, LevelCost::Latency) if !level?.latency.listed().is_empty() => return None,
            Cost::Late => return None,
            _ => (cost, prior::spread(cost, of_nccl)),
        };
        let (kind, start) = match (cost, system.value(cost).filter(|&start| start > 0.0)?) {
            (Cost::Level(_, LevelCost::Efficiency) | Cost::Kernel(_, KernelCost::Efficiency), start) => {
                (Kind::Efficiency, start.min(HIGHEST_START))
            }
            (_, start) => (if cost.is_rate() { Kind::Rate } else { Kind::Time }, start),
        };
        let (freedom, family, least_share) = (prior::freedom(cost), Family::of(cost), prior::least_share(cost));
        Some(Self { cost, key: cost.key(system), kind, start, spread, freedom, family, is_felt: true, least_share })
    }

    /// The number that moves this to about the start of `other`.
    pub fn place_of(&self, other: &Self) -> f64 {
        let odds = |start: f64| if self.kind == Kind::Efficiency { start / (1.0 - start) } else { start };
        let reach = REACH.ln();
        reach * ((odds(other.start) / odds(self.start)).ln() / reach).clamp(-0.99, 0.99).atanh()
    }

    pub fn value(&self, at: f64) -> f64 {
        let factor = (REACH.ln() * (at / REACH.ln()).tanh()).exp();
        match self.kind {
            Kind::Efficiency => 1.0 / (1.0 + (1.0 / self.start - 1.0) / factor),
            _ => self.start * factor,
        }
    }

    /// By what factor the time spent on this parameter grows at `at`, and the slope of that factor's logarithm.
    pub fn slowdown(&self, at: f64) -> (f64, f64) {
        let (ratio, slope) = (self.value(at) / self.start, 1.0 - (at / REACH.ln()).tanh().powi(2));
        match self.kind {
            Kind::Time => (ratio, slope),
            Kind::Rate => (1.0 / ratio, -slope),
            Kind::Efficiency => (1.0 / ratio, -slope * (1.0 - self.value(at))),
        }
    }

    /// The same, as the rows' paths see it.
    pub fn felt_slowdown(&self, at: f64) -> (f64, f64) {
        if self.is_felt { self.slowdown(at) } else { (1.0, 0.0) }
    }

    pub fn unit(&self) -> &'static str {
        match self.kind {
            Kind::Time => "us",
            Kind::Rate => "GB/s",
            Kind::Efficiency => "",
        }
    }

    /// To five digits, which is how files and reports show it.
    pub fn rounded(&self, at: f64) -> f64 {
        format!("{:.4e}", self.value(at)).parse().unwrap_or(self.start)
    }

    pub fn set(&self, spec: &mut Spec, at: f64) {
        // A time of zero would leave the critical path, and could not be moved again.
        spec.set(self.cost, self.rounded(at).max(if self.kind == Kind::Time { 1e-6 } else { 0.0 }));
    }
}
