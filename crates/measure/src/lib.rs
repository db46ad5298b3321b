//! Readers of logs, tables, manifests and profiles.
//!
//! [`read`] recognises a text by its content and gives typed data. Nothing here opens a file or simulates.

mod astra;
mod chatter;
mod crash;
mod hints;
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
use collsim_base::{Assumption, Error, Micros, OptionName, Result, Source, Time};
pub use hints::{Hints, WholeSystem};
use input::{DataFormat, DataInput};
pub use manifest::{Manifest, NumberedCommand};
pub use matrix::matrix;
pub use mpip::{CallSite, Profile, RankCalls, RankSpread, TaskTime};
pub use node::nvidia_smi::MOST_NVLINKS;
pub use node::{Distance, GpuPair, Interconnect, LinkKind, Nic, NodeTopology};
pub use osu::mpi_size_is_per_rank;
pub use runs::TrainingRun;
pub use timings::{Failure, Library, LoggedVersion, Measurement, RanksByHost, Run, Startup, Timings, WrongResults};
pub use training::{RankMemory, RankTrace, StepTime};
use xxhash_rust::xxh3::xxh3_64;

macro_rules! formats {
    ($($format:expr => $kind:ident,)+) => {
        &[$(DataFormat {
            name: $format.name,
            recognises: $format.recognises,
            read: |input| ($format.read)(input).map(Data::$kind),
        }),+]
    };
}

/// The first format that recognises a text reads it.
const FORMATS: &[DataFormat<Data>] = formats![
    astra::FORMAT => Network,
    nccl_tests::json::FORMAT => Timings,
    nccl_tests::report::FORMAT => Timings,
    nccl_tests::log::FORMAT => Timings,
    osu::FORMAT => Timings,
    mpip::FORMAT => Profile,
    node::nccl_xml::FORMAT => Node,
    node::nvidia_smi::FORMAT => Node,
    manifest::FORMAT => Manifest,
    runs::FORMAT => Runs,
    training::STEP_TRACE => StepTrace,
    training::PEAK_MEMORY => PeakMemory,
    training::STEP_TIMES => StepTimes,
    sip_table::FORMAT => Timings,
    plain_table::FORMAT => Timings,
    nccl_tests::log::BARE_ROWS => Timings,
    crash::FORMAT => Timings,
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

#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub data: Data,
    /// Every doubt and every row left out, as `file:line: cause`.
    pub notes: Vec<String>,
    /// What the file does not say, and is filled in.
    pub assumptions: Vec<Assumption>,
}

/// Reads `source` in whichever format it is in.
pub fn read(source: &Source, hints: &Hints) -> Result<Reading> {
    let input = DataInput::new(source, hints);
    if input.text.trim().is_empty() {
        return Err(Error::new(format!("{} is empty", source.name)));
    }
    if let Some(line) = input.too_long_line() {
        return Err(Error::too_large(format!("line {line} of {} is longer than {}", source.name, limits::LINE)));
    }
    let format = format_of(&input).ok_or_else(|| unrecognised(source, &input))?;
    let data = (format.read)(&input)?;
    note_idle_hints(&input, &data);
    Ok(Reading { data, notes: input.notes(), assumptions: input.assumptions() })
}

/// Whether `source` is in a format that [`read`] knows, however damaged it is.
pub fn recognises(source: &Source, hints: &Hints) -> bool {
    let input = DataInput::new(source, hints);
    input.too_long_line().is_none() && format_of(&input).is_some()
}

fn format_of(input: &DataInput) -> Option<&'static DataFormat<Data>> {
    // A calibrated system holds a table of its rows, and is often written beside the logs.
    let is_system = input.lines().any(|(_, line)| line == "[calibration]");
    FORMATS.iter().find(|format| !is_system && (format.recognises)(input))
}

/// The crash that `source` shows, even if [`read`] refuses the rest of it.
pub fn crash_in(source: &Source) -> Option<Data> {
    let hints = Hints::default();
    let input = DataInput::new(source, &hints);
    let failure = input.too_long_line().is_none().then(|| crash::beyond_doubt(&input))??;
    Some(Data::Timings(Timings { runs: vec![Run { line: failure.line, failure: Some(failure), ..Run::default() }] }))
}

fn unrecognised(source: &Source, input: &DataInput) -> Error {
    if let Some(offset) = source.text.find(char::REPLACEMENT_CHARACTER) {
        let message = format!("{} is not UTF-8 text, and is in no format that collsim reads", source.name);
        return Error::new(message).with_hint("save it as UTF-8, or write µs as us").at(source.line_at(offset));
    }
    if let Some(error) = plain_table::near_miss(input) {
        return error;
    }
    let names: Vec<_> = FORMATS.iter().map(|format| format.name).collect();
    Error::new(format!("{} is in no format that collsim reads", source.name)).with_hint(format!(
        "for a table of your own, name its columns, as in `{} size_bytes=Length {} time_ms=Latency`. \
         Formats: {}",
        OptionName::Column,
        OptionName::Column,
        names.join(", ")
    ))
}

/// Notes each option that means nothing for this kind of file.
fn note_idle_hints(input: &DataInput, data: &Data) {
    if let Data::Profile(profile) = data {
        input.note_unused(1, OptionName::Ranks, input.hints.ranks, profile.ranks);
    }
    let idle = [
        (OptionName::Column, !input.hints.columns.is_empty() && !input.has_columns.get()),
        (OptionName::Collective, input.hints.collective.is_some() && !matches!(data, Data::Timings(_))),
        (OptionName::Ranks, input.hints.ranks.is_some() && !matches!(data, Data::Timings(_) | Data::Profile(_))),
    ];
    for (option, _) in idle.into_iter().filter(|(_, is_idle)| *is_idle) {
        input.note(1, format_args!("`{option}` has no effect on this kind of file"));
    }
}
