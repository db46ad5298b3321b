//! The keys that a fit may move, and how far.

use collsim_base::{Bandwidth, Time};
use collsim_machine::{Setting, System};
use collsim_sim::{Cost, LevelCost};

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
        if let Cost::Level(number, LevelCost::Bandwidth | LevelCost::SharedBandwidth) = cost {
            let level = &system.fabric().tiers()[number].level;
            if of_nccl || !level.links.is_empty() || !level.bandwidth.listed().is_empty() {
                let (key, start) = (Cost::efficiency_key(&level.name), level.efficiency.min(HIGHEST_START));
                // What a NIC gets of its nominal rate differs far more between machines than what a GPU's link does.
                let spread = if number == 0 { 0.6 } else { 1.2 };
                return Some(Self {
                    key,
                    kind: Kind::Efficiency,
                    start,
                    spread,
                    freedom: prior::freedom(cost),
                    family: None,
                    is_felt: true,
                    least_share: 0.0,
                });
            }
        }
        let key = cost.key(system);
        let value = system.get(&key)?;
        let (kind, start) = match value.as_str() {
            None => (Kind::Efficiency, value.as_float()?.min(HIGHEST_START)),
            Some(text) if cost.is_rate() => (Kind::Rate, text.parse::<Bandwidth>().ok()?.gb_s()),
            Some(text) => (Kind::Time, text.parse::<Time>().ok()?.us()),
        };
        (start > 0.0).then_some(Self {
            key,
            kind,
            start,
            spread: prior::spread(cost, of_nccl),
            freedom: prior::freedom(cost),
            family: Family::of(cost),
            is_felt: true,
            least_share: prior::least_share(cost),
        })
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

    pub fn setting(&self, at: f64) -> Setting {
        let value = self.rounded(at);
        match self.kind {
            Kind::Time => Setting::new(&self.key, Time::from_us(value).max(Time::from_ps(1)).to_string()),
            Kind::Rate => Setting::new(&self.key, Bandwidth::from_gb_s(value).to_string()),
            Kind::Efficiency => Setting::new(&self.key, value),
        }
    }
}
