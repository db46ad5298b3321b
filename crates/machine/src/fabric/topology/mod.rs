//! The geometry of each topology, a file each. To add one, write its file, name it in [`Topology`] and give it a
//! line below.
//!
//! A topology joins the members of one group. The ends of its links are numbered members first, then switches.

mod dragonfly;
mod full;
mod geometry;
mod graph;
mod grid;
mod switch;
mod twisted;

use std::sync::Arc;

pub(crate) use geometry::{Geometry, Way};
pub(crate) use grid::axes;

use crate::fabric::level::Topology;
use crate::fabric::{Invalid, Level};

pub(crate) fn of(level: &Level, members: u32) -> Result<Arc<dyn Geometry>, Invalid> {
    Ok(match level.topology {
        Topology::Ring => Arc::new(grid::Grid { widths: vec![members], wraps: true }),
        Topology::Mesh => Arc::new(grid::Grid { widths: level.shape.clone(), wraps: false }),
        Topology::Torus => twisted::torus(level)?,
        Topology::Switch => Arc::new(switch::Star { members }),
        Topology::Full => Arc::new(full::Full { members }),
        Topology::Dragonfly => Arc::new(dragonfly::Dragonfly::new(level)?),
        Topology::Graph => Arc::new(graph::ListedLinks::new(level, members)?),
    })
}
