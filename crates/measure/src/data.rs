//! What a file can hold.

use collsim_base::{Micros, Time};
use xxhash_rust::xxh3::xxh3_64;

use crate::astra::Dimension;
use crate::manifest::Manifest;
use crate::mpip::Profile;
use crate::node::NodeTopology;
use crate::runs::TrainingRun;
use crate::timings::Timings;
use crate::training::{RankMemory, RankTrace, StepTime};

/// What a file holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Data {
    Timings(Timings),
    Manifest(Manifest),
    Node(NodeTopology),
    Network(Vec<Dimension>),
    Profile(Profile),
    StepTrace(Vec<RankTrace>),
    PeakMemory(Vec<RankMemory>),
    StepTimes(Vec<StepTime>),
    Runs(Vec<TrainingRun>),
}

impl Data {
    /// Tells the same measurements from others, whatever file holds them. Calibrations store it, so it must not change.
    pub fn digest(&self) -> String {
        let times: Vec<Micros> = match self {
            Self::Timings(timings) => timings.rows().map(|row| row.time).collect(),
            Self::StepTrace(rows) => rows.iter().map(|row| row.computing).collect(),
            Self::StepTimes(rows) => rows.iter().map(|row| row.time).collect(),
            Self::Runs(rows) => rows.iter().filter_map(|row| row.step_us).collect(),
            _ => Vec::new(),
        };
        let hashes = times.into_iter().map(|time| xxh3_64(&Time::from_us(time.0).ps().to_le_bytes()));
        format!("{:016x}", hashes.fold(0, u64::wrapping_add))
    }
}
