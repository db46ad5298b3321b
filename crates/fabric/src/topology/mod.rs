//! The geometry of each topology, a file each. To add one, write its file and name it in [`of`].
//!
//! A topology joins the members of one group. The ends of its links are numbered members first, then switches.

mod full;
mod graph;
mod grid;
mod switch;

use std::fmt::Debug;
use std::sync::Arc;

use collsim_terms::Topology;

use crate::{Invalid, Level};
pub(crate) use graph::Graph;
pub(crate) use grid::axes;

pub(crate) fn of(level: &Level, members: u32) -> Result<Arc<dyn Geometry>, Invalid> {
    Ok(match level.topology {
        Topology::Ring => Arc::new(grid::Grid { widths: vec![members], wraps: true }),
        Topology::Mesh => Arc::new(grid::Grid { widths: level.shape.clone(), wraps: false }),
        Topology::Torus => Arc::new(grid::Grid { widths: level.shape.clone(), wraps: true }),
        Topology::Switch => Arc::new(switch::Switch { members }),
        Topology::Full => Arc::new(full::Full { members }),
        Topology::Graph => Arc::new(Graph::new(level, members)?),
    })
}

pub(crate) trait Geometry: Debug + Send + Sync {
    /// The ends that `end` has a link to.
    fn neighbours(&self, end: u32) -> Vec<u32>;

    /// Calls `hop` for each link on the way from one member to another.
    fn walk(&self, from: u32, to: u32, hop: &mut dyn FnMut(u32, u32));

    /// How many links leave members.
    fn exits(&self) -> u64;

    /// The links between two different members.
    fn distance(&self, from: u32, to: u32) -> u32 {
        let mut links = 0;
        self.walk(from, to, &mut |_, _| links += 1);
        links
    }

    /// A member that is as far as any from `from`.
    fn opposite(&self, from: u32) -> u32 {
        u32::from(from == 0)
    }

    fn switches(&self) -> u32 {
        0
    }

    /// Whether halving a dimension cuts only links near the two faces, which makes a lower bound.
    fn has_narrow_halves(&self) -> bool {
        false
    }

    /// The list of links, if it is one. Routes on a list are searched for, not walked.
    fn as_graph(&self) -> Option<&Graph> {
        None
    }
}
