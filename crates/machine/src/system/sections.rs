//! The sections of a system file that hold the costs of devices, hosts and software.

use std::num::NonZeroU32;

use collsim_base::{Bandwidth, Bytes, Time};
use collsim_collectives::Algorithm;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What each rank pays. What is absent costs nothing.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Device {
    /// Once a collective.
    pub launch: Time,
    pub reduce_latency: Time,
    pub reduce_bandwidth: Option<Bandwidth>,
}

/// The process that queues the calls. What is absent costs nothing.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Host {
    /// The GPUs of one host, where the innermost level is an NVLink domain that spans several.
    pub gpus: Option<NonZeroU32>,
    /// By default one.
    pub gpus_per_process: Option<NonZeroU32>,
    /// Queuing one call on one GPU.
    pub call: Time,
    /// What each peer of an all-to-all adds to that.
    pub peer_call: Time,
    /// Noticing that the queue has run empty.
    pub sync: Time,
    /// What timing each iteration (`-I 1`) adds to it.
    pub event: Time,
}

/// Libraries such as MPI's change their default algorithm at some size.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LargeCalls {
    pub from: Bytes,
    #[schemars(with = "String")]
    pub algorithm: Algorithm,
}

/// What the software of one algorithm costs, beside the device's own costs. A rank's lanes share one processor, so each
/// pays for its messages as if all were sending.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Overheads {
    /// Once a collective.
    pub launch: Time,
    /// Before each message that a rank sends.
    pub message: Time,
    /// What the first `ramp_size` bytes that a rank sends in a step cost more, since libraries copy those through buffers.
    pub ramp: Time,
    pub ramp_size: Bytes,
    /// At which a rank gets the bytes of its messages ready.
    pub bandwidth: Option<Bandwidth>,
    /// A call of up to this size is left to the network's hardware, and pays none of these.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offload: Option<Bytes>,
}

impl Overheads {
    /// The table for algorithms that have none of their own.
    pub const OTHER: &str = "other";
}
