//! Graphs as jobs on one fabric, each alone and all together.

mod account;
pub mod file;
mod job;
mod meetings;
mod split;

use account::Account;
use collsim_base::{Error, Fidelity, Micros, OptionName, Rank, Result, Slice, Time, error_pct};
use collsim_machine::System;
use collsim_sim::{
    Allocation, NetworkUse, Options, Outcome, PacketTotals, Percentiles, Queues, Record, Request, Scenario, Watch,
};
use collsim_workload::graph::{Graph, StreamOp};
use collsim_workload::trace::{RecordedCall, Recording, ReplayTarget, Replayable, TraceCoverage};
pub use job::Job;
use job::MOST_UNROLLED;
pub use meetings::Meeting;
use serde::Serialize;
pub use split::TimeSplit;

/// What to find out beside the times.
#[derive(Clone, Copy, Default)]
pub struct Looks {
    pub splits: bool,
    pub events: bool,
    /// Of a run packet by packet. The other two include it.
    pub queues: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct JobRow {
    pub job: String,
    pub ranks: Rank,
    pub time_us: Micros,
    /// These two are of a calibrated system.
    pub time_low_us: Option<Micros>,
    pub time_high_us: Option<Micros>,
    pub alone_us: Micros,
    pub measured_us: Option<Micros>,
    pub fidelity: Fidelity,
    /// Whether it ran as a lone call does, whose estimate is a miniature.
    #[serde(skip)]
    pub is_one_call: bool,
    pub error_pct: Option<f64>,
    #[serde(flatten)]
    pub calls: CallTimes,
    #[serde(flatten)]
    pub coverage: TraceCoverage,
    pub steps: Option<u32>,
    pub operations: u64,
    /// The links that other jobs use too, and the busiest of them.
    pub shared_links: usize,
    pub meetings: Vec<Meeting>,
    #[serde(flatten)]
    pub split: Option<TimeSplit>,
    #[serde(flatten)]
    pub percentiles: Option<Percentiles>,
    /// Of its own bytes, and of the whole network's power while it runs.
    #[serde(flatten)]
    pub network: NetworkUse,
    /// These three are of all jobs together.
    #[serde(flatten)]
    pub packets: Option<PacketTotals>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queues: Option<Queues>,
    #[serde(skip)]
    pub would_queue: bool,
    /// The one that moves most bytes.
    #[serde(skip)]
    pub heaviest_call: Option<Request>,
}

/// The sum of the mean rank's calls in a step, without waiting for late ranks, as simulated and as recorded.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct CallTimes {
    pub calls_us: Option<Micros>,
    pub calls_measured_us: Option<Micros>,
    pub calls_error_pct: Option<f64>,
}

impl Job {
    /// In a `run` where its ranks came from `first` on, and it started at `start`.
    fn time(&self, run: &Outcome, first: Rank, start: Time) -> Time {
        let ends = (first..first + self.devices.len() as Rank).map(|rank| run.end_of(rank));
        collsim_workload::trace::elapsed(self.steps, &self.starts, ends.map(|end| end - start))
    }

    /// `None` if its recording has no times of calls.
    fn recorded_calls(&self) -> Option<&[RecordedCall]> {
        self.recorded.as_deref().filter(|calls| !calls.is_empty())
    }

    fn call_times(&self, account: &Account) -> Option<CallTimes> {
        let (calls, times) = (self.recorded_calls()?, account.call_times());
        let of_step = |time: &dyn Fn(&RecordedCall) -> f64| {
            calls.iter().map(|it| it.runs * time(it)).sum::<f64>() / f64::from(self.steps.unwrap_or(1))
        };
        let (simulated, measured) =
            (of_step(&|it| times.get(&it.call).map_or(0.0, |it| it.0)), of_step(&|it| it.time.0));
        let [calls_us, calls_measured_us] = [simulated, measured].map(|time| Some(Micros(time)));
        Some(CallTimes {
            calls_us,
            calls_measured_us,
            calls_error_pct: (measured > 0.0).then(|| error_pct(Micros(simulated), Micros(measured))),
        })
    }
}

/// `recording` as a graph for `system`, on so many `ranks` if they are asked for.
pub fn link(recording: Recording, system: &System, ranks: Option<Rank>, options: &Options) -> Result<Replayable> {
    let levels = system.fabric().tiers().iter().map(|tier| tier.members).collect();
    recording.link(&ReplayTarget { ranks, levels }, &|| options.proceed())
}

/// A row for each job and, if they are asked for, the events of all.
pub fn run(system: &System, mut jobs: Vec<Job>, options: &Options, looks: Looks) -> Result<(Vec<JobRow>, Vec<Slice>)> {
    let (is_lone, is_watched) = (jobs.len() == 1, looks.splits || looks.events);
    let operations = Vec::from_iter(jobs.iter().map(|job| job.graph.operations()));
    if is_watched && operations.iter().copied().fold(0, u64::saturating_add) > MOST_UNROLLED {
        let message = format!("an explanation or a timeline is limited to {MOST_UNROLLED} operations");
        return Err(Error::too_large(message).with_hint(format!(
            "leave out {} and {}, or replay fewer steps or ranks",
            OptionName::Explain,
            OptionName::Trace
        )));
    }
    if is_lone && !looks.events {
        // With nothing beside it, when it starts changes no time.
        jobs[0].start = Time::ZERO;
    }
    // A lone job's graph may be too large to have twice.
    let graphs = jobs
        .iter_mut()
        .map(|job| if is_lone { std::mem::take(&mut job.graph) } else { job.graph.clone() }.delayed(job.start));
    let whole = graphs.reduce(Graph::beside).unwrap_or_default();
    let allocation = Allocation::for_jobs(system, jobs.iter().map(|job| job.wanted.clone()).collect(), None)?;
    let firsts = Vec::from_iter(
        jobs.iter().scan(0, |next, job| Some(std::mem::replace(next, *next + job.devices.len() as Rank))),
    );
    // Only a job that has the fabric to itself compares with its recording.
    let keeps_log = is_watched || (is_lone && jobs[0].recorded_calls().is_some());
    let is_logged = |op: StreamOp| account::is_call(op) || (is_watched && matches!(op, StreamOp::Compute(_)));
    let record = |is_alone: bool| if looks.splits && is_alone { Record::CriticalPath } else { Record::Nothing };
    let together = Scenario::of_graph(
        system,
        &whole,
        &allocation,
        if keeps_log { Watch::Log(&is_logged) } else { Watch::Nothing },
    );
    let times = |run: &Outcome| jobs.iter().zip(&firsts).map(|(job, &first)| job.time(run, first, job.start)).collect();
    let together = together.evaluate_each(&Options { record: record(is_lone), ..*options }, times)?;
    let (run, fidelity) = (&together.outcome, together.outcome.fidelity);
    let account = keeps_log.then(|| Account::of(&whole, &run.ranks));

    let alone = |job: &Job| {
        // Times alone and together compare only at one fidelity.
        let options = Options { fidelity, record: record(true), ..options.quiet() };
        let allocation = Allocation::for_jobs(system, vec![job.wanted.clone()], None)?;
        let scenario = Scenario::of_graph(system, &job.graph, &allocation, Watch::Ends);
        let alone = scenario.evaluate_each(&options, |run| vec![job.time(run, 0, Time::ZERO)]);
        let alone = alone.map_err(|error| error.about(&job.name))?;
        Ok((alone, allocation.heaviest_call(&job.graph), allocation.loads(system, &job.graph, &options)?))
    };
    let (alone, heaviest, loads): (Vec<_>, Vec<_>, Vec<_>) =
        jobs.iter().filter(|_| !is_lone).map(alone).collect::<Result<_>>()?;
    let mut meetings = meetings::of(system.fabric(), &jobs, &loads).into_iter();

    let (mut rows, mut events) = (Vec::new(), Vec::new());
    for (index, job) in jobs.iter().enumerate() {
        let (ranks, timing) = (firsts[index]..firsts[index] + job.devices.len() as Rank, together.timings[index]);
        let (graph, alone) = alone.get(index).map_or((&whole, &together), |alone| (&job.graph, alone));
        let split = |account: &Account| {
            let share = (alone.timing().time.us() / timing.time.us()).min(1.0);
            TimeSplit::of(account, job, ranks.clone(), split::critical_shares(graph, &alone.outcome, share))
        };
        let ((shared_links, meetings), [time_low_us, time_high_us]) =
            (meetings.next().unwrap_or_default(), timing.interval_us());
        let measured = job.measured.filter(|measured| job.recorded.is_some() && !measured.is_zero());
        rows.push(JobRow {
            job: job.name.clone(),
            ranks: ranks.len() as Rank,
            time_us: timing.time.into(),
            time_low_us,
            time_high_us,
            alone_us: alone.timing().time.into(),
            measured_us: job.measured.map(Micros::from),
            fidelity,
            is_one_call: run.algorithm.is_some(),
            error_pct: measured.map(|measured| error_pct(timing.time.into(), measured.into())),
            calls: account.as_ref().filter(|_| is_lone).and_then(|account| job.call_times(account)).unwrap_or_default(),
            coverage: job.coverage,
            steps: job.steps,
            operations: operations[index],
            shared_links,
            meetings,
            split: account.as_ref().filter(|_| looks.splits).map(split),
            percentiles: timing.percentiles,
            network: NetworkUse::of(system.fabric(), &alone.outcome.level_bytes, timing.time),
            packets: run.packet_totals(),
            queues: run.queues.as_deref().filter(|_| is_watched || looks.queues).cloned(),
            would_queue: run.would_queue,
            heaviest_call: heaviest.get(index).cloned().unwrap_or_else(|| allocation.heaviest_call(&whole)),
        });
        events.extend(account.iter().filter(|_| looks.events).flat_map(|account| account.events(job, ranks.clone())));
    }
    Ok((rows, events))
}
