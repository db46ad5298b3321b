//! What starts a job's lanes.

use collsim_base::Rank;
use collsim_collectives::schedule::Peer;
use collsim_engine::{ConnectionId, Port, PortId};

use super::{Lowering, Pipe};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Start {
    /// The run is this call and nothing else, so its lanes start with the run.
    AtOnce,
    /// The streams of a graph start and await them, so many `runs` in all. The lanes of `ungated` are always ready.
    ByStreams { runs: u32, ungated: Option<Rank> },
}

/// The connections on which an empty message starts a lane, and tells of its end.
#[derive(Clone, Copy)]
pub(crate) struct Gate {
    pub start: Option<ConnectionId>,
    pub end: ConnectionId,
}

impl Lowering<'_> {
    pub(super) fn gate(&mut self, end: fn(ConnectionId) -> Port) -> (PortId, ConnectionId) {
        let connection = self.builder.connection();
        self.lowered.pipes.push(Pipe::new(u32::MAX, 0, Peer::from(0)));
        self.ports.push(end(connection));
        (self.ports.len() as PortId - 1, connection)
    }
}
