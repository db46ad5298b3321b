//! A graph, with where and when it runs.

use collsim_base::{Bytes, Collective, Error, Rank, Result, Time};
use collsim_machine::System;
use collsim_sim::{AllocationRequest, Placement};
use collsim_workload::graph::{Call, Communicator, Exchange, Graph, Stream, StreamOp, TimeKind};
use collsim_workload::trace::{RecordedCall, Replayable, TraceCoverage};

/// Of a run that is explained or drawn, and of a job whose loops are copied to repeat it.
pub(super) const MOST_UNROLLED: u64 = 4_000_000;

#[derive(Clone, Debug)]
pub struct Job {
    pub name: String,
    pub graph: Graph,
    /// Of each rank.
    pub devices: Vec<Rank>,
    pub(super) wanted: AllocationRequest,
    pub(super) start: Time,
    /// How long after that the time of each rank begins to count.
    pub(super) starts: Vec<Time>,
    /// How many it marks.
    pub(super) steps: Option<u32>,
    pub(super) measured: Option<Time>,
    /// The calls of its recording, if it is the very job that was recorded.
    pub(super) recorded: Option<Vec<RecordedCall>>,
    pub(super) coverage: TraceCoverage,
}

impl Job {
    pub fn new(name: &str, graph: Graph, devices: Vec<Rank>) -> Self {
        let (starts, (start, steps, measured, recorded, coverage)) =
            (vec![Time::ZERO; devices.len()], Default::default());
        Self {
            name: name.into(),
            graph,
            wanted: AllocationRequest::listed(&devices),
            devices,
            start,
            starts,
            steps,
            measured,
            recorded,
            coverage,
        }
    }

    #[must_use]
    pub fn starting_at(self, start: Time) -> Self {
        Self { start, ..self }
    }

    /// On the first of the devices that `placement` gives.
    pub fn of_trace(name: &str, trace: Replayable, system: &System, placement: &Placement) -> Result<Self> {
        let Replayable { graph, starts, steps, measured, is_scaled, recorded_calls, coverage, .. } = trace;
        let wanted =
            AllocationRequest { placement: placement.clone(), ranks: Some(graph.ranks()), segments: Vec::new() };
        let devices = wanted.devices(system.fabric())?;
        let recorded = (!is_scaled).then_some(recorded_calls);
        Ok(Self { wanted, starts, steps, measured, recorded, coverage, ..Self::new(name, graph, devices) })
    }

    /// The graph of one call.
    pub fn collective(collective: Collective, size: Bytes, ranks: Rank) -> Graph {
        let mut graph = Graph {
            role_of: vec![0; ranks as usize],
            communicators: vec![Communicator::new(ranks, 0..ranks)],
            ..Graph::default()
        };
        let (label, exchange) =
            (graph.label(collective.name(), TimeKind::Communication), Exchange::Collective(collective));
        let call = graph.costs.call(Call { is_sized_exactly: true, ..Call::new(label, 0, exchange, size) });
        graph.roles.push(vec![Stream::new("device", None, vec![StreamOp::Collective(call)])]);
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
}
