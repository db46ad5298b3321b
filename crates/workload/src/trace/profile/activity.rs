//! What one rank's host and GPU did, and when.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::trace::profile::calls::ProfiledCall;
use crate::trace::recording::TraceCensus;

/// In microseconds, on the rank's clock.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct TimeSpan {
    pub start: f64,
    pub end: f64,
}

/// A call of the host to CUDA.
#[derive(Clone, Copy)]
pub(super) struct HostCall {
    pub span: TimeSpan,
    pub thread: u64,
    pub correlation: Option<u64>,
    pub effect: Effect,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    /// It may launch work.
    None,
    LaunchesGraph,
    /// A stream waits for an event.
    StreamWaits,
    /// The host waits for a stream or an event.
    HostWaits,
    HostWaitsForAll,
}

/// A kernel, a copy or a fill.
pub(super) struct DeviceOp {
    pub span: TimeSpan,
    pub stream: u32,
    pub correlation: Option<u64>,
    /// An index into the profile's names.
    pub name: usize,
    /// Whether that is the name of a library for communication, or of a collective.
    pub is_of_library: bool,
    /// Those that it runs.
    pub calls: Vec<ProfiledCall>,
    /// The host's call that queued it; if that is unknown, its own start.
    pub launch: TimeSpan,
    pub thread: u64,
    pub is_in_graph: bool,
}

impl DeviceOp {
    pub fn communicates(&self) -> bool {
        self.is_of_library || !self.calls.is_empty()
    }
}

/// An event on a thread of the host that says something of a call.
pub(super) struct Around {
    pub thread: u64,
    pub span: TimeSpan,
    pub call: ProfiledCall,
}

/// A `cuda_sync` event: the host's call `correlation` has `stream`, or else the host, wait for what `on_stream` had
/// queued at the call `recorded_at`.
pub(super) struct Sync {
    pub correlation: u64,
    pub stream: Option<u32>,
    pub on_stream: Option<u32>,
    pub recorded_at: Option<u64>,
}

#[derive(Default)]
pub(super) struct RankActivity {
    /// With their numbers.
    pub steps: Vec<(Option<u64>, TimeSpan)>,
    /// These two are in order of launch.
    pub host: Vec<HostCall>,
    pub device: Vec<DeviceOp>,
    pub names: IndexSet<String, FxBuildHasher>,
    /// The operators `record_param_comms`, and the annotations `nccl:*`.
    pub descriptions: Vec<Around>,
    pub annotations: Vec<Around>,
    /// The groups whose ranks an event has given.
    pub listed: FxHashSet<String>,
    pub syncs: Vec<Sync>,
    pub census: TraceCensus,
}
