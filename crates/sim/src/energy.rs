//! What a run asks of the network: bytes on each level, and the energy for them.

use collsim_base::Time;
use collsim_machine::{Fabric, Link};
use indexmap::IndexMap;
use serde::Serialize;

/// As the columns of any row.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct NetworkUse {
    pub energy_j: Option<f64>,
    /// By the level's name. A byte counts once for each link that it crosses. Tables leave this out.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub level_bytes: IndexMap<String, u64>,
}

impl NetworkUse {
    pub fn of(fabric: &Fabric, bytes: &LevelBytes, time: Time) -> Self {
        let of_levels = bytes.0.iter().map(|bytes| bytes.round() as u64).chain(std::iter::repeat(0));
        let names = fabric.tiers().iter().map(|tier| tier.level.name.clone());
        Self { energy_j: fabric.joules(&bytes.0, time), level_bytes: names.zip(of_levels).collect() }
    }
}

/// What has crossed the links of each level, innermost first.
#[derive(Clone, Debug, Default)]
pub struct LevelBytes(Vec<f64>);

impl LevelBytes {
    /// The inside of a switch is no link.
    pub(crate) fn add(&mut self, link: Link, bytes: f64) {
        if link.from != link.to {
            self.add_to(link.level as usize, bytes);
        }
    }

    pub(crate) fn add_scaled(&mut self, other: &Self, factor: f64) {
        other.0.iter().enumerate().for_each(|(level, bytes)| self.add_to(level, factor * bytes));
    }

    pub(crate) fn scaled(&self, factor: f64) -> Self {
        Self(self.0.iter().map(|bytes| factor * bytes).collect())
    }

    fn add_to(&mut self, level: usize, bytes: f64) {
        if self.0.len() <= level {
            self.0.resize(level + 1, 0.0);
        }
        self.0[level] += bytes;
    }
}

impl FromIterator<(Link, f64)> for LevelBytes {
    fn from_iter<I: IntoIterator<Item = (Link, f64)>>(loads: I) -> Self {
        let mut all = Self::default();
        loads.into_iter().for_each(|(link, bytes)| all.add(link, bytes));
        all
    }
}
