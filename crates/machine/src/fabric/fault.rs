//! Slow and dead links, and slow and late ranks.

use collsim_base::{Rank, Time};
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One target, and what is wrong with it. Ranks and members count from 0.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    /// The target is this rank, with all its links.
    pub rank: Option<Rank>,
    /// The target is the link between these two ranks. With `level`, the numbers are members of that level, and its
    /// switches are numbered after them.
    pub link: Option<[Rank; 2]>,
    /// The name of the level that `member`, `link` or `random` refers to.
    pub level: Option<String>,
    /// With `level` and `link`, which copy of the level has the link. By default it is the first.
    pub group: Option<u32>,
    /// With `level`, the target is this member's links on that level, such as all NICs of a node.
    pub member: Option<u32>,
    /// With `member` or `link`, only this port is affected, such as one NIC.
    pub port: Option<u32>,
    /// The seed draws the targets. With `level`, it draws links of that level, or whole members of it in place of
    /// ranks.
    pub random: Option<Population>,
    /// With `random`, the share of all candidates that is drawn, rounded to a whole number of them.
    pub share: Option<f64>,
    /// With `random`, the number that is drawn.
    pub count: Option<u32>,
    /// The target's links run at this share of their rate.
    pub bandwidth_factor: Option<f64>,
    /// The target is dead. Routes go round it, and a dead rank is left out of the job.
    pub down: Option<bool>,
    /// The rank starts each call late by this time.
    pub delay: Option<Time>,
    /// The rank's compute kernels run at this share of their rate.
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
