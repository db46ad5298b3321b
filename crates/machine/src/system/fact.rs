//! Facts about a machine that files seldom state, and that a calibration therefore infers.

use collsim_base::Bytes;
use collsim_collectives::nccl::{Cpu, NcclVersion, NicPath, Shift};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Fact {
    Version(NcclVersion),
    Cpu(Cpu),
    NicPath(NicPath),
    /// That the tuner is told of, in microseconds.
    NicLatency(f32),
    NvlsChannels(u8),
    Ll128(bool),
    AllPairsGpus(u32),
    Shift(Shift),
    /// A factor on the rate of the links inside a node.
    NodeRate(f64),
    /// The same for the NICs.
    NicRate(f64),
    /// A factor on their number.
    Nics(f64),
    SendChunk(Bytes),
    /// Of LL, as is the next.
    EagerSize(Bytes),
    RampSize(Bytes),
    /// Of the links between nodes.
    NetworkFlit(Bytes),
    /// Of all links.
    Flit(Bytes),
    /// Of the algorithm that stands for the library's own choice.
    Offload(Bytes),
    /// From this size on, the library's own choice is `bucket`: rings over all of a rank's links.
    LargeCalls(Bytes),
    OneShotBelow(Bytes),
}

impl Fact {
    /// Whether it changes the links.
    pub fn is_of_hardware(&self) -> bool {
        matches!(self, Self::NodeRate(_) | Self::NicRate(_) | Self::Nics(_))
    }
}
