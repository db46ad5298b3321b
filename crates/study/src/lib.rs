//! Studies: crossing axes, running their points, and finding the winners.
//!
//! A [`Study`] numbers its points. Running them appends their rows to a journal, and every file that users read is
//! made from the journals alone, so that neither threads, kills nor shards can change it.

mod axis;
mod contest;
mod curves;
mod design;
mod failures;
mod file;
pub mod folder;
mod goal;
mod journal;
mod keys;
mod outcome;
mod plan_changes;
mod point;
mod queues;
mod range;
mod report;
mod results;
mod shard;
mod sheet;
mod slurm;
mod study;
mod sweep;
mod tuner;
mod wire;

pub use curves::curves;
pub use design::{DesignChoice, Evaluation};
pub use file::Resolver;
pub use keys::schema;
pub use outcome::{Packer, StudyRow};
pub use queues::queue_charts;
pub use results::{Results, StudySummary};
pub use shard::Shard;
pub use sheet::Sheet;
pub use slurm::Submission;
pub use study::Study;
pub use sweep::{Sweep, in_memory};
