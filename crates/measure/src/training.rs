//! Tables of training runs, by parallel layout. A layout is kept as its label, such as `dp1-tp2-pp4-cp1-RC`.

use std::collections::HashSet;

use collsim_base::{Bytes, Error, Micros, Result};

use crate::input::{DataFormat, DataInput};
use crate::limits;
use crate::table::{KnownColumn, Schema, TableRow};

/// How one rank spent one profiled step.
#[derive(Clone, Debug, PartialEq)]
pub struct RankTrace {
    pub layout: String,
    pub rank: u32,
    /// A compute kernel is running.
    pub computing: Micros,
    /// Communicating, or waiting for a peer, while not computing.
    pub exposed: Micros,
    /// Computing and communicating at once.
    pub overlapped: Micros,
    /// Doing neither.
    pub free: Micros,
    pub line: usize,
}

impl RankTrace {
    /// From the rank's start to its end. A step takes as long as its longest rank.
    pub fn span(&self) -> Micros {
        Micros(self.computing.0 + self.exposed.0 + self.free.0)
    }
}

/// The most memory that one rank had allocated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RankMemory {
    pub layout: String,
    pub rank: u32,
    pub peak: Bytes,
    pub line: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StepTime {
    pub layout: String,
    pub time: Micros,
    /// Where the table says: the sequence length, the global batch and the micro-batch.
    pub batch: [Option<u32>; 3],
    pub line: usize,
}

pub const STEP_TRACE: DataFormat<Vec<RankTrace>> =
    DataFormat { name: "step trace", recognises: |input| TRACE_SCHEMA.recognises(input), read: read_trace };
pub const PEAK_MEMORY: DataFormat<Vec<RankMemory>> =
    DataFormat { name: "peak memory table", recognises: |input| MEMORY_SCHEMA.recognises(input), read: read_memory };
pub const STEP_TIMES: DataFormat<Vec<StepTime>> =
    DataFormat { name: "step time table", recognises: |input| TIMES_SCHEMA.recognises(input), read: read_times };

const LAYOUT: KnownColumn = KnownColumn::plain(&["optimization_config", "parallel", "layout"]);
const RANK: KnownColumn = KnownColumn::plain(&["rank_id", "rank"]);
const COMPUTING: KnownColumn = KnownColumn::time(&["computing"]);
const EXPOSED: KnownColumn = KnownColumn::time(&["communication_not_overlapped", "exposed"]);
const OVERLAPPED: KnownColumn = KnownColumn::time(&["overlapped"]);
const FREE: KnownColumn = KnownColumn::time(&["free"]);
const PEAK: KnownColumn = KnownColumn::size(&["peak_memory"]);
const STEP: KnownColumn = KnownColumn::time(&["iteration_time", "step_time", "step"]);
const BATCH: [KnownColumn; 3] = [
    KnownColumn::plain(&["sequence", "sequence_length", "seq_length", "seq_len"]),
    KnownColumn::plain(&["global_batch", "global_batch_size"]),
    KnownColumn::plain(&["micro_batch", "micro_batch_size"]),
];

const TRACE_SCHEMA: Schema = Schema { required: &[LAYOUT, RANK, COMPUTING, EXPOSED, OVERLAPPED, FREE], optional: &[] };
const MEMORY_SCHEMA: Schema = Schema { required: &[LAYOUT, RANK, PEAK], optional: &[] };
const TIMES_SCHEMA: Schema = Schema { required: &[LAYOUT, STEP], optional: &BATCH };

fn read_trace(input: &DataInput) -> Result<Vec<RankTrace>> {
    let mut seen = HashSet::new();
    TRACE_SCHEMA.read(input)?.rows(|row| {
        let (layout, rank) = layout_and_rank(row, &mut seen, input)?;
        let trace = RankTrace {
            layout,
            rank,
            computing: row.get(&COMPUTING)?.micros()?,
            exposed: row.get(&EXPOSED)?.micros()?,
            overlapped: row.get(&OVERLAPPED)?.micros()?,
            free: row.get(&FREE)?.micros()?,
            line: row.line,
        };
        limits::time(trace.span()).map(|_| trace)
    })
}

fn read_memory(input: &DataInput) -> Result<Vec<RankMemory>> {
    let mut seen = HashSet::new();
    MEMORY_SCHEMA.read(input)?.rows(|row| {
        let (layout, rank) = layout_and_rank(row, &mut seen, input)?;
        let peak = row.get(&PEAK)?.memory()?;
        if peak.is_zero() {
            return Err(Error::new("peak memory must be above zero"));
        }
        Ok(RankMemory { layout, rank, peak, line: row.line })
    })
}

fn read_times(input: &DataInput) -> Result<Vec<StepTime>> {
    TIMES_SCHEMA.read(input)?.rows(|row| {
        let [sequence, global, micro] = BATCH.map(|column| row.optional(&column).map(|cell| cell.count()).transpose());
        let batch = [sequence?, global?, micro?];
        Ok(StepTime { layout: row.get(&LAYOUT)?.text.into(), time: row.get(&STEP)?.time()?, batch, line: row.line })
    })
}

fn layout_and_rank(row: &TableRow, seen: &mut HashSet<(String, u32)>, input: &DataInput) -> Result<(String, u32)> {
    let key = (row.get(&LAYOUT)?.text.to_owned(), limits::rank(row.get(&RANK)?.whole()?)?);
    if !seen.insert(key.clone()) {
        input.note(row.line, format_args!("rank {} of this layout has an earlier row too; both are kept", key.1));
    }
    Ok(key)
}
