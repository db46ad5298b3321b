mod insight;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use collsim_msccl::Loaded;
use collsim_report::Format;
use collsim_sim::{Algorithm, Event, JudgedRow, Options, Placement, Request, Row, predict};
use collsim_study::{Explanation, explain};
use collsim_system::System;
use collsim_terms::{Collective, Dtype, Error, Method, Op, Protocol, Rank, Result, listed_or_all, printable};
use collsim_units::{Bytes, Sizes};
use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Map, Value};

use super::args::{EffortArgs, SystemArgs, parsed};
use super::{Answer, console};
use crate::inputs::Inputs;
use insight::InsightArgs;

/// Predict the time of a collective
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  collsim run --system sip6 --size 1KiB..1MiB --set sip.topology=ring
  collsim run --system abci-v100 --nodes 32 --size 1MiB,1GiB --algorithm nccl-ring,nccl-tree
  collsim run --system sip6 --size 1MiB --explain --trace trace.json
  collsim run --system sip6 --size 1KiB..8MiB --algorithm all --plot curves.svg")]
pub struct Args {
    #[command(flatten)]
    system: SystemArgs,
    /// One size, a comma list, or a doubling range such as 8..1GiB
    #[arg(long, value_name = "SIZES", value_parser = parsed::<Sizes>)]
    size: Sizes,
    /// all_reduce (unless the system says otherwise), all_gather, reduce_scatter, broadcast, reduce, all_to_all or send_recv
    #[arg(long, value_parser = parsed::<Collective>)]
    collective: Option<Collective>,
    /// Names from `collsim list algorithms`, or `all` for those that apply; by default the system's
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    algorithm: Vec<String>,
    /// Run the schedule in an MSCCL XML file, beside any that --algorithm names; may be repeated
    #[arg(long, value_name = "FILE")]
    schedule: Vec<PathBuf>,
    /// ll, ll128 or simple; by default NCCL's tuner chooses
    #[arg(long, value_parser = parsed::<Protocol>)]
    protocol: Option<Protocol>,
    /// f32 unless the system says otherwise; a switch cannot reduce the one-byte types
    #[arg(long, value_parser = parsed::<Dtype>)]
    dtype: Option<Dtype>,
    /// sum (the default), prod, max, min, avg or mulsum; a switch can only sum, or take the max or min of some types
    #[arg(long, value_parser = parsed::<Op>)]
    op: Option<Op>,
    /// The root of a broadcast, a reduce or a binomial tree
    #[arg(long, value_name = "RANK", default_value_t = 0)]
    root: Rank,
    /// packed, scattered, or a file that lists each rank's device
    #[arg(long, default_value = "packed")]
    placement: String,
    /// Give the mean of calls queued back to back, as nccl-tests does, and not one call on an idle system
    #[arg(long)]
    queued: bool,
    #[command(flatten)]
    insight: InsightArgs,
    #[command(flatten)]
    effort: EffortArgs,
}

#[derive(Serialize)]
struct RunRow {
    #[serde(flatten)]
    judged: JudgedRow,
    /// The fastest of several algorithms at its size.
    #[serde(skip_serializing_if = "Option::is_none")]
    best: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    explanation: Option<Explanation>,
    /// The explanation, for CSV.
    #[serde(flatten)]
    findings: Map<String, Value>,
    #[serde(skip)]
    timeline: Vec<Event>,
}

impl Args {
    pub fn run(self, inputs: &Inputs, format: Format) -> Result<Answer> {
        let system = self.system.load(inputs)?;
        let listed = listed_or_all(&self.algorithm)?;
        let Some(own) = self.proven_schedules(inputs)? else { return Ok(Answer::No) };
        let (wants_all, requests) = (listed.is_none(), self.requests(&system, listed, own, inputs)?);
        let pictures = self.insight.pictures(requests.len(), inputs)?;
        Algorithm::handicap(&system, requests.iter().map(|it| &it.algorithm)).into_iter().for_each(console::note);
        if !system.has_nccl_section() && requests.iter().any(|request| request.algorithm.is_nccl()) {
            let nccl = system.nccl()?;
            console::note(format!(
                "{} has no [nccl] section; assuming NCCL {} on {} GPUs",
                system.name(),
                nccl.version,
                nccl.gpu
            ));
        }
        let options = Options { record: self.insight.record(), ..self.effort.options() };
        let results = simulate_all(&system, &requests, &options, self.insight.explain);
        let mut rows = if wants_all {
            those_that_apply(&requests, results)?
        } else {
            results.into_iter().collect::<Result<_>>()?
        };
        if requests.len() > self.size.0.len() {
            mark_best(&mut rows);
        }
        rows.iter().flat_map(|it| &it.judged.warnings).collect::<BTreeSet<_>>().into_iter().for_each(console::note);
        let title = |row: &Row| format!("{} on {}: {} ranks, {}", row.collective, row.system, row.ranks, row.levels);
        let title = rows.first().map(|it| title(&it.judged.row)).unwrap_or_default();
        insight::draw(&pictures, &title, &mut rows)?;
        print(&title, rows, format).map(|()| Answer::Done)
    }

    /// `None` if one is wrong.
    fn proven_schedules(&self, inputs: &Inputs) -> Result<Option<Vec<Algorithm>>> {
        let mut schedules = Vec::new();
        for path in &self.schedule {
            let loaded = Loaded::read(&inputs.file(path)?)?;
            match loaded.prove(Bytes::mib(1), self.root) {
                Ok(Ok(_)) => {}
                Ok(Err(flaw)) => {
                    console::say(format!("`{}` is wrong, so it is not timed. {flaw}", loaded.algorithm.name()));
                    return Ok(None);
                }
                Err(error) => console::note(format!("not verified: {}", error.message())),
            }
            // Exports keep the name of the algorithm that they came from.
            let has_rivals = self.schedule.len() > 1 || self.algorithm.iter().any(|it| it == loaded.algorithm.name());
            let custom = if has_rivals { loaded.algorithm.named(&path.to_string_lossy()) } else { loaded.algorithm };
            schedules.push(Algorithm::Custom(custom));
        }
        Ok(Some(schedules))
    }

    /// Size by size, and for each its algorithms.
    fn requests(
        &self,
        system: &System,
        listed: Option<Vec<Algorithm>>,
        own: Vec<Algorithm>,
        inputs: &Inputs,
    ) -> Result<Vec<Request>> {
        let its_collective = own.first().and_then(Algorithm::only_form);
        let collective = self.collective.or(its_collective).unwrap_or(system.spec().collective);
        if self.op.is_some() && !collective.reduces() {
            return Err(
                Error::new(format!("{collective} reduces nothing, so it has no operation")).with_hint("leave out --op")
            );
        }
        let mut algorithms = match listed {
            None => Algorithm::applicable(system, collective).collect(),
            Some(listed) if listed.is_empty() && own.is_empty() => vec![Algorithm::default_for(system, collective)?],
            Some(listed) => listed,
        };
        algorithms.extend(own);
        let (placement, any_nccl) = (inputs.placement(&self.placement)?, algorithms.iter().any(Algorithm::is_nccl));
        if placement != Placement::Packed {
            let unmoved = algorithms.iter().filter(|algorithm| algorithm.follows_wiring());
            unmoved.for_each(|it| {
                console::note(format!("`{}` follows the wiring, so the placement moves only its root", it.name()))
            });
        }
        let pairs = self.size.0.iter().flat_map(|&size| algorithms.iter().map(move |algorithm| (size, algorithm)));
        let requests = pairs.map(|(size, algorithm)| {
            Ok(Request {
                protocol: self.protocol.filter(|_| algorithm.is_nccl() || !any_nccl),
                dtype: self.dtype.unwrap_or(system.spec().dtype),
                op: self.op.unwrap_or_default(),
                root: self.root,
                placement: placement.clone(),
                queued: self.queued.then(Method::default),
                ..Request::new(system, collective, size, Some(algorithm.clone()))?
            })
        });
        requests.collect()
    }
}

/// An algorithm that is refused is left out with its reason, unless every one is.
fn those_that_apply(requests: &[Request], results: Vec<Result<RunRow>>) -> Result<Vec<RunRow>> {
    if results.iter().all(Result::is_err) {
        return results.into_iter().collect();
    }
    let refusals = requests
        .iter()
        .zip(&results)
        .filter_map(|(request, result)| Some((request.algorithm.name(), result.as_ref().err()?.message())));
    for (name, reason) in refusals.collect::<std::collections::BTreeMap<_, _>>() {
        console::note(format!("left out {name}: {reason}"));
    }
    Ok(results.into_iter().flatten().collect())
}

fn print(title: &str, mut rows: Vec<RunRow>, format: Format) -> Result<()> {
    let mut details = vec!["system", "topology", "collective", "ranks", "dtype", "nodes", "levels", "explanation"];
    let mut hide_if = |columns: &[&'static str], dull: fn(&RunRow) -> bool| {
        details.extend(columns.iter().filter(|_| rows.iter().all(dull)));
    };
    hide_if(&["protocol", "channels"], |it| it.judged.row.protocol.is_none());
    hide_if(&["requested"], |it| it.best.is_none() || it.judged.row.requested == it.judged.row.algorithm);
    hide_if(&["time_low_us", "time_high_us"], |it| it.judged.time_low_us.is_none());
    hide_if(&["extrapolated"], |it| it.judged.extrapolated != Some(true));
    if format == Format::Csv {
        rows.iter_mut().for_each(|it| it.findings.extend(it.explanation.take().iter().flat_map(insight::columns)));
    }
    if format != Format::Table {
        return console::print_rows(rows, &[], format);
    }
    console::print(format!("{}\n\n", printable(title)))?;
    console::print_rows(&rows, &details, format)?;
    rows.iter().try_for_each(insight::print_explanation)
}

fn simulate_all(system: &System, requests: &[Request], options: &Options, explained: bool) -> Vec<Result<RunRow>> {
    const STEPS: u64 = 1000;
    let bar = console::progress("simulating", STEPS * requests.len() as u64);
    let rows = requests.par_iter().map(|request| {
        let shown = AtomicU64::new(0);
        let progress = |share: f64| {
            let steps = (share * STEPS as f64) as u64;
            bar.inc(steps.saturating_sub(shown.fetch_max(steps, Ordering::Relaxed)));
        };
        let (simulation, confidence) = predict(system, request, &Options { progress: Some(&progress), ..*options })?;
        let explanation = explained.then(|| explain(system, request, &simulation, options)).transpose()?;
        progress(1.0);
        Ok(RunRow {
            judged: JudgedRow::new(system, request, &simulation, confidence),
            best: None,
            explanation,
            findings: Map::new(),
            timeline: simulation.timeline,
        })
    });
    rows.collect()
}

fn mark_best(rows: &mut [RunRow]) {
    for rivals in rows.chunk_by_mut(|a, b| a.judged.row.size_bytes == b.judged.row.size_bytes) {
        let fastest = rivals.iter().map(|rival| rival.judged.row.time_us.0).fold(f64::INFINITY, f64::min);
        rivals.iter_mut().for_each(|rival| rival.best = Some(rival.judged.row.time_us.0 == fastest));
    }
}
