//! Slow and dead links, and slow and late ranks.

use collsim_base::{Rank, Time};
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A fault as a system file describes it: one target, and what is wrong with it.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    pub rank: Option<Rank>,
    /// Two ranks or, with `level`, two of its ends: members count first, then switches.
    pub link: Option<[Rank; 2]>,
    pub level: Option<String>,
    /// With `level` and `link`, which copy of the level; by default the first.
    pub group: Option<u32>,
    pub member: Option<u32>,
    pub port: Option<u32>,
    /// In place of a target: what the seed draws targets from, on `level` if that is given.
    pub random: Option<Population>,
    /// With `random`, how many of them.
    pub share: Option<f64>,
    pub count: Option<u32>,
    pub bandwidth_factor: Option<f64>,
    pub down: Option<bool>,
    pub delay: Option<Time>,
    /// The share of their rate at which a rank's kernels run.
    pub compute_factor: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Population {
    /// Single ranks or, with `level`, whole members of it.
    Ranks,
    Links,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Target {
    Rank(Rank),
    /// The lower first.
    Between(Rank, Rank),
    /// `member` counts through the whole system.
    Member {
        level: u32,
        member: u32,
        port: Option<u32>,
    },
    Link {
        level: u32,
        group: u32,
        ends: [u32; 2],
        port: Option<u32>,
    },
}

impl Target {
    pub fn rank(self) -> Option<Rank> {
        if let Self::Rank(rank) = self { Some(rank) } else { None }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct CheckedFault {
    pub target: Target,
    /// `None` if down.
    pub factor: Option<f64>,
    pub delay: Time,
    pub compute_factor: f64,
}

/// Checked faults, to be looked up by target.
#[derive(Clone, Debug, Default)]
pub(crate) struct Faults {
    pub listed: Vec<CheckedFault>,
    /// What all faults of a target leave of its bandwidth, and their delay.
    pub(super) effects: FxHashMap<Target, (Option<f64>, Time)>,
    pub(super) compute_factors: FxHashMap<Target, f64>,
    pub has_dead_links: bool,
}

impl FromIterator<CheckedFault> for Faults {
    fn from_iter<I: IntoIterator<Item = CheckedFault>>(faults: I) -> Self {
        let mut all = Self { listed: Vec::from_iter(faults), ..Self::default() };
        for fault in &all.listed {
            let (factor, delay) = all.effects.entry(fault.target).or_insert((Some(1.0), Time::ZERO));
            (*factor, *delay) = (factor.zip(fault.factor).map(|(a, b)| a * b), *delay + fault.delay);
            if fault.compute_factor != 1.0 {
                *all.compute_factors.entry(fault.target).or_insert(1.0) *= fault.compute_factor;
            }
            all.has_dead_links |= factor.is_none();
        }
        all
    }
}

/// The faults that a file lists, and those that the seed draws.
#[derive(Clone, Debug, Default)]
pub(crate) struct FaultPlan {
    pub(super) fixed: Vec<CheckedFault>,
    pub(super) random: Vec<RandomFault>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct RandomFault {
    pub(super) population: Population,
    pub(super) level: Option<u32>,
    pub(super) count: usize,
    /// What happens to each target, whichever that is.
    pub(super) effect: CheckedFault,
}
