//! The `[training]` section: a device's memory, and the rates that training achieves on it.

use std::fmt;

use collsim_units::{Bandwidth, Bytes, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::DataFile;

/// The rates here serve the workloads that have none of their own.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Training {
    /// Of one device.
    pub memory: Option<Bytes>,
    pub compute: Option<FlopRate>,
    pub loss_bandwidth: Option<Bandwidth>,
    pub collective_efficiency: Option<Fraction>,
    pub collective_launch: Option<Time>,
    pub dispatch: Option<Time>,
    pub context_dispatch: Option<Time>,
    pub forward_share: Option<Fraction>,
    pub workload: Vec<WorkloadRates>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WorkloadRates {
    pub name: String,
    pub rates: Rates,
    pub fit: Option<TrainingFit>,
}

/// What one workload achieves on one system.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rates {
    /// In matrix products and attention.
    pub compute: FlopRate,
    /// At which the loss goes through its copies of the logits.
    pub loss_bandwidth: Bandwidth,
    /// The share of its speed on an idle system that a collective keeps within a step.
    pub collective_efficiency: Fraction,
    /// What each collective costs beyond that.
    pub collective_launch: Time,
    /// The host's time to queue one layer, forward and backward.
    pub dispatch: Time,
    /// What context parallelism adds to that.
    pub context_dispatch: Time,
    /// The forward pass's share of both.
    pub forward_share: Fraction,
}

/// What the calibration of a workload saw, and how wrong it was on the step times that it held out.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TrainingFit {
    pub data: Vec<DataFile>,
    pub configurations: usize,
    /// Of the model.
    pub parameters: u64,
    pub sequence: u32,
    /// The least and the greatest, as are the next four.
    pub nodes: [u32; 2],
    pub dp: [u32; 2],
    pub tp: [u32; 2],
    pub pp: [u32; 2],
    pub cp: [u32; 2],
    /// What was held out, in words.
    pub hold_out: String,
    pub mean_abs_error_pct: Option<f64>,
    pub max_abs_error_pct: Option<f64>,
    /// The rates that the data did not determine.
    #[serde(default)]
    pub undetermined: Vec<String>,
}

impl Training {
    /// `base`, with the rates that this section gives.
    pub fn laid_over(&self, mut base: Rates) -> Rates {
        macro_rules! lay {
            ($($key:ident),+) => {
                $(base.$key = self.$key.unwrap_or(base.$key);)+
            };
        }
        lay!(compute, loss_bandwidth, collective_efficiency, collective_launch);
        lay!(dispatch, context_dispatch, forward_share);
        base
    }
}

/// Floating-point operations a second, such as "400 TFLOP/s".
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "toml::Value", into = "String")]
#[schemars(with = "String")]
pub struct FlopRate(pub f64);

impl FlopRate {
    pub fn time_for(self, operations: f64) -> Time {
        Time::from_us(1e6 * operations / self.0)
    }
}

impl TryFrom<toml::Value> for FlopRate {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let text = value.as_str().unwrap_or_default().trim().to_lowercase();
        let scaled = |(prefix, scale): (char, f64)| {
            let number = ["flop/s", "flops"].iter().find_map(|unit| text.strip_suffix(unit))?.strip_suffix(prefix)?;
            Some(number.trim().parse::<f64>().ok()? * scale)
        };
        let rate = [('g', 1e9), ('t', 1e12), ('p', 1e15)].into_iter().find_map(scaled);
        rate.filter(|rate| (1.0..1e24).contains(rate)).map(Self).ok_or_else(|| {
            format!(r#"{value} is not a compute rate; write it like "400 TFLOP/s", or with GFLOP/s or PFLOP/s"#)
        })
    }
}

impl fmt::Display for FlopRate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} TFLOP/s", self.0 / 1e12)
    }
}

impl From<FlopRate> for String {
    fn from(rate: FlopRate) -> Self {
        rate.to_string()
    }
}

/// Above 0 and at most 1.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Fraction(pub f64);

impl TryFrom<f64> for Fraction {
    type Error = String;

    fn try_from(value: f64) -> Result<Self, String> {
        match value > 0.0 && value <= 1.0 {
            true => Ok(Self(value)),
            false => Err(format!("{value} is not a share; write a number above 0 and at most 1")),
        }
    }
}
