//! What carries messages under the lanes.

use crate::journal::Journal;
use crate::queue::{Agenda, Due};
use crate::{ConnectionId, Program, Record};

/// A network's own number for a connection. The event loop keeps it beside the connection's state.
pub(crate) type Handle = u32;

/// It is given one message of a connection at a time, and says when that has left. The message arrives one latency later.
/// It sees each route's resources in order, and keeps time by events of its own in the agenda.
pub(crate) trait Network: Sized {
    /// All of its state, with times counted from an instant.
    type Snapshot;

    /// And the handle of each connection.
    fn new(program: &Program, record: Record) -> (Self, Vec<Handle>);

    /// Whether messages leave the connection in no time.
    fn is_instant(&self, handle: Handle) -> bool;

    fn send(&mut self, message: Message, agenda: &mut Agenda, journal: Option<&mut Journal>);

    /// Handles one of its own events.
    fn wake(&mut self, event: Due, agenda: &Agenda);

    /// After [`Network::wake`], one more connection whose message has left.
    fn next_sent(&mut self, now: u64) -> Option<ConnectionId>;

    /// Once an instant, after all of its events.
    fn settle(&mut self, agenda: &mut Agenda, journal: Option<&mut Journal>);

    /// Its work so far, in messages that would take as long to simulate.
    fn effort(&self) -> u64;

    /// `None` if fast-forward cannot work on this network.
    fn snapshot(&self, now: u64) -> Option<Self::Snapshot>;

    fn is_as(&self, snapshot: &Self::Snapshot, now: u64) -> bool;

    /// Fetches into the cache what its `events` will read, and adds the connections whose messages leave by the `horizon`.
    fn warm_up_ends(&mut self, _events: &[Due], _horizon: u64, _ending: &mut Vec<ConnectionId>) {}

    /// The same for connections that are about to send.
    fn warm_up_starts(&mut self, _handles: impl Iterator<Item = Handle>) {}
}

#[derive(Clone, Copy)]
pub(crate) struct Message {
    pub connection: ConnectionId,
    pub handle: Handle,
    pub bytes: u64,
}
