//! Each kind of data as rows. Timings and training tables keep the headings that their readers know.

use collsim_base::{GatingColumns, Method, Op, Result};
use collsim_measure::{CallSite, Data, Measurement, NumberedCommand, RankMemory, RankTrace, Run, StepTime};
use collsim_report::{Content, Format};
use serde_json::{Value, json};

pub const TIMING_COLUMNS: [&str; 8] =
    ["collective", "ranks", "nodes", "algorithm", "protocol", "dtype", "size_bytes", "time_us"];
/// Left out of the terminal table.
pub const TIMING_DETAILS: [&str; 11] = [
    "redop",
    "gpus_per_process",
    "iterations",
    "grouped",
    "blocking",
    "per_iteration_timing",
    "graph_launches",
    "library",
    "nccl_version",
    "gpu",
    "ranks_by_host",
];
const WITH_USUAL_VALUE: [&str; 6] =
    ["redop", "iterations", "grouped", "blocking", "per_iteration_timing", "graph_launches"];

/// `None` for what describes a system. `beside` is the flaw of a run in the same table that has no rows.
pub fn of<'a>(data: &'a Data, beside: Option<&'static str>) -> Option<Box<dyn Iterator<Item = Value> + 'a>> {
    Some(match data {
        Data::Timings(timings) => {
            Box::new(timings.runs.iter().flat_map(move |run| run.rows.iter().map(move |row| timing(run, row, beside))))
        }
        Data::Manifest(manifest) => Box::new(manifest.commands.iter().map(command)),
        Data::Profile(profile) => Box::new(profile.sites.iter().map(|it| site(it, profile.ranks))),
        Data::StepTrace(ranks) => Box::new(ranks.iter().map(trace)),
        Data::PeakMemory(ranks) => Box::new(ranks.iter().map(memory)),
        Data::StepTimes(steps) => Box::new(steps.iter().map(step)),
        Data::Runs(runs) => Box::new(runs.iter().map(|run| json!(run))),
        Data::Node(_) | Data::Network(_) => return None,
    })
}

fn timing(run: &Run, row: &Measurement, beside: Option<&str>) -> Value {
    let flaws = Vec::from_iter(run.flaw().into_iter().chain(beside));
    let algbw = row.time.algbw(row.size);
    let mut cells = json!({
        "collective": row.collective,
        "ranks": row.ranks,
        "nodes": row.nodes,
        "algorithm": row.algorithm.as_deref().unwrap_or("auto"),
        "protocol": row.protocol.map_or("auto", |protocol| protocol.name()),
        "dtype": row.dtype,
        "size_bytes": row.size.0,
        "time_us": row.time,
        "channels": row.channels,
        "gpus_per_process": row.gpus_per_process,
        "topology": row.topology,
        "iterations": row.method.iterations,
        "grouped": row.method.grouped,
        "blocking": row.method.blocking.mode(),
        "per_iteration_timing": row.method.per_iteration_timing,
        "graph_launches": row.method.graph_launches,
        "algbw_gb_s": algbw,
        "busbw_gb_s": algbw * row.collective.bus_factor(row.ranks),
        "redop": row.collective.reduces().then_some(row.op),
        "library": run.library.map(|library| library.name().to_lowercase()),
        "nccl_version": run.nccl_version.map(|version| version.to_string()),
        "gpu": run.gpu,
        "ranks_by_host": row.ranks_by_host.as_ref().map(ToString::to_string),
        "flaw": (!flaws.is_empty()).then(|| flaws.join("+")),
    });
    let of_experts = json!(GatingColumns::of(row.gating, row.size, row.dtype));
    of_experts.as_object().into_iter().flatten().for_each(|(name, cell)| cells[name] = cell.clone());
    cells
}

/// As a CSV that reads back to the same `rows`, without the columns that say only what is usual.
pub fn table_of(rows: &[&Measurement]) -> Result<String> {
    let (run, usual) = (Run::default(), |row: &Measurement| Measurement {
        method: Method::default(),
        op: Op::default(),
        ..row.clone()
    });
    let pairs = Vec::from_iter(rows.iter().map(|row| [timing(&run, row, None), timing(&run, &usual(row), None)]));
    let is_idle = |name: &&str| {
        pairs
            .iter()
            .all(|[own, usual]| own[name].is_null() || (WITH_USUAL_VALUE.contains(name) && own[name] == usual[name]))
    };
    let idle = TIMING_DETAILS.into_iter().chain(["channels", "topology", "flaw"]).filter(is_idle);
    let hidden = Vec::from_iter(idle.chain(["algbw_gb_s", "busbw_gb_s"]));
    Content::ragged_rows(Format::Csv, &hidden, || pairs.iter().map(|[own, _]| own)).text()
}

fn command(NumberedCommand { number, command, .. }: &NumberedCommand) -> Value {
    json!({
        "command": number,
        "collective": command.collective,
        "min_bytes": command.min_bytes.0,
        "max_bytes": command.max_bytes.0,
        "ranks": command.ranks(),
        "gpus_per_process": command.gpus_per_process(),
        "cycles": command.cycles,
        "iterations": command.method.iterations,
        "grouped": command.method.grouped,
        "blocking": command.method.blocking.mode(),
        "per_iteration_timing": command.method.per_iteration_timing,
        "graph_launches": command.method.graph_launches,
    })
}

fn site(site: &CallSite, ranks: Option<u32>) -> Value {
    let each = |total: Option<u64>| total.zip(ranks).map(|(total, ranks)| total as f64 / f64::from(ranks));
    let sent = site.sent.map(|sent| sent.0);
    json!({
        "sites": site.ids,
        "call": site.call,
        "time_us": site.time,
        "calls": site.calls,
        "bytes_sent": sent,
        "calls_per_rank": each(site.calls),
        "bytes_per_rank": each(sent),
        "in_aggregate_time": site.in_aggregate_time,
        "place": site.stack.first(),
    })
}

fn trace(rank: &RankTrace) -> Value {
    json!({
        "parallel": rank.layout,
        "rank": rank.rank,
        "computing_us": rank.computing,
        "exposed_us": rank.exposed,
        "overlapped_us": rank.overlapped,
        "free_us": rank.free,
    })
}

fn memory(rank: &RankMemory) -> Value {
    json!({ "parallel": rank.layout, "rank": rank.rank, "peak_memory_mib": rank.peak.as_mib() })
}

fn step(step: &StepTime) -> Value {
    json!({ "parallel": step.layout, "step_us": step.time })
}
