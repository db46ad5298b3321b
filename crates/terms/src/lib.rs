//! The words that all crates share (collectives, protocols, data types), source text, and the error type.

mod collective;
mod dtype;
mod error;
mod fidelity;
mod hash;
mod matrix;
mod method;
mod names;
mod nccl_algorithm;
mod op;
mod protocol;
mod source;

pub use collective::Collective;
pub use dtype::Dtype;
pub use error::{Error, ErrorKind, Place, Result};
pub use fidelity::Fidelity;
pub use hash::scrambled;
pub use matrix::Matrix;
pub use method::{Blocking, Method};
pub use names::{listed_or_all, same_name, unknown_name};
pub use nccl_algorithm::NcclAlgorithm;
pub use op::Op;
pub use protocol::Protocol;
pub use source::{Source, printable};

#[doc(hidden)]
pub use {schemars, serde};

/// A participant in a collective, counted from 0.
pub type Rank = u32;

/// The most ranks that a system or a measurement may have.
pub const MAX_RANKS: Rank = 1 << 24;
/// The largest buffer of a call.
pub const MAX_SIZE: collsim_units::Bytes = collsim_units::Bytes(1 << 50);
