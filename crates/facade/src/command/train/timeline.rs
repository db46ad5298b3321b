//! A step's timeline as a trace and as a plot.

use collsim_base::Slice;
use collsim_jobs::training::{StepEvent, TrainingStep};
use collsim_report::{Bar, Timeline, Trace};
use collsim_workload::training::{StepStream, Task};

pub fn trace(step: &TrainingStep, events: &[StepEvent]) -> Trace {
    let slice = |event: &StepEvent| {
        let ranks = step.layout.ranks_of(event.stage);
        Slice {
            process: format!("stage {} (ranks {} to {})", event.stage, ranks.start, ranks.end - 1).into(),
            thread: event.stream.to_string().into(),
            name: event.task.name_in(event.pass).into(),
            category: category(event).into(),
            start: event.start,
            end: event.end,
            bytes: None,
        }
    };
    Trace {
        slices: events.iter().map(slice).collect(),
        counters: step.queues.as_ref().map(|it| it.counters()).unwrap_or_default(),
    }
}

/// A row for each stage's device. Gaps are waits for another stage or for the host.
pub fn pipeline(title: &str, events: &[StepEvent]) -> Timeline {
    let on_devices: Vec<_> = events.iter().filter(|event| event.stream == StepStream::Device).collect();
    let runs = on_devices.chunk_by(|a, b| a.stage == b.stage && a.end == b.start && category(a) == category(b));
    let bar = |run: &[&StepEvent]| Bar {
        row: format!("stage {}", run[0].stage),
        category: category(run[0]).into(),
        start: run[0].start,
        end: run[run.len() - 1].end,
    };
    Timeline { title: title.into(), bars: runs.map(bar).collect(), leading: &["forward", "backward"] }
}

fn category(event: &StepEvent) -> &'static str {
    if event.task.computes() && event.task != Task::Optimizer { event.pass.into() } else { event.task.into() }
}
