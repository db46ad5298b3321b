//! Where each stage's time went, read off the engine's timeline in a profiler's terms.

use collsim_engine::{Activity, Span};
use collsim_units::Time;
use strum::VariantArray;

use crate::pipeline::owner;
use crate::{Pass, Stream, Task};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    pub stage: u32,
    pub stream: Stream,
    pub pass: Pass,
    pub task: Task,
    pub start: Time,
    pub end: Time,
}

/// `computing + communication - overlapped + free` is the step's time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Breakdown {
    pub computing: Time,
    /// Waiting for peers included, and so the pipeline's idle time.
    pub communication: Time,
    pub overlapped: Time,
    /// The device waits for its host.
    pub free: Time,
}

/// For each stage, its events in order of their start.
pub(crate) fn events(timeline: &[Span], stages: usize) -> Vec<Vec<Event>> {
    let mut events = vec![Vec::new(); stages];
    for &Span { activity, phase, start, end } in timeline {
        if let Activity::Pause { lane, tag } = activity {
            let ((stage, stream), pass, task) =
                (owner(lane), Pass::VARIANTS[usize::from(phase)], Task::VARIANTS[tag as usize]);
            events[stage as usize].push(Event { stage, stream, pass, task, start, end });
        }
    }
    events.iter_mut().for_each(|events| events.sort_by_key(|event| (event.start, event.stream)));
    events
}

impl Breakdown {
    pub(crate) fn of(events: &[Event], step: Time) -> Self {
        let covered = |counts: fn(Task) -> bool| {
            let (mut total, mut until) = (Time::ZERO, Time::ZERO);
            for event in events.iter().filter(|event| counts(event.task)) {
                total += event.end - event.start.max(until);
                until = until.max(event.end);
            }
            total
        };
        let (computing, busy) = (covered(Task::computes), covered(|task| task.computes() || task.communicates()));
        let (overlapped, free) = (computing + covered(Task::communicates) - busy, covered(|_| true) - busy);
        Self { computing, communication: step - computing - free + overlapped, overlapped, free }
    }
}
