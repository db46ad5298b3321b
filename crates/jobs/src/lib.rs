//! Whole jobs on the simulator, and where their time goes.

pub mod decode;
pub mod nccl_tests;
pub mod replay;
pub mod training;
