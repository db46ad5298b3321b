//! The measurement table: collsim's own, or any with a size and a time.

use std::collections::BTreeSet;
use std::num::NonZeroU32;

use collsim_base::{Blocking, Bytes, Dtype, Error, Gating, Method, OptionName, Result, same_name, unknown_name};

use crate::input::{DataFormat, DataInput, excerpt};
use crate::nccl_tests::header::version_at_start;
use crate::nccl_tests::words::is_unmodelled;
use crate::table::{KnownColumn, ParsedTable, Schema, TableCell, TableRow, schema};
use crate::timings::{BESIDE_FAILED, BESIDE_UNFINISHED, CallFacts, FLAWS};
use crate::{Library, LoggedVersion, Measurement, RanksByHost, Run, Timings, crash};

pub const FORMAT: DataFormat<Timings> = DataFormat {
    name: "measurement table",
    recognises: |input| SCHEMA.recognises(input) || OF_EXPERTS.recognises(input),
    read,
};

/// Its rows count tokens in place of bytes.
const OF_EXPERTS: Schema = Schema { required: &[TOKENS, HIDDEN, TOP_K, TIME], optional: SCHEMA.optional };

schema! {
    required {
        SIZE = KnownColumn::size(&["size", "message_size", "msg_size", "payload", "bytes"]);
        TIME = KnownColumn::time(&["time", "latency", "avg_time", "avg_latency", "duration"]);
    }
    optional {
        COLLECTIVE = KnownColumn::plain(&["collective"]);
        RANKS = KnownColumn::plain(&["ranks", "nranks", "num_ranks", "world_size"]);
        NODES = KnownColumn::plain(&["nodes", "nnodes", "num_nodes"]);
        ALGORITHM = KnownColumn::plain(&["algorithm", "algo"]);
        PROTOCOL = KnownColumn::plain(&["protocol", "proto"]);
        DTYPE = KnownColumn::plain(&["dtype", "datatype"]);
        OP = KnownColumn::plain(&["redop"]);
        CHANNELS = KnownColumn::plain(&["channels", "nchannels"]);
        GPUS_PER_PROCESS = KnownColumn::plain(&["gpus_per_process"]);
        TOPOLOGY = KnownColumn::plain(&["topology"]);
        ITERATIONS = KnownColumn::plain(&["iterations", "iterations_n"]);
        GROUPED = KnownColumn::plain(&["grouped"]);
        BLOCKING = KnownColumn::plain(&["blocking", "blocking_z"]);
        PER_ITERATION_TIMING = KnownColumn::plain(&["per_iteration_timing", "per_iteration_timing_i"]);
        GRAPH_LAUNCHES = KnownColumn::plain(&["graph_launches"]);
        RANKS_BY_HOST = KnownColumn::plain(&["ranks_by_host"]);
        LIBRARY = KnownColumn::plain(&["library"]);
        NCCL_VERSION = KnownColumn::plain(&["nccl_version"]);
        GPU = KnownColumn::plain(&["gpu"]);
        FLAW = KnownColumn::plain(&["flaw"]);
        TOKENS = KnownColumn::plain(&["tokens", "num_tokens"]);
        HIDDEN = KnownColumn::plain(&["hidden", "hidden_size"]);
        TOP_K = KnownColumn::plain(&["top_k", "topk"]);
        EXPERTS = KnownColumn::plain(&["experts", "num_experts"]);
        MAX_NODES = KnownColumn::plain(&["max_nodes"]);
        SMS = KnownColumn::plain(&["sms"]);
        GATE = KnownColumn::plain(&["gate"]);
        SKEW = KnownColumn::plain(&["skew"]);
    }
}

/// What a table lacks that has only one of the two columns that are needed.
pub fn near_miss(input: &DataInput) -> Option<Error> {
    let halves: [(&[KnownColumn], _, _); 2] = [(&[SIZE], "time", "time_ms"), (&[TIME], "size", "size_KiB")];
    halves.into_iter().find_map(|(required, missing, example)| {
        let line = Schema { required, optional: &[] }.header_line(input)?;
        let hint = format!("say which it is, and its unit, as in `{} '{example}=HEADING'`", OptionName::Column);
        Some(input.error(line, format!("no heading of this table is known to mean the {missing}")).with_hint(hint))
    })
}

/// What a row says of the run that it is from.
#[derive(PartialEq)]
struct Origin {
    library: Option<Library>,
    nccl_version: Option<LoggedVersion>,
    gpu: Option<String>,
    flaws: BTreeSet<&'static str>,
}

impl Origin {
    fn of(row: &TableRow) -> Result<Self> {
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
fn runs(table: &ParsedTable, input: &DataInput) -> Result<Vec<Run>> {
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

fn read(input: &DataInput) -> Result<Timings> {
    let table = if SCHEMA.recognises(input) { SCHEMA } else { OF_EXPERTS }.read(input)?;
    let (runs, line) = (runs(&table, input)?, table.header_line());
    if let Some(run) = runs.first().filter(|_| input.hints.system.is_some()) {
        note_what_the_system_gave(&table, run, input)?;
    }
    if !table.has(&DTYPE) {
        let usual = if table.has(&SIZE) { "f32" } else { "bf16" };
        input.assume(
            line,
            format_args!("{usual} as the data type"),
            format_args!("there is no dtype column, so {usual} is assumed"),
        );
    }
    if let Some(unit @ ("kB" | "MB" | "GB")) = table.unit(&SIZE) {
        input.note(line, format_args!("sizes in {unit} are powers of 1000; KiB, MiB and GiB are powers of 1024"));
    }
    runs.iter().for_each(|run| input.note_unused_hints(run));
    input.timings(crash::attribute(runs, input))
}

/// Refuses a table that seems to say one of those things under a heading of its own.
fn note_what_the_system_gave(table: &ParsedTable, run: &Run, input: &DataInput) -> Result<()> {
    let (hints, mut given) = (input.hints, Vec::new());
    let mut give = |column: &KnownColumn, option: OptionName, value: Option<String>, likely: &[&str]| {
        let name = column.name();
        if let Some(heading) = table.unread_heading_with(likely) {
            let hint = format!("if so, pass `{} '{name}={heading}'`; if not, pass {option}", OptionName::Column);
            return Err(input.error(run.line, format!("`{heading}` may or may not be the {name}")).with_hint(hint));
        }
        given.push(value.map_or(name.into(), |value| format!("{name} {value}")));
        Ok(())
    };
    if !table.has(&COLLECTIVE) && hints.collective.is_none() {
        let likely = ["op", "operation", "test"];
        give(&COLLECTIVE, OptionName::Collective, run.collective.map(|it| it.to_string()), &likely)?;
    }
    if !table.has(&RANKS) && hints.ranks.is_none() {
        let likely = ["gpus", "devices", "dies", "processes", "procs", "tasks"];
        give(&RANKS, OptionName::Ranks, run.ranks.map(|it| it.to_string()), &likely)?;
    }
    if !table.has(&NODES) && hints.nodes.is_none() {
        let likely = ["packages", "sips", "chips", "hosts", "servers"];
        give(&NODES, OptionName::Nodes, run.nodes.map(|it| it.to_string()), &likely)?;
    }
    if !given.is_empty() {
        input.note(run.line, format_args!("the system gives what the table does not: {}", given.join(", ")));
    }
    Ok(())
}

fn measurement(row: &TableRow, input: &DataInput) -> Result<Measurement> {
    let chosen = |column| row.optional(column).filter(|cell| !cell.text.eq_ignore_ascii_case("auto"));
    let count = |column| chosen(column).as_ref().map(TableCell::count).transpose();
    let setting = CallFacts {
        collective: chosen(&COLLECTIVE).as_ref().map(TableCell::name).transpose()?,
        ranks: count(&RANKS)?,
        nodes: count(&NODES)?,
    }
    .or(input.hints);
    let setting = input.hints.system.map_or(setting, |system| setting.or_whole(system));
    let op = chosen(&OP).filter(|cell| !cell.text.eq_ignore_ascii_case("none"));
    let is_of_experts = setting.collective.map_or(row.optional(&SIZE).is_none(), |it| it.is_of_experts());
    let dtype = chosen(&DTYPE).as_ref().map(TableCell::name).transpose()?;
    let dtype = dtype.unwrap_or(if is_of_experts { Dtype::Bf16 } else { Dtype::default() });
    let (size, gating) = match is_of_experts {
        true => tokens(row, dtype).map(|(size, gating)| (size, Some(gating)))?,
        false => (row.get(&SIZE)?.size()?, None),
    };
    let time = row.get(&TIME)?.time()?;
    Ok(Measurement {
        gating,
        ranks_by_host: row.optional(&RANKS_BY_HOST).map_or(Ok(None), |cell| ranks_by_host(cell.text, setting))?,
        algorithm: chosen(&ALGORITHM).map(|cell| cell.text.to_lowercase()),
        protocol: chosen(&PROTOCOL).as_ref().map(TableCell::name).transpose()?,
        dtype,
        op: op.as_ref().map(TableCell::name).transpose()?.unwrap_or_default(),
        channels: count(&CHANNELS)?,
        gpus_per_process: count(&GPUS_PER_PROCESS)?,
        topology: chosen(&TOPOLOGY).map(|cell| cell.text.to_lowercase()),
        method: method(row)?,
        ..setting.measurement(size, time, row.line)?
    })
}

/// Of a dispatch or a combine: the size of a rank's tokens, and how they are routed.
fn tokens(row: &TableRow, dtype: Dtype) -> Result<(Bytes, Gating)> {
    let needed = |column| Result::<_>::Ok(NonZeroU32::new(row.get(column)?.count()?).unwrap_or(NonZeroU32::MIN));
    let limit = |column| {
        Result::<_>::Ok(row.optional(column).map(|it| it.count_or_zero()).transpose()?.and_then(NonZeroU32::new))
    };
    let gating = Gating {
        max_nodes: limit(&MAX_NODES)?,
        sms: limit(&SMS)?,
        gate: row.optional(&GATE).as_ref().map(TableCell::name).transpose()?.unwrap_or_default(),
        skew: row.optional(&SKEW).map(|cell| cell.number()?.try_into()).transpose()?.unwrap_or_default(),
        ..Gating::new(needed(&HIDDEN)?, needed(&TOP_K)?, needed(&EXPERTS)?)
    };
    gating.check()?;
    Ok((gating.size(needed(&TOKENS)?.get(), dtype), gating))
}

fn ranks_by_host(text: &str, setting: CallFacts) -> Result<Option<RanksByHost>> {
    let counts: Option<Vec<u32>> =
        text.split('+').map(|count| count.trim().parse().ok().filter(|&it| it > 0)).collect();
    let total = |counts: &[u32]| counts.iter().try_fold(0, |sum: u32, &count| sum.checked_add(count));
    let counts = counts.filter(|it| (total(it), Some(it.len() as u32)) == (setting.ranks, setting.nodes));
    counts.map(RanksByHost::unequal).ok_or_else(|| {
        Error::new(format!("`{}` does not spread the row's ranks over its nodes", excerpt(text)))
            .with_hint("write the ranks of each host, as in 8+2")
    })
}

fn method(row: &TableRow) -> Result<Method> {
    let usual = Method::default();
    let count = |column, usual| row.optional(column).map_or(Ok(usual), |cell| cell.count());
    Ok(Method {
        iterations: count(&ITERATIONS, usual.iterations)?,
        grouped: count(&GROUPED, usual.grouped)?,
        blocking: row.optional(&BLOCKING).map_or(Ok(usual.blocking), |cell| Blocking::from_mode(cell.whole()?))?,
        per_iteration_timing: row.optional(&PER_ITERATION_TIMING).map_or(Ok(false), |cell| cell.flag())?,
        graph_launches: row.optional(&GRAPH_LAUNCHES).map_or(Ok(usual.graph_launches), |cell| cell.count_or_zero())?,
    })
}
