//! The words of the field: collectives, protocols, data types and ways of timing a call.

mod collective;
mod dtype;
mod fidelity;
mod matrix;
mod method;
mod nccl_algorithm;
mod op;
mod protocol;
mod rank;

pub use collective::{Collective, MAX_SIZE};
pub use dtype::Dtype;
pub use fidelity::Fidelity;
pub use matrix::Matrix;
pub use method::{Blocking, Method};
pub use nccl_algorithm::NcclAlgorithm;
pub use op::Op;
pub use protocol::Protocol;
pub use rank::{MAX_RANKS, Rank};
