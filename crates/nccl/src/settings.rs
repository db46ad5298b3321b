//! The `[nccl]` section of a system, with the defaults of its version and GPU generation filled in.

use std::fmt;
use std::str::FromStr;

use collsim_terms::{Collective, Error, Result, named_enum};
use collsim_units::{Bandwidth, Time};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::tuner::Constants;
use crate::{Costs, Environment};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The generation that supplied the defaults.
    pub gpu: String,
    pub version: Version,
    pub cpu: Cpu,
    /// False where GPUs talk over PCIe.
    pub nvlink: bool,
    /// Replaces the channel count that the search would find.
    pub channels: Option<std::num::NonZeroU8>,
    /// Replaces the speed that the search would give each of them.
    pub channel_speed: Option<Bandwidth>,
    /// What each channel after the first adds to the start of a kernel.
    pub channel_launch: Time,
    #[serde(default)]
    pub env: Environment,
    pub search: Search,
    pub tuner: Constants,
    pub ll: Costs,
    pub ll128: Costs,
    pub simple: Costs,
    pub nvls: Costs,
    pub p2p: Costs,
}

impl Settings {
    /// Finds a value that is of the right type and still cannot be, and gives its key.
    pub fn check(&self) -> Result<(), (&'static str, Error)> {
        let search = &self.search;
        let speeds = search.node_speeds.iter().chain(&search.network_speeds);
        if !speeds.chain([&search.link_share]).all(|&value| value > 0.0 && value.is_finite()) {
            return Err(("search", Error::new("the search's speeds and link share must be above 0")));
        }
        if !self.tuner.is_sane() {
            return Err(("tuner", Error::new("the tuner's latencies must not be negative, and the rest above 0")));
        }
        self.env.algorithms(Collective::AllReduce, self.version).map_err(|error| ("env.NCCL_ALGO", error))?;
        self.env.protocols(Collective::AllReduce, self.version).map_err(|error| ("env.NCCL_PROTO", error))?;
        Ok(())
    }
}

/// What the channel search knows of a GPU generation. Speeds are in GB/s, fastest first.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// The share of a GPU link's nominal rate that the search counts on.
    pub link_share: f64,
    pub node_speeds: Vec<f64>,
    pub network_speeds: Vec<f64>,
    /// More than four paths slower than 50 GB/s are not split in two.
    pub keeps_many_paths: bool,
    /// Across nodes, fewer than 16 fast channels are doubled.
    pub doubles_fast_channels: bool,
    pub ll128: bool,
    /// 0 where the switch cannot reduce.
    pub nvls_channels: u8,
}

named_enum! {
    pub enum Cpu as "CPU vendor" {
        Intel = "intel",
        Amd = "amd",
        Arm = "arm",
    }
}

/// An NCCL release; the patch number changes nothing here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Version {
    minor: u32,
}

impl Version {
    /// Whether this is 2.`minor` or later.
    pub fn since(self, minor: u32) -> bool {
        self.minor >= minor
    }

    /// The release whose tuner stands for this one's.
    pub fn tuner(self) -> Self {
        Self { minor: if self.since(23) { 30 } else { 22 } }
    }
}

impl FromStr for Version {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let minor = text.strip_prefix("2.").and_then(|rest| rest.split('.').next()?.parse().ok());
        minor
            .map(|minor| Self { minor })
            .ok_or_else(|| Error::new(format!(r#"`{text}` is no NCCL version; write it like "2.22.3""#)))
    }
}

impl TryFrom<String> for Version {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "2.{}", self.minor)
    }
}
