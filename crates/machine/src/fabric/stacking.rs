//! Putting a level around those inside it.

use std::sync::Arc;

use collsim_base::MAX_RANKS;

use crate::fabric::tier::{Ports, Tier};
use crate::fabric::{Invalid, Level, keys, topology};

const MAX_DIMENSIONS: usize = 24;

impl Tier {
    pub(crate) fn new(level: &Level, inner: &[Tier]) -> Result<Self, Invalid> {
        if inner.iter().any(|tier| tier.level.name == level.name) {
            let message = format!("two levels are called `{}`", level.name);
            return Err(Invalid::new("name", message, "give each level its own name"));
        }
        let member_ranks = inner.last().map_or(1, Tier::group_ranks);
        let members = level.shape.iter().fold(1u32, |all, &side| all.saturating_mul(side));
        if members == 0 || !(1..=MAX_DIMENSIONS).contains(&level.shape.len()) {
            let message = format!("a shape is 1 to {MAX_DIMENSIONS} numbers, each at least 1");
            return Err(Invalid::new("shape", message, "write it like shape = [4, 4]"));
        }
        if members.saturating_mul(member_ranks) > MAX_RANKS {
            let message = format!("the system has more than the limit of {MAX_RANKS} ranks");
            return Err(Invalid::new("shape", message, "reduce the shape or the node count"));
        }
        keys::check(level, inner.is_empty())?;
        let dimensions = if level.topology.is_grid() { level.shape.clone() } else { vec![members] };
        let (ports, geometry) = (Ports::new(level, inner)?, topology::of(level, members)?);
        Ok(Self { level: level.clone(), members, member_ranks, dimensions, ports, geometry, web: Arc::default() })
    }
}
