//! The numbers by which a graph's parts refer to each other.

/// These three index the lists of a [`Graph`](super::Graph).
pub type KernelId = u32;

pub type CallId = u32;

pub type CommunicatorId = u32;

/// Counts signals from one stream of a rank to one other.
pub type EventId = u32;

/// A kind of work; an index into [`Graph::labels`](super::Graph::labels).
pub type Label = u32;
