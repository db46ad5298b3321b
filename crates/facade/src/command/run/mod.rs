mod answer;
mod predictions;
mod row;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use collsim_base::{
    Assumption, Bytes, Collective, Dtype, Error, ErrorKind, Fidelity, Matrix, Method, Op, Result, Sizes, listed_or_all,
};
use collsim_collectives::Algorithm;
use collsim_collectives::fused::Fused;
use collsim_collectives::msccl::Loaded;
use collsim_machine::System;
use collsim_report::{Trace, link_loads};
use collsim_sim::{JudgedRow, Options, Placement, Record, Request, Site, explain, is_estimated, predict};
pub use predictions::Predictions;
use rayon::prelude::*;
use row::RunRow;

use super::words;
use crate::options::{
    CallOptions, Effort, ExpertOptions, JobOptions, Overwrite, Pictures, SystemOptions, WOULD_QUEUE, options, required,
};
use crate::task::{Input, Task};

/// The share of the usual patience that each of all algorithms gets at first.
const HASTE: f64 = 0.1;
/// An estimate of so many times the best time is too far off to win.
const OUT_OF_THE_RACE: f64 = 1.3;

options! {
    /// Predict the time of a collective
    pub struct Run {
        #[command(flatten)]
        pub system: SystemOptions,
        /// The size of the buffer, as nccl-tests counts it: one size, a comma list, or a doubling range such as 8..1GiB
        #[arg(long, value_name = "SIZES", required_unless_present_any = ["matrix", "tokens"])]
        pub size: Option<Sizes>,
        /// In place of --size, for an uneven all-to-all: a CSV with a row for each sender, and in it the bytes for each rank
        #[arg(long, value_name = "FILE")]
        pub matrix: Option<Input>,
        #[command(flatten)]
        pub call: CallOptions,
        #[command(flatten)]
        pub job: JobOptions,
        /// The algorithms to compare: names from `collsim list algorithms`, or `all` for those that apply; by default the system's
        #[arg(long, value_name = "NAMES", value_delimiter = ',')]
        pub algorithm: Vec<String>,
        /// Prove and run the schedule in an MSCCL XML or JSON file, beside any that --algorithm names; may be repeated
        #[arg(long, value_name = "FILE")]
        pub schedule: Vec<Input>,
        /// The data type: f32 unless the system says otherwise, and bf16 for dispatch and combine, which also take fp8. A switch cannot reduce the one-byte types
        #[arg(long)]
        pub dtype: Option<Dtype>,
        /// The reduction: sum (the default), prod, max, min, avg or mulsum; a switch can only sum, or take the max or min of some types
        #[arg(long)]
        pub op: Option<Op>,
        /// Which device each rank gets: `packed` (the default) fills one node after another, `scattered` deals the ranks
        /// round the nodes, `shuffled` fills the nodes in a random order, or a file lists the devices
        #[arg(long)]
        pub placement: Option<Input>,
        /// Give the mean of calls queued back to back, as nccl-tests does, and not one call on an idle system
        #[arg(long)]
        pub queued: bool,
        #[command(flatten)]
        pub overwrite: Overwrite,
        /// Say where the time goes, which link limits it, and what would help most
        #[arg(long, help_heading = "Looking inside")]
        pub explain: bool,
        #[command(flatten)]
        pub pictures: Pictures,
        #[command(flatten)]
        pub experts: ExpertOptions,
        #[command(flatten)]
        pub effort: Effort,
    }
}

impl Run {
    pub(super) fn run(&self, task: &Task) -> Result<Predictions> {
        let is_estimate = self.job.fidelity == Some(Fidelity::Estimated);
        task.refuse(&["trace"], is_estimate, "on an estimate: it needs an exact run")?;
        task.refuse(&["size"], self.matrix.is_some(), "beside a matrix")?;
        let matrix = self.matrix.as_ref().map(|input| collsim_measure::matrix(&task.source(input, "matrix")?));
        let matrix = matrix.transpose()?.map(Arc::new);
        let system = self.job.system(&self.system, self.placement.as_ref(), task)?;
        let listed = listed_or_all(&self.algorithm)?;
        let (wants_all, requests) = (listed.is_none(), self.requests(&system, matrix, listed, task)?);
        if self.pictures.trace.is_some() && requests.len() > 1 {
            let message = format!("a trace shows one run, and this command has {}", requests.len());
            return Err(Error::new(message).with_hint("give one size and one algorithm"));
        }
        self.pictures.claim(task)?;
        let first_size = requests.iter().take_while(|request| request.size == requests[0].size);
        let remarks = first_size.map(|request| Ok(Site::of(&system, request)?.remarks(&system, request)));
        task.notes(BTreeSet::from_iter(remarks.collect::<Result<Vec<_>>>()?.concat()));
        let is_looked_into = self.explain || self.pictures.trace.is_some();
        task.notes(
            (is_looked_into && self.job.seeds.is_some())
                .then_some("the explanation and the trace are of the first seed only"),
        );
        if !system.has_gpus() && requests.iter().any(|request| request.algorithm.is_nccl()) {
            let (name, nccl) = (system.name(), system.nccl());
            let gist = format!("NCCL {} on {} GPUs", nccl.version, nccl.gpu);
            task.assume([Assumption::new(&gist, format!("{name} has no [nccl] section; assuming {gist}"))]);
        }
        let results = self.simulate(&system, &requests, wants_all, self.job.options(&self.effort, task)?, task);
        let mut rows =
            if wants_all { those_that_apply(&requests, results, task) } else { results.into_iter().collect() }?;
        if requests.windows(2).any(|pair| pair[0].algorithm != pair[1].algorithm && pair[0].size == pair[1].size) {
            mark_best(&mut rows);
        }
        self.system.note_plan_changes((&system, self.job.ranks()), &requests, task);
        task.notes(rows.iter().flat_map(|it| &it.judged.warnings).collect::<BTreeSet<_>>());
        task.notes(rows.iter().any(|it| it.judged.row.would_queue).then_some(WOULD_QUEUE));
        self.job.label(rows.iter().map(|it| it.judged.row.fidelity), task);
        let trace = rows.first_mut().map(|run| std::mem::take(&mut run.trace)).unwrap_or_default();
        let predictions = Predictions { rows, levels: words::levels(&system) };
        self.pictures.draw(&predictions.drawings(), task)?;
        self.pictures.write_trace(|| trace, task)?;
        Ok(predictions)
    }

    fn proven_schedules(&self, task: &Task) -> Result<Vec<Algorithm>> {
        let proven = |(input, number): (&Input, usize)| {
            let source = task.source(input, &format!("schedule {number}"))?;
            let loaded = Loaded::read(&source)?;
            let name = loaded.algorithm.name();
            let wrong = format!("`{name}` is wrong, so it is not timed");
            match loaded.prove(Bytes::mib(1), self.call.root.unwrap_or(0), &task.watch("verifying")) {
                Ok(proof) => _ = proof.map_err(|flaw| flaw.about(wrong).counted_as(ErrorKind::WrongSchedule))?,
                Err(error) => task.note(format!("not verified: {}", error.message())),
            }
            // Exports keep the name of the algorithm that they came from.
            let has_rivals =
                (self.schedule.len() > 1 && input.name().is_some()) || self.algorithm.iter().any(|it| it == name);
            Ok(Algorithm::Custom(if has_rivals { loaded.algorithm.named(&source.name) } else { loaded.algorithm }))
        };
        self.schedule.iter().zip(1..).map(proven).collect()
    }

    /// Size by size, and for each its algorithms.
    fn requests(
        &self,
        system: &System,
        matrix: Option<Arc<Matrix>>,
        listed: Option<Vec<Algorithm>>,
        task: &Task,
    ) -> Result<Vec<Request>> {
        let own = self.proven_schedules(task)?;
        let implied = matrix.as_ref().map(|_| Collective::AllToAll).or(own.first().and_then(Algorithm::only_form));
        let implied = implied.or(self.experts.tokens.as_ref().map(|_| Collective::Dispatch));
        let collective = self.call.collective.or(implied).unwrap_or(system.spec().collective);
        let is_all_to_all = collective == Collective::AllToAll;
        task.refuse(&["matrix"], !is_all_to_all, &format!("on {collective}: it is for all_to_all"))?;
        task.refuse(&["op"], !collective.reduces(), &format!("since {collective} reduces nothing"))?;
        let is_of_experts = collective.is_of_experts();
        task.refuse(&ExpertOptions::KEYS, !is_of_experts, &format!("on {collective}: it is for dispatch and combine"))?;
        task.refuse(&["size"], is_of_experts, &format!("on {collective}, which takes --tokens"))?;
        let gating = is_of_experts.then(|| self.experts.gating(task)).transpose()?;
        let dtype = self.dtype.unwrap_or(if is_of_experts { Dtype::Bf16 } else { system.spec().dtype });
        // With each, the algorithm that is usual for it, unless that is the system's.
        let sizes = match (&matrix, gating) {
            (Some(matrix), _) => vec![(matrix.size(), None)],
            (_, Some(gating)) => {
                let usual = |tokens| (gating.size(tokens, dtype), Some(Algorithm::Fused(Fused::for_tokens(tokens))));
                self.experts.counts()?.into_iter().map(usual).collect()
            }
            _ => required(&self.size, "size")?.0.iter().map(|&size| (size, None)).collect(),
        };
        let is_default = listed.as_ref().is_some_and(Vec::is_empty) && own.is_empty();
        let mut algorithms = match listed {
            None => system.algorithms_for(collective, self.job.ranks()).collect(),
            Some(_) if is_default => vec![system.default_algorithm(collective)],
            Some(listed) => listed,
        };
        algorithms.extend(own);
        let (placement, any_nccl) =
            (task.placement(self.placement.as_ref())?, algorithms.iter().any(Algorithm::is_nccl));
        let root = self.call.root(collective, &algorithms, task)?;
        task.note_idle(&["op", "dtype"], !any_nccl && !is_of_experts, "on the time of an algorithm that is not NCCL's");
        task.note_idle(&["dtype"], any_nccl && !collective.reduces(), &format!("on the time of {collective}"));
        let host = system.spec().host;
        let is_instant = (host.call + host.peer_call + host.sync).is_zero();
        task.note_idle(&["queued"], is_instant && !collective.has_root(), "without the costs of a [host] section");
        task.note_idle(
            &["queued"],
            !is_instant && algorithms.iter().all(Algorithm::is_fused),
            "on fused kernels, whose launch holds what the host adds",
        );
        let unmoved = algorithms.iter().filter(|it| it.follows_wiring() && placement != Placement::Packed);
        task.notes(
            unmoved.map(|it| format!("`{}` follows the wiring, so the placement moves only its root", it.name())),
        );
        let is_direct = |size: &(_, Option<Algorithm>)| {
            let used = if is_default { size.1.as_slice() } else { &algorithms };
            used.iter().all(|it| *it == Algorithm::Fused(Fused::ExpertDirect))
        };
        task.note_idle(
            &["sms", "max_nodes", "gate"],
            sizes.iter().all(is_direct),
            "on `expert-direct`, which sends a copy for each expert",
        );
        let pairs = sizes.iter().flat_map(|size| algorithms.iter().map(move |algorithm| (size, algorithm)));
        let requests = pairs.map(|((size, usual), algorithm)| Request {
            protocol: self.call.protocol.filter(|_| system.runs_on_kernels(algorithm) || !any_nccl),
            matrix: matrix.clone(),
            gating,
            dtype,
            op: self.op.unwrap_or_default(),
            root,
            placement: placement.clone(),
            ranks: self.job.ranks(),
            queued: self.queued.then(Method::default),
            ..Request::new(system, collective, *size, if is_default { usual.clone() } else { Some(algorithm.clone()) })
        });
        Ok(requests.collect())
    }

    /// In a `race`, a slow run is made exactly only if its estimate leaves it a chance to be the fastest.
    fn simulate(
        &self,
        system: &System,
        requests: &[Request],
        race: bool,
        options: Options,
        task: &Task,
    ) -> Vec<Result<RunRow>> {
        let record = match self.pictures.trace {
            Some(_) => Record::Everything,
            None if self.explain => Record::CriticalPath,
            None => Record::Nothing,
        };
        let (options, advance, caller) = (Options { record, ..options }, task.meter("simulating"), task.caller);
        let row = |request: &Request, options: Options| {
            let shown = AtomicU64::new(0);
            let progress = |share: f64| {
                let before = f64::from_bits(shown.fetch_max(share.to_bits(), Ordering::Relaxed));
                advance((share - before).max(0.0) / requests.len() as f64);
            };
            let prediction = predict(system, request, &Options { progress: Some(&progress), ..options })?;
            let (mut judged, first) = (JudgedRow::new(system, request, &prediction), prediction.outcome);
            if let Algorithm::Custom(custom) = &request.algorithm {
                judged.warnings.extend(custom.warning(request.size));
            }
            let explanation = self.explain.then(|| explain(system, request, &first, &options)).transpose()?;
            let loads = explanation
                .as_ref()
                .map(|it| link_loads(system.fabric(), &first.loads, first.time, first.fidelity, &it.cut));
            let loads = loads.unwrap_or_default();
            progress(1.0);
            if requests.len() > 1 {
                let (time, fidelity) = (judged.row.time_us.in_words(), first.fidelity);
                caller.interim(&format!("{} at {}: {time}, {fidelity}", request.algorithm, request.size.in_words()));
            }
            let counters =
                first.queues.filter(|_| record == Record::Everything).map(|it| it.counters()).unwrap_or_default();
            Ok(RunRow { judged, best: None, explanation, loads, trace: Trace { slices: first.timeline, counters } })
        };
        let hasty = Options { patience: if race { HASTE * options.patience } else { options.patience }, ..options };
        let mut rows: Vec<_> = requests.par_iter().with_max_len(1).map(|request| row(request, hasty)).collect();
        let fastest = |size: Bytes| {
            let rivals = rows.iter().flatten().map(|it| &it.judged.row).filter(|it| it.size_bytes == size.0);
            rivals.map(|it| it.time_us.0).fold(f64::INFINITY, f64::min)
        };
        let deserves_more = |(request, result): (&Request, &Result<RunRow>)| {
            let estimate =
                result.as_ref().ok().map(|it| &it.judged.row).filter(|it| it.fidelity == Fidelity::Estimated);
            estimate.is_some_and(|it| race && it.time_us.0 < OUT_OF_THE_RACE * fastest(request.size))
                && is_estimated(system, request, &options) == Ok(false)
        };
        let again = Vec::from_iter(requests.iter().zip(&rows).map(deserves_more));
        let contenders = rows.par_iter_mut().zip(requests).zip(again).filter(|(_, again)| *again);
        contenders.for_each(|((result, request), _)| *result = row(request, options));
        rows
    }
}

/// An algorithm that is refused is left out with its reason, unless every one is.
fn those_that_apply(requests: &[Request], results: Vec<Result<RunRow>>, task: &Task) -> Result<Vec<RunRow>> {
    if results.iter().all(Result::is_err) {
        return results.into_iter().collect();
    }
    let refusals = requests.iter().zip(&results).filter_map(|(request, it)| Some((request, it.as_ref().err()?)));
    let refusals = refusals.map(|(request, error)| (request.algorithm.name(), error.message()));
    for (name, reason) in refusals.collect::<BTreeMap<_, _>>() {
        task.note(format!("left out {name}: {reason}"));
    }
    Ok(results.into_iter().flatten().collect())
}

fn mark_best(rows: &mut [RunRow]) {
    for rivals in rows.chunk_by_mut(|a, b| a.judged.row.size_bytes == b.judged.row.size_bytes) {
        let fastest = rivals.iter().map(|rival| rival.judged.row.time_us.0).fold(f64::INFINITY, f64::min);
        rivals.iter_mut().for_each(|rival| rival.best = Some(rival.judged.row.time_us.0 == fastest));
    }
}
