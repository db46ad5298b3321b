//! Collectives that are one kernel each, in which GPUs write into each other's memory without NCCL: the traffic of
//! experts, and the all-reduces of serving engines.

mod costs;
mod experts;
mod reach;
mod shots;

use collsim_base::Collective::{self, AllReduce, Combine, Dispatch};
pub use costs::{FusedCosts, FusedKernel, FusedSettings};
pub use experts::ExpertTraffic;
pub use shots::shots;
use strum::{IntoStaticStr, VariantArray};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Fused {
    ExpertDirect,
    ExpertRelay,
    OneShot,
    TwoShot,
    FewestShots,
}

impl Fused {
    pub const ALL: &[Self] = Self::VARIANTS;

    /// DeepEP advises its low-latency mode up to this many tokens a rank.
    const DIRECT_UP_TO: u32 = 256;

    /// The usual one for so many `tokens` on each rank.
    pub fn for_tokens(tokens: u32) -> Self {
        if tokens <= Self::DIRECT_UP_TO { Self::ExpertDirect } else { Self::ExpertRelay }
    }

    pub fn summary(self) -> &'static str {
        match self {
            Self::ExpertDirect => "Each token goes straight to each of its experts, as in DeepEP's low-latency mode",
            Self::ExpertRelay => "Each token goes once to each NVLink domain, and there once to each rank",
            Self::OneShot => "Inside an NVLink domain, each GPU sums all the whole buffers",
            Self::TwoShot => "Inside an NVLink domain, each GPU sums one slice, and then all gather the slices",
            Self::FewestShots => {
                "A serving engine's choice: `one-shot` for small buffers, and `two-shot` for large ones"
            }
        }
    }

    pub fn collectives(self) -> &'static [Collective] {
        match self {
            Self::ExpertDirect | Self::ExpertRelay => &[Dispatch, Combine],
            Self::OneShot | Self::TwoShot | Self::FewestShots => &[AllReduce],
        }
    }
}
