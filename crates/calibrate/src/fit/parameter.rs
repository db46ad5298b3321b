//! The keys that a fit may move, and how far.

use collsim_sim::{Cost, KernelCost, LevelCost};
use collsim_system::{Setting, System};
use collsim_units::{Bandwidth, Time};

/// A parameter stays within this factor of its start.
const REACH: f64 = 1000.0;
/// A channel's rate falls below this much of its start, as a natural logarithm, only against a steep prior. Further down
/// it would explain a spike at a few sizes, and make far larger ones slow once more nodes use that kernel for them.
const SLOWEST_CHANNEL: f64 = -2.6;
const STEEP: f64 = 20.0;
/// Where an efficiency starts that the file leaves at 1, from which it could not be moved.
const HIGHEST_START: f64 = 0.95;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Time,
    Rate,
    Efficiency,
}

/// A key, moved by a number that is 0 at its start. That number has a normal prior.
#[derive(Clone, Debug)]
pub(super) struct Parameter {
    pub key: String,
    kind: Kind,
    /// In microseconds, GB/s or as a share.
    start: f64,
    /// The prior's standard deviation.
    pub spread: f64,
    is_of_channel: bool,
}

impl Parameter {
    /// The parameter that sets `cost`, if the system has a value for it.
    ///
    /// NCCL's search and tuner read nominal rates, so there a link's efficiency is fitted and its rate left alone.
    pub fn for_cost(system: &System, cost: Cost, of_nccl: bool) -> Option<Self> {
        if let Cost::Level(level, LevelCost::Bandwidth | LevelCost::SharedBandwidth) = cost {
            let level = &system.fabric().tiers()[level].level;
            if of_nccl || !level.links.is_empty() {
                let (key, start) = (format!("{}.efficiency", level.name), level.efficiency.min(HIGHEST_START));
                return Some(Self { key, kind: Kind::Efficiency, start, spread: 1.0, is_of_channel: false });
            }
        }
        let key = cost.key(system);
        let text = system.get(&key)?.as_str()?.to_owned();
        let (kind, start) = match cost.is_rate() {
            true => (Kind::Rate, text.parse::<Bandwidth>().ok()?.gb_s()),
            false => (Kind::Time, text.parse::<Time>().ok()?.us()),
        };
        let spread = match cost {
            // Links and networks differ most between machines. Sums are a small part of any time, so a
            // loose prior would let them take the blame for other errors.
            Cost::Level(..) => 2.0,
            Cost::ReduceLatency | Cost::ReduceBandwidth => 0.3,
            Cost::Kernel(_, KernelCost::NetworkLatency | KernelCost::NetworkBandwidth | KernelCost::NetworkGap)
            | Cost::ChannelLaunch => 1.5,
            // Above the links' rate a channel's hardly shows, and would drift.
            Cost::Kernel(_, KernelCost::Bandwidth) => 0.4,
            _ => 1.0,
        };
        let is_of_channel = cost.is_rate() && matches!(cost, Cost::Kernel(..));
        (start > 0.0).then_some(Self { key, kind, start, spread, is_of_channel })
    }

    /// How unlikely `at` is, in standard deviations, and the slope of that.
    pub fn prior(&self, at: f64) -> (f64, f64) {
        match self.is_of_channel && at < SLOWEST_CHANNEL {
            true => (at / self.spread + STEEP * (at - SLOWEST_CHANNEL), 1.0 / self.spread + STEEP),
            false => (at / self.spread, 1.0 / self.spread),
        }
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
