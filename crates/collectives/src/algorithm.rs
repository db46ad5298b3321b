//! All algorithms under one set of names.

use std::fmt;
use std::str::FromStr;

use collsim_base::{Collective, Error, NcclAlgorithm, Result, same_name, unknown_name};
use serde::{Deserialize, Serialize};

use crate::fused::Fused;
use crate::schedule::algorithms::{self, Custom, Textbook};
use crate::schedule::packing::{concurrent_flow, forest};
use crate::schedule::synthesis;

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub enum Algorithm {
    /// One that needs only the layout of ranks.
    Textbook(Textbook),
    /// `None` leaves the choice to NCCL's tuner.
    Nccl(Option<NcclAlgorithm>),
    /// Made for the links of the system, as are the next two.
    Synthesized,
    Forest,
    ConcurrentFlow,
    Fused(Fused),
    /// One that a user brings, such as a schedule file.
    Custom(Custom),
}

impl Algorithm {
    pub fn all() -> impl Iterator<Item = Self> {
        let nccl = [None].into_iter().chain(NcclAlgorithm::ALL.iter().copied().map(Some));
        algorithms::ALL
            .iter()
            .copied()
            .map(Self::Textbook)
            .chain([Self::Synthesized, Self::Forest, Self::ConcurrentFlow])
            .chain(nccl.map(Self::Nccl))
            .chain(Fused::ALL.iter().copied().map(Self::Fused))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Textbook(algorithm) => algorithm.name,
            Self::Custom(custom) => custom.name(),
            Self::Synthesized => synthesis::NAME,
            Self::Fused(fused) => fused.into(),
            Self::Forest => forest::NAME,
            Self::ConcurrentFlow => concurrent_flow::NAME,
            Self::Nccl(algorithm) => algorithm.map_or("nccl", NcclAlgorithm::name),
        }
    }

    pub fn summary(&self) -> &str {
        match self {
            Self::Textbook(algorithm) => algorithm.summary,
            Self::Custom(_) => "A custom schedule",
            Self::Synthesized => "A greedy schedule for the system's own links, or `forest` where that is faster",
            Self::Fused(fused) => fused.summary(),
            Self::Forest => "Pipelined trees, packed onto the system's working links",
            Self::ConcurrentFlow => "All-to-all at once, on routes that even out the links' loads",
            Self::Nccl(algorithm) => algorithm.map_or("What NCCL's tuner chooses", NcclAlgorithm::summary),
        }
    }

    /// Those it has a form for.
    pub fn collectives(&self) -> &[Collective] {
        match self {
            Self::Textbook(algorithm) => algorithm.collectives,
            Self::Custom(custom) => custom.collectives(),
            Self::Synthesized => synthesis::FORMS,
            Self::Fused(fused) => fused.collectives(),
            Self::Forest => forest::FORMS,
            Self::ConcurrentFlow => concurrent_flow::FORMS,
            Self::Nccl(algorithm) => algorithm.map_or(Collective::OF_BUFFERS, NcclAlgorithm::collectives),
        }
    }

    /// The collective of an algorithm that users bring, which need not be asked for.
    pub fn only_form(&self) -> Option<Collective> {
        self.collectives().first().copied().filter(|_| matches!(self, Self::Custom(_)))
    }

    /// Whether the root makes a difference to its `collective`.
    pub fn has_root(&self, collective: Collective) -> bool {
        collective.has_root() || matches!(self, Self::Textbook(algorithm) if algorithm.is_rooted)
    }

    pub fn is_nccl(&self) -> bool {
        matches!(self, Self::Nccl(_))
    }

    pub fn is_fused(&self) -> bool {
        matches!(self, Self::Fused(_))
    }

    /// Whether it finds its way by the machine and not by rank numbers, so that a placement only moves its root.
    pub fn follows_wiring(&self) -> bool {
        match self {
            Self::Textbook(algorithm) => algorithm.follows_wiring,
            Self::Custom(_) | Self::Nccl(_) => false,
            Self::Synthesized | Self::Forest | Self::ConcurrentFlow | Self::Fused(_) => true,
        }
    }
}

impl FromStr for Algorithm {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let unknown = || unknown_name("algorithm", name, Self::all().map(|known| known.name().to_owned()));
        Self::all().find(|known| same_name(known.name(), name)).ok_or_else(unknown)
    }
}

impl PartialEq for Algorithm {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl TryFrom<String> for Algorithm {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse().map_err(|error: Error| error.in_one_line())
    }
}

impl From<Algorithm> for String {
    fn from(algorithm: Algorithm) -> Self {
        algorithm.name().into()
    }
}
