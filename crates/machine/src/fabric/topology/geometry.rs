//! What a topology must say of itself.

use std::fmt::Debug;

use collsim_base::{Bandwidth, Time};

use crate::fabric::Level;

/// So many two-way links of one kind.
pub(crate) struct Cables {
    pub count: u64,
    pub bandwidth: Bandwidth,
    /// How many of the two ends of each are at members, and not at switches.
    pub member_ends: u8,
}

/// A link on one of several paths.
#[derive(Clone, Copy)]
pub(crate) struct Way {
    pub ends: [u32; 2],
    /// Paths that pass one end but may not change over there each have a copy of it.
    pub copies: [u32; 2],
}

impl Way {
    pub fn new(from: u32, to: u32) -> Self {
        Self { ends: [from, to], copies: [0, 0] }
    }
}

/// The first two are all that a topology needs. Without a [`Rule`], its paths are searched for.
pub(crate) trait Geometry: Debug + Send + Sync {
    /// The ends that `end` has a link to.
    fn neighbours(&self, end: u32) -> Vec<u32>;

    fn cables(&self, level: &Level) -> Vec<Cables>;

    fn switches(&self) -> u32 {
        0
    }

    /// The most cables at one switch.
    fn switch_ports(&self) -> u64 {
        0
    }

    /// The nominal bandwidth and the latency between two neighbours.
    fn link(&self, level: &Level, _from: u32, _to: u32) -> (Bandwidth, Time) {
        (level.bandwidth.least(), level.latency.least())
    }

    /// The one neighbour of a member that has no other, if paths lead on from there.
    fn home(&self, _member: u32) -> Option<u32> {
        None
    }

    fn rule(&self) -> Option<&dyn Rule> {
        None
    }

    /// The links of the paths from one end to another, if they need no search. None comes before one that leads to it.
    fn ways(&self, _level: &Level, _from: u32, _to: u32) -> Option<Vec<Way>> {
        None
    }

    /// Where lines do not close on themselves: for each dimension, the next member after each. Empty unless steps along
    /// two dimensions can be taken in either order.
    fn successors(&self) -> Vec<Vec<u32>> {
        Vec::new()
    }

    /// Every member sees the others as one of the first so many does.
    fn viewpoints(&self) -> u32 {
        u32::MAX
    }
}

/// What follows in closed form from a regular topology.
pub(crate) trait Rule {
    /// Calls `hop` for each link on the fixed route from one member to another, which is a shortest one.
    fn walk(&self, from: u32, to: u32, hop: &mut dyn FnMut(u32, u32));

    /// What can cross between the two halves of the members, in bytes a second.
    fn bisection(&self, level: &Level) -> f64;

    /// Whether some members have several shortest paths between them.
    fn has_choices(&self) -> bool {
        false
    }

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
}
