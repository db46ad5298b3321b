//! Where a rank's time went, read off its meters in a profiler's terms.

use collsim_base::Time;
use collsim_sim::{Ranks, Readings, Watch};
use collsim_workload::graph::{Graph, Label, StreamOp};
use collsim_workload::training::{Layout, Pass, StepStream, Task};
use serde::Serialize;
use strum::{Display, VariantArray};

/// What a device is held up by while it does not compute.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, VariantArray)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Exposed {
    Tensor,
    Context,
    Expert,
    /// Sending to the next stage.
    Pipeline,
    Gradients,
    Parameters,
    /// Waiting for another stage, or for the step to begin or end.
    Bubble,
    Host,
}

/// It runs while the device does not compute, or another stream communicates.
const NOT_ONLY_COMPUTING: u32 = Exposed::VARIANTS.len() as u32;

/// `computing + communication - overlapped + free` is the step's time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Breakdown {
    pub computing: Time,
    /// Both at once.
    pub overlapped: Time,
    exposed: [Time; Exposed::VARIANTS.len()],
}

pub(crate) const WATCH: Watch = Watch::Totals(meters);

fn meters(stream: usize, op: StreamOp, label: Label) -> [Option<u32>; 2] {
    let exposed = match (StepStream::VARIANTS[stream], op, Task::of(label).0) {
        (StepStream::Device, StreamOp::Receive(_), _) => Exposed::Bubble,
        (StepStream::Device, _, Task::Tensor) => Exposed::Tensor,
        (StepStream::Device, _, Task::Context) => Exposed::Context,
        (StepStream::Device, _, Task::Expert) => Exposed::Expert,
        (StepStream::Device, _, Task::Send) => Exposed::Pipeline,
        (StepStream::Device, _, Task::Gradients) => Exposed::Gradients,
        (StepStream::Device, _, Task::Parameters) => Exposed::Parameters,
        (StepStream::Device, _, Task::Dispatch) => Exposed::Host,
        (_, StreamOp::Collective(_) | StreamOp::Send(_), _) => return [Some(NOT_ONLY_COMPUTING), None],
        _ => return [None; 2],
    };
    [Some(NOT_ONLY_COMPUTING), Some(exposed as u32)]
}

/// Of each stage.
pub(crate) fn computing(graph: &Graph) -> Vec<Time> {
    let time = |(op, runs): (StreamOp, u64)| match op {
        StreamOp::Compute(id) => {
            Some(graph.costs.kernels[id as usize]).filter(|it| Task::of(it.label).0.computes()).map(|it| it.time * runs)
        }
        _ => None,
    };
    graph
        .roles
        .iter()
        .map(|streams| streams[StepStream::Device as usize].counted_ops().filter_map(time).sum())
        .collect()
}

impl Breakdown {
    pub(crate) fn of(readings: &Readings, computing: Time, step: Time) -> Self {
        let mut exposed: [Time; Exposed::VARIANTS.len()] = std::array::from_fn(|meter| readings.total(meter as u32));
        let held_up: Time = exposed.into_iter().sum();
        exposed[Exposed::Bubble as usize] += step - computing - held_up;
        Self { computing, overlapped: (readings.total(NOT_ONLY_COMPUTING) - held_up).min(computing), exposed }
    }

    pub fn exposed(&self, part: Exposed) -> Time {
        self.exposed[part as usize]
    }

    /// The device waits for its host.
    pub fn free(&self) -> Time {
        self.exposed(Exposed::Host)
    }

    /// Waiting for peers included, and so the pipeline's idle time.
    pub fn communication(&self) -> Time {
        self.exposed.into_iter().sum::<Time>() - self.free() + self.overlapped
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StepEvent {
    pub stage: u32,
    pub stream: StepStream,
    pub pass: Pass,
    pub task: Task,
    pub start: Time,
    pub end: Time,
}

/// Of each stage's first rank, stage by stage and in order of time.
pub(crate) fn events(graph: &Graph, ranks: &Ranks, layout: Layout) -> Vec<StepEvent> {
    let of_stage = |stage: u32| {
        let log = ranks.of(layout.ranks_of(stage).start).log.iter().filter(|done| done.end > done.start);
        log.filter_map(move |done| {
            let (task, pass) = Task::of(graph.costs.label_of(done.op)?);
            Some(StepEvent {
                stage,
                stream: StepStream::VARIANTS[done.stream],
                pass,
                task,
                start: done.start,
                end: done.end,
            })
        })
    };
    let mut events = Vec::from_iter((0..layout.pp).flat_map(of_stage));
    events.sort_by_key(|event| (event.stage, event.start, event.stream));
    events
}
