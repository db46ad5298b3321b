//! NCCL's versions, and the rules that changed between them. `configs/nccl/` says which version has which.

use std::fmt;
use std::num::NonZeroU8;
use std::str::FromStr;

use collsim_base::{Bytes, Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    /// That the search looks for.
    pub most_paths: NonZeroU8,
    pub most_channels: NonZeroU8,
    /// A call gives no channel less than this, with LL's bytes counted `ll_traffic_weight` times.
    pub least_traffic: Bytes,
    pub ll_traffic_weight: u8,
    /// Simple's trees make their chunks smaller to fill the pipeline.
    pub shrinks_simple_trees: bool,
    /// `NCCL_ALGO` and `NCCL_PROTO` take lists by collective, and one that they leave no algorithm fails. Otherwise it
    /// runs on rings.
    pub lists_by_collective: bool,
    pub has_pat: bool,
    pub has_pxn: bool,
    /// The GPUs that a node needs for NVLS.
    pub nvls_least_gpus: u8,
    /// The tuner rates NVLS by its heads, its efficiency and its caps, and not at 5/6 of its paths.
    pub rates_nvls_by_heads: bool,
    /// The tuner counts an all-reduce's ring as crossing between N nodes 2(N-1) times, not 2N, and with one GPU a
    /// node at the latency of a tree.
    pub counts_crossings: bool,
    /// A peer on another node gets channels by the speed of the NIC, and not two.
    pub peer_channels_by_nic: bool,
    /// In a job on one node, a send goes by LL up to 16 KiB for each channel that a peer can have, and not in all.
    pub ll_sends_by_channels: bool,
    /// The share of `network_gap` that a node's messages to one receiver pay only once, if PXN joins them.
    pub joined_gap: f64,
    /// What a send moves at a time, in a job on several nodes.
    pub network_send_chunk: Bytes,
}

/// An NCCL release. Without its patch number it is the last of its series.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct NcclVersion {
    minor: u32,
    patch: u32,
}

const LAST_PATCH: u32 = u32::MAX;

impl NcclVersion {
    /// The minor and the patch number, if it names one release.
    pub fn numbers(self) -> Option<(u32, u32)> {
        (self.patch != LAST_PATCH).then_some((self.minor, self.patch))
    }
}

impl FromStr for NcclVersion {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let wrong = || Error::new(format!(r#"`{text}` is no NCCL version; write it like "2.22.3""#));
        let mut parts = text.strip_prefix("2.").ok_or_else(wrong)?.split('.');
        let minor = parts.next().and_then(|minor| minor.parse().ok()).ok_or_else(wrong)?;
        // Builds add to it, as in 2.22.3-1+cuda12.6.
        let patch = parts.next().and_then(|patch| patch.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok());
        Ok(Self { minor, patch: patch.unwrap_or(LAST_PATCH) })
    }
}

impl TryFrom<String> for NcclVersion {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<NcclVersion> for String {
    fn from(version: NcclVersion) -> Self {
        version.to_string()
    }
}

impl fmt::Display for NcclVersion {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.patch {
            LAST_PATCH => write!(f, "2.{}", self.minor),
            patch => write!(f, "2.{}.{patch}", self.minor),
        }
    }
}
