//! The measurement table: collsim's own, or any with a size and a time.

use std::collections::BTreeSet;

use collsim_base::{Blocking, Error, Method, Result, same_name, unknown_name};

use crate::input::{Format, Input, excerpt};
use crate::nccl_tests::header::version_at_start;
use crate::nccl_tests::words::is_unmodelled;
use crate::table::{Cell, Column, Row, Schema, Table};
use crate::timings::{BESIDE_FAILED, BESIDE_UNFINISHED, FLAWS, Setting};
use crate::{Library, Measurement, RanksByHost, Run, Timings, Version, crash};

pub const FORMAT: Format<Timings> =
    Format { name: "measurement table", recognises: |input| SCHEMA.recognises(input), read };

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
const RANKS_BY_HOST: Column = Column::plain(&["ranks_by_host"]);
const LIBRARY: Column = Column::plain(&["library"]);
const NCCL_VERSION: Column = Column::plain(&["nccl_version"]);
const GPU: Column = Column::plain(&["gpu"]);
const FLAW: Column = Column::plain(&["flaw"]);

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
        RANKS_BY_HOST,
        LIBRARY,
        NCCL_VERSION,
        GPU,
        FLAW,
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

/// What a row says of the run that it is from.
#[derive(PartialEq)]
struct Origin {
    library: Option<Library>,
    nccl_version: Option<Version>,
    gpu: Option<String>,
    flaws: BTreeSet<&'static str>,
}

impl Origin {
    fn of(row: &Row) -> Result<Self> {
        let text = |column| row.optional(column).map(|cell| cell.text);
        let flaw =
            |text| FLAWS.into_iter().find(|it| same_name(it, text)).ok_or_else(|| unknown_name("flaw", text, FLAWS));
        Ok(Self {
            library: text(&LIBRARY).and_then(Library::named),
            nccl_version: text(&NCCL_VERSION).and_then(version_at_start),
            // A table of the user's own may count or number its GPUs under this heading.
            gpu: text(&GPU).filter(|name| name.contains(char::is_alphabetic)).map(|name| excerpt(name).into()),
            flaws: text(&FLAW).into_iter().flat_map(|it| it.split('+')).map(flaw).collect::<Result<_>>()?,
        })
    }

    fn run(self, line: usize, rows: Vec<Measurement>) -> Run {
        let Self { library, nccl_version, gpu, flaws } = self;
        flaws.into_iter().fold(Run { library, nccl_version, gpu, ..Run::of(line, rows) }, Run::with_flaw)
    }
}

/// Neighbouring rows of one origin are a run.
fn runs(table: &Table, input: &Input) -> Result<Vec<Run>> {
    let mut groups = Vec::<(Origin, usize, Vec<Measurement>)>::new();
    let mut of_others = BTreeSet::new();
    table.rows(|row| {
        if let Some(test) = row.optional(&COLLECTIVE).filter(|cell| is_unmodelled(cell.text)) {
            input.leave_out(row.line, format_args!("collsim does not model {}", test.text));
            return Ok(());
        }
        let (mut origin, measurement) = (Origin::of(row)?, measurement(row, input)?);
        of_others.extend([BESIDE_FAILED, BESIDE_UNFINISHED].into_iter().filter(|flaw| origin.flaws.remove(flaw)));
        match groups.last_mut() {
            Some((last, _, rows)) if *last == origin => rows.push(measurement),
            Some(_) => groups.push((origin, row.line, vec![measurement])),
            None => groups.push((origin, table.header_line(), vec![measurement])),
        }
        Ok(())
    })?;
    let line = groups.last().map_or(1, |(_, line, _)| *line);
    let rowless = of_others.into_iter().map(|flaw| Run::of(line, Vec::new()).with_flaw(flaw));
    Ok(groups.into_iter().map(|(origin, line, rows)| origin.run(line, rows)).chain(rowless).collect())
}

fn read(input: &Input) -> Result<Timings> {
    let table = SCHEMA.read(input)?;
    let (runs, line) = (runs(&table, input)?, table.header_line());
    if let Some(run) = runs.first().filter(|_| input.hints.system.is_some()) {
        note_what_the_system_gave(&table, run, input)?;
    }
    if !table.has(&DTYPE) {
        input.note(line, "there is no dtype column, so f32 is assumed");
    }
    if let Some(unit @ ("kB" | "MB" | "GB")) = table.unit(&SIZE) {
        input.note(line, format_args!("sizes in {unit} are powers of 1000; KiB, MiB and GiB are powers of 1024"));
    }
    runs.iter().for_each(|run| input.note_unused_hints(run));
    input.timings(crash::attribute(runs, input))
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
        ranks_by_host: row
            .optional(&RANKS_BY_HOST)
            .map(|cell| ranks_by_host(cell.text, setting))
            .transpose()?
            .flatten(),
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

fn ranks_by_host(text: &str, setting: Setting) -> Result<Option<RanksByHost>> {
    let counts: Option<Vec<u32>> =
        text.split('+').map(|count| count.trim().parse().ok().filter(|&it| it > 0)).collect();
    let total = |counts: &[u32]| counts.iter().try_fold(0, |sum: u32, &count| sum.checked_add(count));
    let counts = counts.filter(|it| (total(it), Some(it.len() as u32)) == (setting.ranks, setting.nodes));
    counts.map(RanksByHost::unequal).ok_or_else(|| {
        Error::new(format!("`{}` does not spread the row's ranks over its nodes", excerpt(text)))
            .with_hint("write the ranks of each host, as in 8+2")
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
