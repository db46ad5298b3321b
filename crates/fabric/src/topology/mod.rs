//! The geometry of each topology, a file each. To add one, write its file and give it a line below.
//!
//! A topology joins the members of one group. The ends of its links are numbered members first, then switches.

mod full;
mod graph;
mod grid;
mod switch;

use std::fmt::Debug;
use std::sync::Arc;

use collsim_terms::read_by_name;
use strum::{Display, EnumMessage, IntoStaticStr, VariantArray};

use crate::{Invalid, Level};
pub(crate) use graph::Graph;
pub(crate) use grid::axes;

macro_rules! topologies {
    (|$level:ident, $members:ident| $($name:ident => $geometry:expr,)+) => {
        /// How the members of one level are linked.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumMessage, IntoStaticStr, VariantArray)]
        #[strum(serialize_all = "snake_case")]
        #[non_exhaustive]
        pub enum Topology { $($name,)+ }

        pub(crate) fn of($level: &Level, $members: u32) -> Result<Arc<dyn Geometry>, Invalid> {
            Ok(match $level.topology { $(Topology::$name => Arc::new($geometry),)+ })
        }
    };
}

topologies! { |level, members|
    Ring => grid::Grid { widths: vec![members], wraps: true },
    Mesh => grid::Grid { widths: level.shape.clone(), wraps: false },
    Torus => grid::Grid { widths: level.shape.clone(), wraps: true },
    Switch => switch::Switch { members },
    Full => full::Full { members },
    Graph => Graph::new(level, members)?,
}

read_by_name!(Topology as "topology");

impl Topology {
    /// Whether the dimensions of the level's shape matter, and not only their product.
    pub fn is_grid(self) -> bool {
        matches!(self, Self::Mesh | Self::Torus)
    }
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
