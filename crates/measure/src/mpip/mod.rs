//! mpiP's report of the time that an application spent in MPI.

mod merge;
mod report;

use std::collections::BTreeMap;

use collsim_base::{Bytes, Micros};
pub use report::FORMAT;

/// Most figures have the three or four digits that mpiP prints, so sums agree only roughly.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    pub ranks: Option<u32>,
    /// By rank, as far as the report lists them.
    pub hosts: BTreeMap<u32, String>,
    /// By rank, as far as the report lists them. A concise report lists none.
    pub times: BTreeMap<u32, TaskTime>,
    /// Summed over all ranks.
    pub total: Option<TaskTime>,
    /// In the order of their first ids.
    pub sites: Vec<CallSite>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TaskTime {
    /// Includes `mpi`.
    pub application: Micros,
    pub mpi: Micros,
}

/// A place in the program that calls MPI.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CallSite {
    /// Several where ranks loaded the same code at different addresses.
    pub ids: Vec<u32>,
    /// Without `MPI_`, as in `Allreduce`.
    pub call: String,
    /// Innermost first: `file:line function`, or an address. Empty if the report does not list the site.
    pub stack: Vec<String>,
    /// Whether `time` is from the Aggregate Time table, which lists the top twenty, or from the site's statistics.
    pub in_aggregate_time: bool,
    /// Summed over all ranks, as are `calls` and `sent`.
    pub time: Option<Micros>,
    pub calls: Option<u64>,
    /// The size of the calls' arguments, not traffic on the wire.
    pub sent: Option<Bytes>,
    /// By rank, as far as the report lists them. A concise report lists none.
    pub ranks: BTreeMap<u32, RankCalls>,
    /// What a concise report gives in place of `ranks`.
    pub spread: Option<RankSpread>,
}

/// The calls that one rank made at one site. Times are those of single calls.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RankCalls {
    pub count: u64,
    pub mean: Micros,
    pub min: Micros,
    /// Of all the calls.
    pub sent: Bytes,
}

impl RankCalls {
    /// Of all the calls.
    pub fn time(&self) -> Micros {
        Micros(self.mean.0 * self.count as f64)
    }
}

/// How the ranks' total times at one site differ.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RankSpread {
    /// That called it.
    pub ranks: u32,
    pub max: Micros,
    pub mean: Micros,
    pub min: Micros,
    pub max_rank: u32,
    pub min_rank: u32,
}
