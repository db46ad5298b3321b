//! Designs: studies that search for the best machine under budgets.
//!
//! Each point of such a study is one choice on every axis. Its rows are the evaluations of a search through the
//! ranges, so that journals, shards and Slurm serve it as they serve any study.

mod brief;
mod evaluation;
mod report;
mod search;
mod verdict;
mod words;

pub use evaluation::Evaluation;
pub(crate) use search::rows;
pub use verdict::DesignChoice;
