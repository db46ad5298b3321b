use std::sync::Arc;

use crate::{Bytes, Time};

/// One bar of a timeline, named as in the Chrome trace format.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Slice {
    /// Such as `rank 3`.
    pub process: Arc<str>,
    /// One of its lanes, connections or streams.
    pub thread: Arc<str>,
    pub name: Arc<str>,
    pub category: Arc<str>,
    pub start: Time,
    pub end: Time,
    pub bytes: Option<Bytes>,
}

/// A curve on a timeline.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counter {
    pub process: String,
    pub name: &'static str,
    pub values: Vec<(Time, u64)>,
}
