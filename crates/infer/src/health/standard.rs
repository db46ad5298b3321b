//! What counts as healthy.

use std::sync::Arc;

use collsim_machine::{Catalog, System};
use collsim_sim::Options;

/// What runs are held against.
pub struct Standard<'a> {
    /// Without one, every machine that a log's GPU comes in.
    pub system: Option<&'a System>,
    pub catalog: &'a Arc<Catalog>,
    pub options: &'a Options<'a>,
    pub tolerances: Tolerances,
}

/// The shares of bandwidth that may be missing. One that is not set follows the data's noise.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tolerances {
    /// Of what is expected.
    pub bandwidth: Option<f64>,
    /// Of the fleet's.
    pub host: Option<f64>,
    /// Of the neighbouring sizes'.
    pub dip: Option<f64>,
}
