use std::sync::atomic::{AtomicU64, Ordering};

use collsim_report::Format;
use collsim_sim::{Algorithm, Options, Placement, Request, Row, lower_bound, simulate};
use collsim_system::System;
use collsim_terms::{Collective, Dtype, Error, Method, Protocol, Rank, Result, Source};
use collsim_units::{Micros, Sizes};
use rayon::prelude::*;
use serde::Serialize;

use super::args::{EffortArgs, SystemArgs, parsed};
use super::{Answer, console};

/// Predict the time of a collective
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  collsim run --system sip6 --size 1KiB..1MiB --set sip.topology=ring
  collsim run --system abci-v100 --nodes 32 --size 1MiB,1GiB --algorithm nccl-ring,nccl-tree")]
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
    /// ll, ll128 or simple; by default NCCL's tuner chooses
    #[arg(long, value_parser = parsed::<Protocol>)]
    protocol: Option<Protocol>,
    /// f32 unless the system says otherwise; a switch cannot reduce the one-byte types
    #[arg(long, value_parser = parsed::<Dtype>)]
    dtype: Option<Dtype>,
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
    effort: EffortArgs,
}

#[derive(Serialize)]
struct RunRow {
    #[serde(flatten)]
    row: Row,
    bound_us: Micros,
    /// The fastest of several algorithms at its size.
    #[serde(skip_serializing_if = "Option::is_none")]
    best: Option<bool>,
}

impl Args {
    pub fn run(self, format: Format) -> Result<Answer> {
        let system = self.system.load()?;
        let requests = self.requests(&system)?;
        if !system.has_nccl_section() && requests.iter().any(|request| request.algorithm.is_nccl()) {
            let nccl = system.nccl()?;
            console::note(format!(
                "{} has no [nccl] section; assuming NCCL {} on {} GPUs",
                system.name(),
                nccl.version,
                nccl.gpu
            ));
        }
        let mut rows =
            self.keep_those_that_apply(&requests, simulate_all(&system, &requests, &self.effort.options()))?;
        if requests.len() > self.size.0.len() {
            mark_best(&mut rows);
        }
        if let Some(RunRow { row, .. }) = rows.first().filter(|_| format == Format::Table) {
            let (name, levels) = (collsim_report::printable(&row.system), &row.levels);
            console::print(format!("{} on {name}: {} ranks, {levels}\n\n", row.collective, row.ranks))?;
        }
        let mut details = vec!["system", "topology", "collective", "ranks", "dtype", "nodes", "levels"];
        details.extend(
            rows.iter().all(|it| it.row.protocol.is_none()).then_some(["protocol", "channels"]).into_iter().flatten(),
        );
        details.extend(
            rows.iter().all(|it| it.best.is_none() || it.row.requested == it.row.algorithm).then_some("requested"),
        );
        console::print_rows(rows, &details, format).map(|()| Answer::Done)
    }

    fn wants_all(&self) -> bool {
        self.algorithm.iter().any(|name| name.eq_ignore_ascii_case("all"))
    }

    /// Size by size, and for each its algorithms.
    fn requests(&self, system: &System) -> Result<Vec<Request>> {
        let collective = self.collective.unwrap_or(system.spec().collective);
        let algorithms: Vec<Algorithm> = match &self.algorithm[..] {
            [] => vec![Algorithm::default_for(system, collective)?],
            _ if self.wants_all() => Algorithm::applicable(system, collective).collect(),
            names => names.iter().map(|name| name.parse()).collect::<Result<_>>()?,
        };
        let (placement, any_nccl) = (placement(&self.placement)?, algorithms.iter().any(Algorithm::is_nccl));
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
                root: self.root,
                placement: placement.clone(),
                queued: self.queued.then(Method::default),
                ..Request::new(system, collective, size, Some(algorithm.clone()))?
            })
        });
        requests.collect()
    }

    /// With `all`, an algorithm that is refused is left out with its reason, unless every one is.
    fn keep_those_that_apply(&self, requests: &[Request], results: Vec<Result<RunRow>>) -> Result<Vec<RunRow>> {
        if !self.wants_all() || results.iter().all(Result::is_err) {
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
}

fn placement(text: &str) -> Result<Placement> {
    match text {
        "packed" => Ok(Placement::Packed),
        "scattered" => Ok(Placement::Scattered),
        path => {
            let hint = "a placement is `packed`, `scattered`, or a file of device numbers in rank order";
            Placement::parse(&Source::read(path.as_ref()).map_err(|error: Error| error.with_hint(hint))?)
        }
    }
}

fn simulate_all(system: &System, requests: &[Request], options: &Options) -> Vec<Result<RunRow>> {
    const STEPS: u64 = 1000;
    let bar = console::progress("simulating", STEPS * requests.len() as u64);
    let rows = requests.par_iter().map(|request| {
        let shown = AtomicU64::new(0);
        let progress = |share: f64| {
            let steps = (share * STEPS as f64) as u64;
            bar.inc(steps.saturating_sub(shown.fetch_max(steps, Ordering::Relaxed)));
        };
        let simulation = simulate(system, request, &Options { progress: Some(&progress), ..*options })?;
        progress(1.0);
        Ok(RunRow {
            row: Row::new(system, request, &simulation),
            bound_us: lower_bound(system, request)?.into(),
            best: None,
        })
    });
    rows.collect()
}

fn mark_best(rows: &mut [RunRow]) {
    for rivals in rows.chunk_by_mut(|a, b| a.row.size_bytes == b.row.size_bytes) {
        let fastest = rivals.iter().map(|rival| rival.row.time_us.0).fold(f64::INFINITY, f64::min);
        rivals.iter_mut().for_each(|rival| rival.best = Some(rival.row.time_us.0 == fastest));
    }
}
