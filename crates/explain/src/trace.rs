use collsim_report::{Slice, Trace};
use collsim_sim::Event;

/// A process for each rank, and a thread for each of its lanes and connections.
pub fn trace(timeline: Vec<Event>) -> Trace {
    let slice = |event: Event| Slice {
        process: event.actor,
        thread: event.track,
        name: if event.phase.is_empty() { event.part.to_string() } else { format!("{}: {}", event.phase, event.part) },
        category: event.part.to_string(),
        start: event.start,
        end: event.end,
        bytes: event.bytes,
    };
    let mut slices: Vec<_> = timeline.into_iter().map(slice).collect();
    // Shorter names first, so that rank 2 comes before rank 10.
    slices.sort_by(|a, b| (a.process.len(), &a.process).cmp(&(b.process.len(), &b.process)));
    Trace { slices }
}
