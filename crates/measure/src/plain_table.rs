//! The measurement table: collsim's own, or any with a size and a time.

use collsim_terms::{Blocking, Error, Method, Result};

use crate::input::{Format, Input};
use crate::table::{Cell, Column, Row, Schema, Table};
use crate::timings::Setting;
use crate::{Data, Measurement, Run, Timings};

pub const FORMAT: Format = Format { name: "measurement table", recognises: |input| SCHEMA.recognises(input), read };

const SIZE: Column = Column::size(&["size", "message_size", "msg_size", "payload", "bytes"]);
const TIME: Column = Column::time(&["time", "latency", "avg_time", "avg_latency", "duration"]);
const COLLECTIVE: Column = Column::plain(&["collective"]);
const RANKS: Column = Column::plain(&["ranks", "nranks", "num_ranks", "world_size"]);
const NODES: Column = Column::plain(&["nodes", "nnodes", "num_nodes"]);
const ALGORITHM: Column = Column::plain(&["algorithm", "algo"]);
const PROTOCOL: Column = Column::plain(&["protocol", "proto"]);
const DTYPE: Column = Column::plain(&["dtype", "datatype"]);
const OP: Column = Column::plain(&["redop"]);
const CHANNELS: Column = Column::plain(&["channels", "nchannels"]);
const GPUS_PER_PROCESS: Column = Column::plain(&["gpus_per_process"]);
const TOPOLOGY: Column = Column::plain(&["topology"]);
const ITERATIONS: Column = Column::plain(&["iterations", "iterations_n"]);
const GROUPED: Column = Column::plain(&["grouped"]);
const BLOCKING: Column = Column::plain(&["blocking", "blocking_z"]);
const PER_ITERATION_TIMING: Column = Column::plain(&["per_iteration_timing", "per_iteration_timing_i"]);
const GRAPH_LAUNCHES: Column = Column::plain(&["graph_launches"]);

const SCHEMA: Schema = Schema {
    required: &[SIZE, TIME],
    optional: &[
        COLLECTIVE,
        RANKS,
        NODES,
        ALGORITHM,
        PROTOCOL,
        DTYPE,
        OP,
        CHANNELS,
        GPUS_PER_PROCESS,
        TOPOLOGY,
        ITERATIONS,
        GROUPED,
        BLOCKING,
        PER_ITERATION_TIMING,
        GRAPH_LAUNCHES,
    ],
};

/// What a table lacks that has only one of the two columns that are needed.
pub fn near_miss(input: &Input) -> Option<Error> {
    let halves: [(&[Column], _, _); 2] = [(&[SIZE], "time", "time_ms"), (&[TIME], "size", "size_KiB")];
    halves.into_iter().find_map(|(required, missing, example)| {
        let line = Schema { required, optional: &[] }.header_line(input)?;
        let hint = format!("say which it is, and its unit, as in `--column '{example}=HEADING'`");
        Some(input.error(line, format!("no heading of this table is known to mean the {missing}")).with_hint(hint))
    })
}

fn read(input: &Input) -> Result<Data> {
    let table = SCHEMA.read(input)?;
    let run = Run::of(table.header_line(), table.rows(|row| measurement(row, input))?);
    if input.hints.system.is_some() {
        note_what_the_system_gave(&table, &run, input)?;
    }
    if !table.has(&DTYPE) {
        input.note(run.line, "there is no dtype column, so f32 is assumed");
    }
    if let Some(unit @ ("kB" | "MB" | "GB")) = table.unit(&SIZE) {
        input.note(run.line, format_args!("sizes in {unit} are powers of 1000; KiB, MiB and GiB are powers of 1024"));
    }
    input.note_unused_hints(&run);
    Ok(Data::Timings(Timings { runs: vec![run] }))
}

/// Refuses a table that seems to say one of those things under a heading of its own.
fn note_what_the_system_gave(table: &Table, run: &Run, input: &Input) -> Result<()> {
    let hints = input.hints;
    let facts: [(_, _, _, &[&str]); 3] = [
        (
            &COLLECTIVE,
            hints.collective.is_some(),
            run.collective.map(|it| it.to_string()),
            &["op", "operation", "test"],
        ),
        (
            &RANKS,
            hints.ranks.is_some(),
            run.ranks.map(|it| it.to_string()),
            &["gpus", "devices", "dies", "processes", "procs", "tasks"],
        ),
        (
            &NODES,
            hints.nodes.is_some(),
            run.nodes.map(|it| it.to_string()),
            &["packages", "sips", "chips", "hosts", "servers"],
        ),
    ];
    let mut given = Vec::new();
    for (column, _, value, likely) in
        facts.into_iter().filter(|(column, is_hinted, ..)| !table.has(column) && !is_hinted)
    {
        let name = column.name();
        if let Some(heading) = table.unread_heading_with(likely) {
            let hint = format!("if so, pass `--column '{name}={heading}'`; if not, pass --{name}");
            return Err(input.error(run.line, format!("`{heading}` may or may not be the {name}")).with_hint(hint));
        }
        given.push(value.map_or(name.into(), |value| format!("{name} {value}")));
    }
    if !given.is_empty() {
        input.note(run.line, format_args!("the system gives what the table does not: {}", given.join(", ")));
    }
    Ok(())
}

fn measurement(row: &Row, input: &Input) -> Result<Measurement> {
    let (size, time) = (row.get(&SIZE)?.size()?, row.get(&TIME)?.time()?);
    let chosen = |column| row.optional(column).filter(|cell| !cell.text.eq_ignore_ascii_case("auto"));
    let count = |column| chosen(column).as_ref().map(Cell::count).transpose();
    let setting = Setting {
        collective: chosen(&COLLECTIVE).as_ref().map(Cell::name).transpose()?,
        ranks: count(&RANKS)?,
        nodes: count(&NODES)?,
    }
    .or(input.hints);
    let setting = input.hints.system.map_or(setting, |system| setting.or_whole(system));
    Ok(Measurement {
        algorithm: chosen(&ALGORITHM).map(|cell| cell.text.to_lowercase()),
        protocol: chosen(&PROTOCOL).as_ref().map(Cell::name).transpose()?,
        dtype: chosen(&DTYPE).as_ref().map(Cell::name).transpose()?.unwrap_or_default(),
        op: chosen(&OP)
            .filter(|cell| !cell.text.eq_ignore_ascii_case("none"))
            .as_ref()
            .map(Cell::name)
            .transpose()?
            .unwrap_or_default(),
        channels: count(&CHANNELS)?,
        gpus_per_process: count(&GPUS_PER_PROCESS)?,
        topology: chosen(&TOPOLOGY).map(|cell| cell.text.to_lowercase()),
        method: method(row)?,
        ..setting.measurement(size, time, row.line)?
    })
}

fn method(row: &Row) -> Result<Method> {
    let usual = Method::default();
    let count = |column, usual| row.optional(column).map_or(Ok(usual), |cell| cell.count());
    Ok(Method {
        iterations: count(&ITERATIONS, usual.iterations)?,
        grouped: count(&GROUPED, usual.grouped)?,
        blocking: row.optional(&BLOCKING).map_or(Ok(usual.blocking), |cell| Blocking::from_mode(cell.whole()?))?,
        per_iteration_timing: row.optional(&PER_ITERATION_TIMING).map_or(Ok(false), |cell| cell.flag())?,
        graph_launches: if row.optional(&GRAPH_LAUNCHES).is_some_and(|cell| cell.whole() == Ok(0)) {
            0
        } else {
            count(&GRAPH_LAUNCHES, usual.graph_launches)?
        },
    })
}
