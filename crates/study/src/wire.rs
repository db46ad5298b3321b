//! Holding a level's wire equal across topologies.

use collsim_base::{Error, Result, unknown_name};
use collsim_machine::{Cost, LevelCost, System};

/// The bandwidth of all of a level's links together, for each of its members.
pub struct Budget {
    level: String,
    bytes_per_second: f64,
}

impl Budget {
    /// What `system` spends on `level`.
    pub fn of(system: &System, level: &str) -> Result<Self> {
        Ok(Self { level: level.into(), bytes_per_second: spent(system, level)?.1 })
    }

    /// A copy whose links there are as much wider or narrower as it takes to spend the same.
    pub fn spend(&self, system: &System) -> Result<System> {
        let (level, own) = spent(system, &self.level)?;
        match self.bytes_per_second / own {
            factor if (factor - 1.0).abs() < 1e-9 => Ok(system.clone()),
            factor => system.edit(|spec| {
                let rates = Cost::Level(level, LevelCost::Bandwidth);
                spec.scale(rates, factor);
                spec.note_change(&rates.key(system));
            }),
        }
    }

    /// The mean rate of the level's links.
    pub fn link_gb_s(&self, system: &System) -> Option<f64> {
        let census = system.fabric().census(spent(system, &self.level).ok()?.0);
        Some(census.wire / census.links as f64 / 1e9)
    }
}

/// The level's number, and its wire for each member.
fn spent(system: &System, name: &str) -> Result<(usize, f64)> {
    let (fabric, names) = (system.fabric(), system.fabric().tiers().iter().map(|tier| &tier.level.name));
    let level = names.clone().position(|known| known == name).ok_or_else(|| unknown_name("level", name, names))?;
    let each = fabric.census(level).wire / f64::from(fabric.ranks() / fabric.tiers()[level].member_ranks);
    if each > 0.0 { Ok((level, each)) } else { Err(Error::new(format!("`{name}` has no links, and so no wire"))) }
}
