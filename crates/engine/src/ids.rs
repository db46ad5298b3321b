//! The numbers of a program's parts.

pub type LaneId = u32;
pub type ConnectionId = u32;
pub type ResourceId = u32;
pub type SpreadId = u32;
pub type BarrierId = u32;

/// Stands for an absent id, where `Option` would widen a hot array.
pub(crate) const NONE: u32 = u32::MAX;
