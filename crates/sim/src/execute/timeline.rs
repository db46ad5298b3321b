//! Everything that happened in a run, in the schedule's terms.

use std::sync::Arc;

use collsim_base::{Bytes, Slice};
use collsim_engine::{Activity, Span};
use rustc_hash::FxHashSet;

use crate::Part;
use crate::lower::{Lowered, Paid};
use crate::share::part_of;

/// A process for each rank, and a thread for each of its lanes and connections.
pub(crate) fn events(lowered: &Lowered, spans: &[Span]) -> Vec<Slice> {
    let on_connection = |connection: u32| {
        let pipe = &lowered.pipes[connection as usize];
        let job = &lowered.jobs[pipe.job as usize];
        let channel = if pipe.to.channel > 0 { format!(", channel {}", pipe.to.channel) } else { String::new() };
        (job.name(pipe.from), format!("to {}{channel}", job.name(pipe.to.rank)))
    };
    let mut names = FxHashSet::<Arc<str>>::default();
    let mut shared = |name: String| {
        names.get(&*name).cloned().unwrap_or_else(|| {
            let name = Arc::from(name);
            names.insert(Arc::clone(&name));
            name
        })
    };
    let event = |span: &Span| {
        let ((actor, track), part, bytes) = match span.activity {
            Activity::Pause { lane, tag } => {
                let (job, actor) = lowered.lanes[lane as usize];
                let first = lowered.lanes.partition_point(|&other| other < (job, actor));
                let part = match lowered.bill.paid(tag) {
                    Paid::Costs(costs) => costs.iter().max_by_key(|it| it.1).map_or(Part::Launch, |it| part_of(it.0)),
                    Paid::Kernel(_) => Part::Compute,
                };
                let track = format!("lane {}", lane as usize - first);
                ((lowered.jobs[job as usize].name(actor), track), part, None)
            }
            Activity::Latency(connection) => (on_connection(connection), Part::Latency, None),
            Activity::Transfer { connection, rate, bottleneck } => {
                let bytes = Bytes(((span.end - span.start).seconds() * rate.bytes_per_second() as f64).round() as u64);
                (
                    on_connection(connection),
                    if bottleneck.is_some() { Part::Contention } else { Part::Transfer },
                    Some(bytes),
                )
            }
        };
        let name = match lowered.phases[usize::from(span.phase)] {
            "" => part.to_string(),
            phase => format!("{phase}: {part}"),
        };
        let [process, thread, name, category] = [actor, track, name, part.to_string()].map(&mut shared);
        Slice { process, thread, name, category, start: span.start, end: span.end, bytes }
    };
    let mut slices = Vec::from_iter(spans.iter().map(event));
    // Shorter names first, so that rank 2 comes before rank 10.
    slices.sort_by(|a, b| (a.process.len(), &a.process).cmp(&(b.process.len(), &b.process)));
    slices
}
