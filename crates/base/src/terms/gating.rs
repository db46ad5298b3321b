use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumMessage, IntoStaticStr, VariantArray};

use crate::{Bytes, Dtype, Error, Result, read_by_name};

const MAX_TOP_K: u32 = 256;
/// One-byte values travel with a scale of four bytes for each block of so many.
const SCALED_BLOCK: u32 = 128;

/// How a layer of experts routes its tokens. The experts are dealt to the ranks in equal, consecutive blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Gating {
    /// The number of values in one token.
    pub hidden: NonZeroU32,
    /// The number of experts that a token goes to.
    pub top_k: NonZeroU32,
    /// The number of routed experts in a layer.
    pub experts: NonZeroU32,
    /// The most NVLink domains that a token may go to.
    pub max_nodes: Option<NonZeroU32>,
    /// The streaming multiprocessors that `expert-relay` may use. By default it is the system's number.
    pub sms: Option<NonZeroU32>,
    /// How a token's experts are picked. By default it is `random`, and `round_robin` spreads them over as many ranks
    /// as it can.
    #[serde(default)]
    pub gate: Gate,
    /// The tokens that the busiest rank receives, as a multiple of the mean. By default it is 1.
    #[serde(default)]
    #[schemars(with = "f64")]
    pub skew: Skew,
}

/// How a token's experts are picked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Display, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Gate {
    #[default]
    Random,
    /// On as many different ranks as there can be.
    RoundRobin,
}

read_by_name!(Gate as "gate");

/// A factor of at least 1. It is kept in thousandths, so that calls can be told apart by it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(try_from = "f64", into = "f64")]
pub struct Skew {
    excess: u32,
}

impl TryFrom<f64> for Skew {
    type Error = Error;

    fn try_from(factor: f64) -> Result<Self> {
        match (1.0..=1e6).contains(&factor) {
            true => Ok(Self { excess: (1e3 * (factor - 1.0)).round() as u32 }),
            false => {
                Err(Error::new(format!("a skew cannot be {factor}: it is the busiest rank's tokens over the mean"))
                    .with_hint("use 1 for an even load, or more"))
            }
        }
    }
}

impl From<Skew> for f64 {
    fn from(skew: Skew) -> Self {
        1.0 + f64::from(skew.excess) / 1e3
    }
}

impl Gating {
    /// At random, evenly and without limits.
    pub fn new(hidden: NonZeroU32, top_k: NonZeroU32, experts: NonZeroU32) -> Self {
        Self { hidden, top_k, experts, max_nodes: None, sms: None, gate: Gate::Random, skew: Skew::default() }
    }

    pub fn check(&self) -> Result<()> {
        let Self { top_k, experts, .. } = *self;
        if top_k > experts {
            return Err(Error::new(format!("a token cannot go to {top_k} of {experts} experts")).blaming("top_k"));
        }
        match top_k.get() {
            ..=MAX_TOP_K => Ok(()),
            _ => Err(Error::too_large(format!("a token can go to at most {MAX_TOP_K} experts")).blaming("top_k")),
        }
    }

    /// The size of a call in which each rank has so many `tokens`.
    pub fn size(&self, tokens: u32, dtype: Dtype) -> Bytes {
        dtype.size() * self.hidden.get().into() * tokens.into()
    }

    /// The reverse.
    pub fn tokens(&self, size: Bytes, dtype: Dtype) -> f64 {
        size.0 as f64 / self.size(1, dtype).0 as f64
    }

    /// What one copy of a token takes up on a link.
    pub fn copy(&self, dtype: Dtype) -> Bytes {
        let scales = if dtype.size() == Bytes(1) { self.hidden.get().div_ceil(SCALED_BLOCK) } else { 0 };
        self.size(1, dtype) + Bytes(4) * scales.into()
    }
}

/// The columns that a call of experts has in a table.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct GatingColumns {
    pub tokens: u64,
    #[serde(flatten)]
    pub gating: Gating,
}

impl GatingColumns {
    pub const NAMES: [&str; 8] = ["tokens", "hidden", "top_k", "experts", "max_nodes", "sms", "gate", "skew"];

    pub fn of(gating: Option<Gating>, size: Bytes, dtype: Dtype) -> Option<Self> {
        gating.map(|gating| Self { tokens: gating.tokens(size, dtype).round() as u64, gating })
    }
}
