//! Rails: the ports of one number on all nodes, and where the network joins them.

use collsim_base::Rank;

use crate::fabric::{Fabric, Link, Rails, Topology};

/// Which of the parallel ways between two members a message takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Steering {
    /// Take the plane of the port nearest this place in a node. By default the receiver's, but where a spine joins the
    /// rails each end then uses its own port.
    pub rail: Option<Rank>,
    /// Leave by the port nearest this place instead, and change to `rail` in the network; see [`RailChange`].
    pub exit: Option<Rank>,
    /// Picks among several ports on one rank, and tells the connections of one pair apart.
    pub choice: u32,
    /// The ranks whose dead ports the message would have left and entered by. It is held to their
    /// [`Fabric::capacity`].
    pub lost: [Option<Rank>; 2],
}

/// Where the network can take a message from one port of its sender's node to another port of its receiver's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RailChange {
    /// In the first switch, which holds all ports of its nodes.
    AtLeaf,
    AtSpine,
    /// The rails are built apart.
    Never,
    /// The level is no switch, and is modelled as one copy of its topology for each port.
    NotModelled,
}

impl Fabric {
    /// Of the ports of `level`.
    pub(super) fn rail_change(&self, level: usize) -> RailChange {
        match self.tiers.get(level + 1).and_then(|above| above.level.rails) {
            Some(Rails::Optimised) => RailChange::AtSpine,
            Some(Rails::Only) => RailChange::Never,
            None if self.tiers[level].level.topology == Topology::Switch => RailChange::AtLeaf,
            None => RailChange::NotModelled,
        }
    }

    /// `None` unless a message between the two goes from a port of one node straight to a port of another.
    #[inline]
    pub fn rail_change_between(&self, ranks: [Rank; 2]) -> Option<RailChange> {
        self.outermost_between(ranks).filter(|&top| self.base_of(top) == 1).map(|_| self.rail_change(1))
    }

    /// Whether the port that serves `rank` between nodes works, or another on the same rank does.
    #[inline]
    pub fn has_live_port(&self, rank: Rank) -> bool {
        let is_live = |plane: u32| {
            let (group, member) = self.tiers[1].locate(rank);
            self.links_from(1, group, plane, member).any(|link| self.fault_factor(link).is_some())
        };
        !self.faults.has_dead_links
            || self.tiers[1].planes_beside(self.nearest_port(1, rank, 0)).into_iter().any(is_live)
    }

    /// Between the switch and the ports that `steering` names as lost. Other topologies give a port many links, and none here.
    pub(super) fn lost_links(&self, Steering { lost, choice, .. }: Steering) -> impl Iterator<Item = Link> {
        let [out, back] = lost.map(|rank| rank.map(|rank| self.upwards(1, rank, self.nearest_port(1, rank, choice))));
        out.into_iter().chain(back.map(Link::reversed)).filter(|_| self.tiers[1].level.topology == Topology::Switch)
    }
}
