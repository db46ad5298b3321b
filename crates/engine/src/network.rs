//! What carries messages under the lanes.

use crate::journal::{Journal, Mark, ORIGIN};
use crate::queue::{Event, EventQueue};
use crate::{ConnectionId, PacketLog};

/// A network's own number for a connection. The event loop keeps it beside the connection's state.
pub(crate) type Handle = u32;

/// It is given one message of a connection at a time, and says when that has left. The message arrives one latency later,
/// unless the network says when. It keeps time by events of its own in the queue.
pub(crate) trait Network: Sized {
    /// All of its state, with times counted from an instant.
    type Snapshot;

    /// Whether messages leave the connection in no time.
    fn is_instant(&self, handle: Handle) -> bool;

    /// Whether it also says when each message arrives, by [`EventKind::Land`](crate::queue::EventKind::Land).
    fn tells_arrivals(&self, _handle: Handle) -> bool {
        false
    }

    fn send(&mut self, message: Message, queue: &mut EventQueue, journal: Option<&mut Journal>);

    /// Handles one of its own events.
    fn wake(&mut self, event: Event, queue: &EventQueue);

    /// After [`Network::wake`], one more connection whose message has left.
    fn next_sent(&mut self, now: u64) -> Option<ConnectionId>;

    /// Once an instant, after all of its events.
    fn settle(&mut self, queue: &mut EventQueue, journal: Option<&mut Journal>);

    /// Records for how long the message that lands `now` has waited in queues.
    fn note_landing(&self, _handle: Handle, _now: u64, _journal: &mut Journal) -> Mark {
        ORIGIN
    }

    /// Of the run, if it knows that better than a count of messages does.
    fn share_done(&self) -> Option<f64> {
        None
    }

    fn into_log(self) -> Option<PacketLog> {
        None
    }

    /// Its work so far, in messages that would take as long to simulate.
    fn effort(&self) -> u64;

    /// `None` if fast-forward cannot work on this network.
    fn snapshot(&self, now: u64) -> Option<Self::Snapshot>;

    fn is_as(&self, snapshot: &Self::Snapshot, now: u64) -> bool;

    /// Fetches into the cache what its `events` will read, and adds the connections whose messages leave by the `horizon`.
    fn warm_up_ends(&mut self, _events: &[Event], _horizon: u64, _ending: &mut Vec<ConnectionId>) {}

    /// The same for connections that are about to send.
    fn warm_up_starts(&mut self, _handles: impl Iterator<Item = Handle>) {}
}

#[derive(Clone, Copy)]
pub(crate) struct Message {
    pub connection: ConnectionId,
    pub handle: Handle,
    pub bytes: u64,
}
