//! The sections of a system file that hold the costs of devices, hosts and software.

use std::num::NonZeroU32;

use collsim_base::{Bandwidth, Bytes, Time};
use collsim_collectives::Algorithm;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What each rank pays. A key that is left out costs nothing.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Device {
    /// The time to start a collective, paid once for each call.
    pub launch: Time,
    /// The fixed time of adding a received message to the rank's own data.
    pub reduce_latency: Time,
    /// The rate at which a rank adds a received message to its own data.
    pub reduce_bandwidth: Option<Bandwidth>,
}

/// The CPU process that queues the calls. A key that is left out costs nothing.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Host {
    /// The GPUs of one host. Set it where the innermost level is an NVLink domain that spans several hosts.
    pub gpus: Option<NonZeroU32>,
    /// The GPUs that one process drives, one after the other. By default it is 1.
    pub gpus_per_process: Option<NonZeroU32>,
    /// The time to queue one call on one GPU.
    pub call: Time,
    /// What each peer of an all-to-all adds to `call`.
    pub peer_call: Time,
    /// The time until the host notices that the GPU has finished.
    pub sync: Time,
    /// What timing each iteration separately, as with nccl-tests' `-I 1`, adds to the iteration.
    pub event: Time,
}

/// Libraries such as MPI change their default algorithm at some size.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LargeCalls {
    /// The smallest size that counts as large.
    pub from: Bytes,
    /// The default algorithm for large calls.
    #[schemars(with = "String")]
    pub algorithm: Algorithm,
}

/// What the software of one algorithm costs, on top of the device's own costs. NCCL's algorithms have their costs under
/// `nccl` instead. Where a rank works on several messages at once, they share its one processor.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Overheads {
    /// A time that is paid once for each call.
    pub launch: Time,
    /// A time that is paid before each message that a rank sends.
    pub message: Time,
    /// Libraries copy small messages through buffers. A step pays this time for that if it sends at least `ramp_size`,
    /// and in proportion if it sends less.
    pub ramp: Time,
    /// The size from which a step pays all of `ramp`.
    pub ramp_size: Bytes,
    /// The rate at which a rank gets the bytes of its messages ready.
    pub bandwidth: Option<Bandwidth>,
    /// Calls of up to this size are left to the network's hardware, and pay none of these costs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offload: Option<Bytes>,
}

impl Overheads {
    /// The table for algorithms that have none of their own.
    pub const OTHER: &str = "other";
}
