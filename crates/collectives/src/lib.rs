//! Collective algorithms, as schedules of sends, receives and additions. Nothing here knows a fabric or runs a clock.

mod algorithm;
pub mod fused;
pub mod msccl;
pub mod nccl;
pub mod schedule;

pub use algorithm::Algorithm;
