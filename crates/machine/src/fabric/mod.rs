//! The machine's wiring: levels, ports, faults, and routes computed on demand.

mod bisection;
mod by_dimension;
mod census;
mod cuts;
mod cycle;
mod fault;
mod keys;
mod level;
mod link;
mod ports;
mod routing;
mod search;
mod tier;
mod topology;

pub use by_dimension::ByDimension;
pub use census::Census;
use collsim_base::{Error, Rank};
pub use cuts::Cut;
pub use fault::Fault;
pub use level::{Bridge, GraphLink, Level, Rails, Routing, squarest};
pub use link::{Link, Vertex};
pub use routing::{RailChange, Route, Router, Split, Steering};
pub use tier::Tier;
pub use topology::Topology;

const MAX_LEVELS: usize = 16;
const MAX_FAULTS: usize = 1000;

/// Levels and faults that have been checked against each other.
#[derive(Clone, Debug)]
pub struct Fabric {
    tiers: Vec<Tier>,
    faults: fault::Faults,
    /// Picks the hash of `ecmp`.
    pub seed: u64,
}

/// A fault in a description, and the dotted key (such as `level.1.ports`) that holds it.
#[derive(Debug)]
pub struct Invalid {
    pub key: String,
    pub error: Error,
}

impl Invalid {
    pub fn new(key: impl Into<String>, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { key: key.into(), error: Error::new(message).with_hint(hint) }
    }

    fn within(self, table: &str, index: usize) -> Self {
        Self { key: format!("{table}.{index}.{}", self.key), ..self }
    }
}

impl Fabric {
    pub fn new(levels: &[Level], faults: &[Fault]) -> Result<Self, Invalid> {
        if !(1..=MAX_LEVELS).contains(&levels.len()) {
            let message = format!("a system has 1 to {MAX_LEVELS} levels, not {}", levels.len());
            return Err(Invalid::new("level", message, "write one [[level]] for each, innermost first"));
        }
        if faults.len() > MAX_FAULTS {
            let message = format!("a system has at most {MAX_FAULTS} faults, not {}", faults.len());
            return Err(Invalid::new("fault", message, "to slow a whole level, lower its `efficiency`"));
        }
        let mut fabric = Self { tiers: Vec::new(), faults: Default::default(), seed: 0 };
        for (index, level) in levels.iter().enumerate() {
            let tier = Tier::new(level, &fabric.tiers).map_err(|invalid| invalid.within("level", index))?;
            fabric.tiers.push(tier);
        }
        (0..levels.len()).try_for_each(|level| fabric.check_radix(level).map_err(|it| it.within("level", level)))?;
        let checked = faults.iter().enumerate().map(|(i, it)| it.check(&fabric).map_err(|bad| bad.within("fault", i)));
        fabric.faults = checked.collect::<Result<_, _>>()?;
        Ok(fabric)
    }

    /// Innermost first.
    pub fn tiers(&self) -> &[Tier] {
        &self.tiers
    }

    pub fn ranks(&self) -> Rank {
        self.tiers.last().map_or(1, Tier::group_ranks)
    }

    /// The copies of the innermost level or, where there is no other, its members.
    pub fn nodes(&self) -> u32 {
        self.ranks() / self.tiers.get(1).map_or(1, |above| above.member_ranks)
    }

    pub fn has_faults(&self) -> bool {
        !self.faults.listed.is_empty()
    }
}
