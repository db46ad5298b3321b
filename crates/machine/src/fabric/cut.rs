//! Boundaries that traffic must cross.

use collsim_base::Rank;

use crate::fabric::Link;

/// So many ranks of a job, and the most that can cross the boundary around them one way.
#[derive(Clone, Debug, Default)]
pub struct Cut {
    pub ranks: Rank,
    pub bytes_per_second: f64,
    /// Those that leave, whether or not they work.
    pub links: Vec<Link>,
}

#[derive(Debug, Default)]
pub struct Bottlenecks {
    pub cuts: Vec<Cut>,
    /// Ways of dividing a job: into how many parts, and the most that all of those can send.
    pub partitions: Vec<(u32, f64)>,
}
