//! Systems against measurements: how wrong a system is, the parameters that make it less so, and health verdicts.

pub mod health;
pub mod least_squares;
mod predict;
pub mod start;
mod summary;
pub mod training;

pub use predict::{Case, cases};
pub use summary::{Summary, error_pct};
