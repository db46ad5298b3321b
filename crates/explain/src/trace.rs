use std::collections::HashMap;
use std::sync::Arc;

use collsim_report::{Slice, Trace};
use collsim_sim::Event;

/// A process for each rank, and a thread for each of its lanes and connections.
pub fn trace(timeline: Vec<Event>) -> Trace {
    let mut names = HashMap::<_, [Arc<str>; 2]>::new();
    let slice = |Event { actor, track, part, phase, start, end, bytes }| {
        let name = || if phase.is_empty() { part.to_string() } else { format!("{phase}: {part}") };
        let [name, category] =
            names.entry((phase, part)).or_insert_with(|| [name().into(), part.to_string().into()]).clone();
        Slice { process: actor, thread: track, name, category, start, end, bytes }
    };
    let mut slices: Vec<_> = timeline.into_iter().map(slice).collect();
    // Shorter names first, so that rank 2 comes before rank 10.
    slices.sort_by(|a, b| (a.process.len(), &a.process).cmp(&(b.process.len(), &b.process)));
    Trace { slices }
}
