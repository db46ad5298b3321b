//! All algorithms under one set of names.

use std::str::FromStr;

use collsim_base::{Collective, Error, Rank, Result, same_name, unknown_name};
use collsim_collectives::schedule::algorithms::{self, Custom};
use collsim_collectives::schedule::synthesis;
use collsim_machine::{Fabric, System};

use crate::placement::node_by_node;

#[derive(Clone, Debug)]
pub enum Algorithm {
    /// One that needs only the layout of ranks.
    Generic(algorithms::Algorithm),
    /// `None` leaves the choice to NCCL's tuner.
    Nccl(Option<collsim_collectives::nccl::Algorithm>),
    /// Made for the links of the system.
    Synthesized,
    /// One that a user brings, such as a schedule file.
    Custom(Custom),
}

impl Algorithm {
    pub fn all() -> impl Iterator<Item = Self> {
        let nccl = [None].into_iter().chain(collsim_collectives::nccl::Algorithm::ALL.iter().copied().map(Some));
        algorithms::ALL.iter().copied().map(Self::Generic).chain([Self::Synthesized]).chain(nccl.map(Self::Nccl))
    }

    /// Those with a form for `collective`: NCCL's only on a GPU system, CollNet's only where a network sums, and RCCL's
    /// only where it is the library.
    pub fn applicable(system: &System, collective: Collective) -> impl Iterator<Item = Self> {
        use collsim_collectives::nccl::Algorithm::{AllPairs, CollnetChain, CollnetDirect};
        let suits = |algorithm: &Self| match algorithm {
            Self::Nccl(_) if !system.has_nccl_section() => false,
            Self::Nccl(Some(CollnetChain | CollnetDirect)) => system.fabric().tiers().iter().any(|it| it.level.reduces),
            Self::Nccl(Some(AllPairs)) => system.nccl().is_ok_and(|nccl| nccl.tuner.is_rccl()),
            _ => true,
        };
        Self::all().filter(move |it| it.collectives().contains(&collective) && suits(it))
    }

    /// The system file's, if it has a form for `collective`; else NCCL's choice on a GPU system; else a plain textbook one.
    pub fn default_for(system: &System, collective: Collective) -> Result<Self> {
        let own = system.spec().algorithm.as_deref().map(Self::from_str).transpose();
        Ok(match own.map_err(|error| error.about(system.name()))? {
            Some(own) if own.collectives().contains(&collective) => own,
            _ if system.has_nccl_section() => Self::Nccl(None),
            _ if collective.is_point_to_point() => Self::Generic(algorithms::DIRECT),
            _ if collective.has_root() => Self::Generic(algorithms::TREE),
            _ => Self::Generic(algorithms::RING),
        })
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Generic(algorithm) => algorithm.name,
            Self::Custom(custom) => custom.name(),
            Self::Synthesized => synthesis::NAME,
            Self::Nccl(algorithm) => algorithm.map_or("nccl", collsim_collectives::nccl::Algorithm::name),
        }
    }

    pub fn summary(&self) -> &str {
        match self {
            Self::Generic(algorithm) => algorithm.summary,
            Self::Custom(_) => "A custom schedule",
            Self::Synthesized => "A greedy schedule made for the system's own links, faults included",
            Self::Nccl(algorithm) => {
                algorithm.map_or("What NCCL's tuner chooses", collsim_collectives::nccl::Algorithm::summary)
            }
        }
    }

    /// Those it has a form for.
    pub fn collectives(&self) -> &[Collective] {
        match self {
            Self::Generic(algorithm) => algorithm.collectives,
            Self::Custom(custom) => custom.collectives(),
            Self::Synthesized => synthesis::FORMS,
            Self::Nccl(algorithm) => {
                algorithm.map_or(Collective::ALL, collsim_collectives::nccl::Algorithm::collectives)
            }
        }
    }

    /// The collective of an algorithm that users bring, which need not be asked for.
    pub fn only_form(&self) -> Option<Collective> {
        self.collectives().first().copied().filter(|_| matches!(self, Self::Custom(_)))
    }

    /// Whether the root makes a difference to its `collective`.
    pub fn has_root(&self, collective: Collective) -> bool {
        collective.has_root() || matches!(self, Self::Generic(algorithm) if algorithm.is_rooted)
    }

    pub fn is_nccl(&self) -> bool {
        matches!(self, Self::Nccl(_))
    }

    /// Whether GPUs' kernels run it on `system`, so that it has a protocol.
    pub fn has_protocol(&self, system: &System) -> bool {
        self.is_nccl() || system.has_nccl_section()
    }

    /// Whether it finds its way by the machine and not by rank numbers, so that a placement only moves its root.
    pub fn follows_wiring(&self) -> bool {
        match self {
            Self::Generic(algorithm) => algorithm.follows_wiring,
            Self::Custom(_) | Self::Nccl(_) => false,
            Self::Synthesized => true,
        }
    }

    /// The `devices` of ranks 0, 1, …, in the order in which its schedule for `collective` numbers them.
    pub fn arrange(&self, collective: Collective, fabric: &Fabric, mut devices: Vec<Rank>) -> Vec<Rank> {
        match self {
            Self::Nccl(_) if collective != Collective::SendRecv => return node_by_node(fabric, &devices),
            _ if self.follows_wiring() => devices.sort_unstable(),
            _ => {}
        }
        devices
    }
}

impl FromStr for Algorithm {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let unknown = || unknown_name("algorithm", name, Self::all().map(|known| known.name().to_owned()));
        Self::all().find(|known| same_name(known.name(), name)).ok_or_else(unknown)
    }
}
