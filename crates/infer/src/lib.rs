//! What measurements say of a machine: which one it is, what its costs are, and whether it is healthy.

pub mod assume;
pub mod calibrate;
pub mod health;
