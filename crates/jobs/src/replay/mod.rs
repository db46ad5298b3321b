//! Graphs as jobs on one fabric, each alone and all together.

mod account;
pub mod file;
mod meetings;
mod split;

use account::Account;
pub use account::Event;
use collsim_base::{Bytes, Collective, Error, Fidelity, Micros, Rank, Result, Time};
use collsim_machine::System;
use collsim_sim::{GraphRun, Options, Placement, Runner, Watch};
use collsim_workload::graph::{Call, Communicator, Exchange, Graph, Kind, Op, Stream};
use collsim_workload::trace::{Coverage, Machine, RecordedCall, Recording, Replayable};
pub use meetings::Meeting;
use serde::Serialize;
pub use split::Split;

/// Of a run that is explained or drawn, and of a job whose loops are copied to repeat it.
const MOST_UNROLLED: u64 = 4_000_000;

#[derive(Clone, Debug)]
pub struct Job {
    pub name: String,
    pub graph: Graph,
    /// Of each rank.
    pub devices: Vec<Rank>,
    start: Time,
    /// How long after that the time of each rank begins to count.
    starts: Vec<Time>,
    /// How many it marks.
    steps: Option<u32>,
    measured: Option<Time>,
    /// The calls of its recording, if it is the very job that was recorded.
    recorded: Option<Vec<RecordedCall>>,
    coverage: Coverage,
}

/// What to find out beside the times.
#[derive(Clone, Copy, Default)]
pub struct Looks {
    pub splits: bool,
    pub events: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Row {
    pub job: String,
    pub ranks: Rank,
    pub time_us: Micros,
    /// These two are of a calibrated system and a lone job that is one call.
    pub time_low_us: Option<Micros>,
    pub time_high_us: Option<Micros>,
    pub alone_us: Micros,
    pub measured_us: Option<Micros>,
    pub fidelity: Fidelity,
    pub error_pct: Option<f64>,
    #[serde(flatten)]
    pub calls: CallTimes,
    #[serde(flatten)]
    pub coverage: Coverage,
    pub steps: Option<u32>,
    pub operations: u64,
    /// The links that other jobs use too, and the busiest of them.
    pub shared_links: usize,
    pub meetings: Vec<Meeting>,
    #[serde(flatten)]
    pub split: Option<Split>,
}

/// The sum of the mean rank's calls in a step, without waiting for late ranks, as simulated and as recorded.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct CallTimes {
    pub calls_us: Option<Micros>,
    pub calls_measured_us: Option<Micros>,
    pub calls_error_pct: Option<f64>,
}

fn error_pct(simulated: f64, measured: f64) -> Option<f64> {
    (measured > 0.0).then(|| 100.0 * (simulated / measured - 1.0))
}

impl Job {
    pub fn new(name: &str, graph: Graph, devices: Vec<Rank>) -> Self {
        let (starts, (start, steps, measured, recorded, coverage)) =
            (vec![Time::ZERO; devices.len()], Default::default());
        Self { name: name.into(), graph, devices, start, starts, steps, measured, recorded, coverage }
    }

    #[must_use]
    pub fn starting_at(self, start: Time) -> Self {
        Self { start, ..self }
    }

    /// On the first of the devices that `placement` gives.
    pub fn of_trace(name: &str, trace: Replayable, system: &System, placement: &Placement) -> Result<Self> {
        let Replayable { graph, starts, steps, measured, is_scaled, recorded_calls, coverage, .. } = trace;
        let devices =
            placement.places(system.fabric(), Some(graph.ranks()))?.unwrap_or_else(|| (0..graph.ranks()).collect());
        let recorded = (!is_scaled).then_some(recorded_calls);
        Ok(Self { starts, steps, measured, recorded, coverage, ..Self::new(name, graph, devices) })
    }

    /// The graph of one call.
    pub fn collective(collective: Collective, size: Bytes, ranks: Rank) -> Graph {
        let mut graph = Graph {
            role_of: vec![0; ranks as usize],
            communicators: vec![Communicator::new(ranks, 0..ranks)],
            ..Graph::default()
        };
        let (label, exchange) = (graph.label(collective.name(), Kind::Communication), Exchange::Collective(collective));
        let call = graph.costs.call(Call { is_sized_exactly: true, ..Call::new(label, 0, exchange, size) });
        graph.roles.push(vec![Stream::new("device", None, vec![Op::Collective(call)])]);
        graph
    }

    pub fn repeated(self, times: u32) -> Result<Self> {
        let ops = self.graph.roles.iter().flatten().map(|stream| stream.ops().len() as u64).sum::<u64>();
        if self.graph.has_loops() && ops.saturating_mul(times.into()) > MOST_UNROLLED {
            return Err(Error::too_large(format!("this job can repeat at most {} times", MOST_UNROLLED / ops)));
        }
        let steps = self.steps.map(|steps| steps.saturating_mul(times));
        let (measured, recorded) = (self.measured.filter(|_| times == 1), self.recorded.filter(|_| times == 1));
        Ok(Self { graph: self.graph.repeated(times), steps, measured, recorded, ..self })
    }

    /// From when its ranks ended, had it started at `start`.
    fn time(&self, ends: impl Iterator<Item = Time>, start: Time) -> Time {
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
        Some(CallTimes { calls_us, calls_measured_us, calls_error_pct: error_pct(simulated, measured) })
    }
}

/// `recording` as a graph for `system`, on so many `ranks` if they are asked for.
pub fn link(recording: Recording, system: &System, ranks: Option<Rank>, options: &Options) -> Result<Replayable> {
    let levels = system.fabric().tiers().iter().map(|tier| tier.members).collect();
    recording.link(&Machine { ranks, levels }, &|| options.proceed())
}

fn ends(run: &GraphRun) -> impl Iterator<Item = Time> {
    run.class_of.iter().map(|&class| run.readings[class as usize].end)
}

/// A row for each job and, if they are asked for, the events of all.
pub fn run(system: &System, mut jobs: Vec<Job>, options: &Options, looks: Looks) -> Result<(Vec<Row>, Vec<Event>)> {
    let runner = |devices: Vec<Rank>, progress| Runner::new(system, devices, None, Options { progress, ..*options });
    let (is_lone, is_watched) = (jobs.len() == 1, looks.splits || looks.events);
    let operations = Vec::from_iter(jobs.iter().map(|job| job.graph.operations()));
    if is_watched && operations.iter().copied().fold(0, u64::saturating_add) > MOST_UNROLLED {
        let message = format!("an explanation or a timeline is limited to {MOST_UNROLLED} operations");
        return Err(
            Error::too_large(message).with_hint("leave out --explain and --trace, or replay fewer steps or ranks")
        );
    }
    // A lone job's graph may be too large to have twice.
    let graphs = jobs
        .iter_mut()
        .map(|job| if is_lone { std::mem::take(&mut job.graph) } else { job.graph.clone() }.delayed(job.start));
    let whole = graphs.reduce(Graph::beside).unwrap_or_default();
    let together = runner(jobs.iter().flat_map(|job| job.devices.clone()).collect(), options.progress)?;
    // Only a job that has the fabric to itself compares with its recording.
    let kept = (is_watched || (is_lone && jobs[0].recorded_calls().is_some())).then(|| whole.clone());
    let is_metered = |op: Op| account::is_call(op) || (is_watched && matches!(op, Op::Compute(_)));
    let meters = |stream: usize, op: Op, _| [is_metered(op).then_some(stream as u32), None];
    let watch = Watch { meters: &meters, intervals: true, critical_path: looks.splits && is_lone };
    let run = together.run(whole, &if kept.is_some() { watch } else { Watch::default() })?;
    // Times alone and together compare only at one fidelity.
    let fidelity = run.fidelity;
    let account = kept.as_ref().map(|graph| Account::of(graph, &run, &is_metered));
    let loads = jobs.iter().filter(|_| !is_lone).map(|job| runner(job.devices.clone(), None)?.loads(&job.graph));
    let mut meetings = meetings::of(system.fabric(), &jobs, &loads.collect::<Result<Vec<_>>>()?).into_iter();

    let (mut rows, mut events, mut first) = (Vec::new(), Vec::new(), 0);
    for (job, operations) in jobs.iter().zip(operations) {
        let ranks = first..first + job.devices.len() as Rank;
        let time = job.time(ends(&run).skip(first as usize).take(ranks.len()), job.start);
        let watch = Watch { critical_path: looks.splits, ..Watch::default() };
        let alone = (!is_lone).then(|| runner(job.devices.clone(), None)?.run_at(fidelity, job.graph.clone(), &watch));
        let alone = alone.transpose().map_err(|error| error.about(&job.name))?;
        let alone_time = alone.as_ref().map_or(time, |alone| job.time(ends(alone), Time::ZERO));
        let split = |account: &Account| {
            let (graph, run) = alone.as_ref().map_or((account.graph, &run), |alone| (&job.graph, alone));
            let path = split::critical_shares(graph, run, (alone_time.us() / time.us()).min(1.0));
            Split::of(account, job, ranks.clone(), path)
        };
        let (shared_links, meetings) = meetings.next().unwrap_or_default();
        rows.push(Row {
            job: job.name.clone(),
            ranks: ranks.len() as Rank,
            time_us: time.into(),
            time_low_us: run.interval.map(|[low, _]| low.into()),
            time_high_us: run.interval.map(|[_, high]| high.into()),
            alone_us: alone_time.into(),
            measured_us: job.measured.map(Micros::from),
            fidelity,
            error_pct: job.measured.filter(|_| job.recorded.is_some()).and_then(|it| error_pct(time.us(), it.us())),
            calls: account.as_ref().filter(|_| is_lone).and_then(|account| job.call_times(account)).unwrap_or_default(),
            coverage: job.coverage,
            steps: job.steps,
            operations,
            shared_links,
            meetings,
            split: account.as_ref().filter(|_| looks.splits).map(split),
        });
        events.extend(account.iter().filter(|_| looks.events).flat_map(|account| account.events(job, ranks.clone())));
        first = ranks.end;
    }
    Ok((rows, events))
}
