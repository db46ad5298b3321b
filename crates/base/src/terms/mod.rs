//! The words of the field: collectives, protocols, data types and ways of timing a call.

mod collective;
mod elements;
mod fidelity;
mod gating;
mod matrix;
mod method;
mod nccl;
mod packets;

pub use collective::{Collective, MAX_RANKS, MAX_SIZE, Rank};
pub use elements::{Dtype, Op};
pub use fidelity::Fidelity;
pub use gating::{Gate, Gating, GatingColumns, Skew};
pub use matrix::Matrix;
pub use method::{Blocking, Method};
pub use nccl::{NcclAlgorithm, Protocol};
pub use packets::{Balancer, CongestionControl, PacketRules, WhenFull};
