//! What picks among equal routes.

use collsim_base::Rank;

/// Which of the parallel ways between two members a message takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Steering {
    /// Take the plane of the port nearest this place in a node. By default the receiver's, but where a spine joins the
    /// rails each end then uses its own port.
    pub rail: Option<Rank>,
    /// Leave by the port nearest this place instead, and change to `rail` in the network; see
    /// [`RailChange`](super::RailChange).
    pub exit: Option<Rank>,
    /// Picks among several ports on one rank, and tells the connections of one pair apart.
    pub choice: u32,
    /// The ranks whose dead ports the message would have left and entered by. It is held to their
    /// [`Fabric::capacity`](crate::Fabric::capacity).
    pub lost: [Option<Rank>; 2],
}
