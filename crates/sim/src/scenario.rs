//! The evaluation that every command, study and fit goes through.

use collsim_base::{Error, Result, Time};
use collsim_machine::{Spec, System};
use collsim_workload::graph::Graph;
use rayon::prelude::*;

use crate::confidence::{self, Confidence};
use crate::{Allocation, Options, Outcome, Placement, Request, Timing, Watch, graph, simulate};

const MAX_SEEDS: u32 = 100_000;

/// Work on a system.
#[derive(Clone, Copy)]
pub struct Scenario<'a> {
    pub system: &'a System,
    pub subject: Subject<'a>,
}

#[derive(Clone, Copy)]
pub enum Subject<'a> {
    /// A graph of one operation, in the form that lets it be said in full.
    Call(&'a Request),
    /// On the first devices of the `allocation`, which is one of this system.
    Graph { graph: &'a Graph, allocation: &'a Allocation, watch: Watch<'a> },
}

#[derive(Clone, Debug)]
pub struct Prediction {
    /// Of the first seed.
    pub outcome: Outcome,
    /// One for each time that was asked for.
    pub timings: Vec<Timing>,
    pub confidence: Confidence,
}

impl Prediction {
    pub fn timing(&self) -> Timing {
        self.timings[0]
    }
}

/// Evaluates one call.
pub fn predict(system: &System, request: &Request, options: &Options) -> Result<Prediction> {
    Scenario::of_call(system, request).evaluate(options)
}

impl<'a> Scenario<'a> {
    pub fn of_call(system: &'a System, request: &'a Request) -> Self {
        Self { system, subject: Subject::Call(request) }
    }

    pub fn of_graph(system: &'a System, graph: &'a Graph, allocation: &'a Allocation, watch: Watch<'a>) -> Self {
        Self { system, subject: Subject::Graph { graph, allocation, watch } }
    }

    pub fn evaluate(&self, options: &Options) -> Result<Prediction> {
        self.evaluate_each(options, |outcome| vec![outcome.time])
    }

    /// With a timing for each of the `times` that a run gives, such as the ends of several jobs.
    pub fn evaluate_each(&self, options: &Options, times: impl Fn(&Outcome) -> Vec<Time> + Sync) -> Result<Prediction> {
        let request = self.request();
        let record = request.as_ref().map_or(options.record, |it| confidence::record_for(self.system, it, options));
        let (outcome, timings) = self.over_seeds(&Options { record, ..*options }, times)?;
        let confidence = match (request, self.subject) {
            (None, Subject::Graph { graph, allocation, .. }) => {
                Confidence::of_graph(self.system, (graph, allocation), &outcome, options)
            }
            (request, _) => {
                request.map_or(Ok(Confidence::default()), |it| self.confidence_over_seeds(&it, &outcome, options))
            }
        }?;
        let timings = timings.into_iter().map(|it| it.within(confidence.factors, confidence.bound)).collect();
        Ok(Prediction { outcome, timings, confidence })
    }

    /// Random faults move the lower bound, and only the least of the seeds' bounds holds for their mean time.
    fn confidence_over_seeds(&self, request: &Request, first: &Outcome, options: &Options) -> Result<Confidence> {
        let (fabric, mut confidence) = (self.system.fabric(), Confidence::of(self.system, request, first, options)?);
        let count = options.seeds.filter(|_| fabric.has_faults() && fabric.depends_on_seed()).map_or(1, |it| it.get());
        for step in 1..count {
            let system = self.system.clone().with_seed(fabric.seed.wrapping_add(step.into()));
            confidence.bound = confidence.bound.min(confidence::lower_bound(&system, request)?);
        }
        Ok(confidence)
    }

    /// The same without intervals, which may cost a run of their own.
    pub fn over_seeds(
        &self,
        options: &Options,
        times: impl Fn(&Outcome) -> Vec<Time> + Sync,
    ) -> Result<(Outcome, Vec<Timing>)> {
        let (fabric, count) = (self.system.fabric(), options.seeds.map_or(1, |count| count.get()));
        if count > MAX_SEEDS {
            return Err(Error::too_large(format!("at most {MAX_SEEDS} seeds can be run, not {count}")).blaming("seeds"));
        }
        let first = self.run(options)?;
        let alike = Options { fidelity: first.fidelity, ..options.quiet() };
        let with_seed = |step: u32| {
            let seed = fabric.seed.wrapping_add(step.into());
            self.run_under(seed, &alike)
                .map(|run| times(&run))
                .map_err(|error| error.about(format!("under seed {seed}")))
        };
        let is_shuffled = match self.subject {
            Subject::Call(request) => request.placement == Placement::Shuffled,
            Subject::Graph { allocation, .. } => allocation.is_shuffled(),
        };
        let varies = fabric.depends_on_seed() || is_shuffled || first.queues.is_some();
        let others = (1..if varies { count } else { 1 }).into_par_iter().map(with_seed);
        let others = others.collect::<Result<Vec<_>>>()?;
        let timing = |(index, time): (usize, Time)| match options.seeds {
            Some(_) => Timing::over_seeds(&Vec::from_iter(others.iter().map(|run| run[index]).chain([time]))),
            None => Timing { time, ..Timing::default() },
        };
        let timings = times(&first).into_iter().enumerate().map(timing).collect();
        Ok((first, timings))
    }

    fn run_under(&self, seed: u64, options: &Options) -> Result<Outcome> {
        let system = &self.system.clone().with_seed(seed);
        match self.subject {
            Subject::Graph { graph, allocation, watch } => {
                Scenario::of_graph(system, graph, allocation.reallocated(system)?.as_ref().unwrap_or(allocation), watch)
                    .run(options)
            }
            subject => Scenario { system, subject }.run(options),
        }
    }

    /// Over the seeds, and nothing else.
    pub fn time(&self, options: &Options) -> Result<Time> {
        Ok(self.over_seeds(&options.quiet(), |outcome| vec![outcome.time])?.1[0].time)
    }

    /// If its subject is one call, in either form.
    fn request(&self) -> Option<Request> {
        match self.subject {
            Subject::Call(request) => Some(request.clone()),
            Subject::Graph { graph, allocation, .. } => allocation.only_call(graph),
        }
    }

    /// Under the system's own seed.
    pub fn run(&self, options: &Options) -> Result<Outcome> {
        match self.subject {
            Subject::Call(request) => simulate(self.system, request, options),
            Subject::Graph { watch: Watch::Nothing, .. } if let Some(request) = self.request() => {
                simulate(self.system, &request, options)
            }
            Subject::Graph { graph, allocation, watch } => {
                graph::simulate(self.system, graph, allocation, watch, options)
            }
        }
    }

    /// A what-if: its time on a system with a `change`.
    pub fn time_if(&self, change: impl FnOnce(&mut Spec), options: &Options) -> Result<Time> {
        let (system, options) = (&self.system.edit(change)?, &options.quiet());
        let outcome = match self.subject {
            Subject::Graph { graph, allocation, .. } => {
                Scenario::of_graph(system, graph, &allocation.on(system)?, Watch::Nothing).run(options)
            }
            subject => Scenario { system, subject }.run(options),
        };
        outcome.map(|it| it.time)
    }
}
