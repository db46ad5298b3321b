//! Readers of logs, tables, manifests and profiles.
//!
//! [`read`] recognises a text by its content and gives typed data. Nothing here opens a file or simulates.

mod astra;
mod chatter;
mod crash;
mod input;
mod launcher;
mod limits;
mod manifest;
mod matrix;
mod mpip;
pub mod nccl_tests;
mod node;
mod notes;
mod osu;
mod plain_table;
mod runs;
mod sip_table;
mod table;
mod timings;
mod training;

pub use astra::{Dimension, is_astra_network};
pub use chatter::is_chatter;
use collsim_base::{Collective, Error, Micros, Result, Source, Time};
use input::{Format, Input};
pub use manifest::{Manifest, NumberedCommand};
pub use matrix::matrix;
pub use mpip::{CallSite, Profile, RankCalls, Spread, TaskTime};
pub use node::nvidia_smi::MOST_NVLINKS;
pub use node::{Distance, GpuPair, Interconnect, LinkKind, Nic, NodeTopology};
pub use runs::TrainingRun;
pub use timings::{Failure, Library, Measurement, RanksByHost, Run, Timings, Version, WrongResults};
pub use training::{RankMemory, RankTrace, StepTime};
use xxhash_rust::xxh3::xxh3_64;

/// The first format that recognises a text reads it.
const FORMATS: &[Format] = &[
    astra::FORMAT,
    nccl_tests::json::FORMAT,
    nccl_tests::report::FORMAT,
    nccl_tests::log::FORMAT,
    osu::FORMAT,
    mpip::FORMAT,
    node::nccl_xml::FORMAT,
    node::nvidia_smi::FORMAT,
    manifest::FORMAT,
    runs::FORMAT,
    training::STEP_TRACE,
    training::PEAK_MEMORY,
    training::STEP_TIMES,
    sip_table::FORMAT,
    plain_table::FORMAT,
    crash::FORMAT,
];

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

#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub data: Data,
    /// Every inference made and every row left out, as `file:line: cause`.
    pub notes: Vec<String>,
}

/// What the user knows and a file may not say. What a file does say is never overridden.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hints {
    /// `--collective`
    pub collective: Option<Collective>,
    /// `--ranks`
    pub ranks: Option<u32>,
    /// `--nodes`
    pub nodes: Option<u32>,
    /// `--column NAME=HEADER`: the column headed `HEADER` is read as if it were headed `NAME`.
    pub columns: Vec<(String, String)>,
    /// For a table that is silent where the options are too.
    pub system: Option<Whole>,
}

/// The usual call on all of a system.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Whole {
    pub collective: Collective,
    pub ranks: u32,
    pub nodes: u32,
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

/// Reads `source` in whichever format it is in.
pub fn read(source: &Source, hints: &Hints) -> Result<Reading> {
    let input = Input::new(source, hints);
    if input.text.trim().is_empty() {
        return Err(Error::new(format!("{} is empty", source.name)));
    }
    if let Some(line) = input.too_long_line() {
        return Err(Error::too_large(format!("line {line} of {} is longer than {}", source.name, limits::LINE)));
    }
    let format =
        FORMATS.iter().find(|format| (format.recognises)(&input)).ok_or_else(|| unrecognised(source, &input))?;
    let data = (format.read)(&input)?;
    input.note_idle_hints(&data);
    Ok(Reading { data, notes: input.notes() })
}

/// Whether `source` is in a format that [`read`] knows, however damaged it is.
pub fn recognises(source: &Source, hints: &Hints) -> bool {
    let input = Input::new(source, hints);
    input.too_long_line().is_none() && FORMATS.iter().any(|format| (format.recognises)(&input))
}

/// The crash that `source` shows, even if [`read`] refuses the rest of it.
pub fn crash_in(source: &Source) -> Option<Data> {
    let hints = Hints::default();
    let input = Input::new(source, &hints);
    let failure = input.too_long_line().is_none().then(|| crash::beyond_doubt(&input))??;
    Some(Data::Timings(Timings { runs: vec![Run { line: failure.line, failure: Some(failure), ..Run::default() }] }))
}

fn unrecognised(source: &Source, input: &Input) -> Error {
    if let Some(offset) = source.text.find(char::REPLACEMENT_CHARACTER) {
        let message = format!("{} is not UTF-8 text, and is in no format that collsim reads", source.name);
        return Error::new(message).with_hint("save it as UTF-8, or write µs as us").at(source.line_at(offset));
    }
    if let Some(error) = plain_table::near_miss(input) {
        return error;
    }
    let names: Vec<_> = FORMATS.iter().map(|format| format.name).collect();
    Error::new(format!("{} is in no format that collsim reads", source.name)).with_hint(format!(
        "for a table of your own, name its columns, as in `--column size_bytes=Length --column time_ms=Latency`. \
         Formats: {}",
        names.join(", ")
    ))
}
